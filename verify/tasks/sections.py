"""The parts of a report, as data that the terminal and the pages both draw."""

from typing import Any

type Section = Any
