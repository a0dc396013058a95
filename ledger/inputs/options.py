"""The options for reading a table. Cheap to import."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from evalledger.verify.tasks.interface import RunnerFor
lazy from evalledger.ledger.inputs.tables.table import Table


class ArrayLike(Protocol):
    """A NumPy array, or a polars or pandas data frame."""

    @property
    def shape(self) -> tuple[int, ...]: ...


type TableSource = str | os.PathLike[str] | ArrayLike | Mapping[str, Any] | Sequence[Any] | "Table"


@dataclass(frozen=True)
class TableOptions:
    id_column: str | None = None
    """One name, or for a key of several columns their names with commas between."""
    label_column: str | None = None
    """The truth's label or value."""
    prediction_column: str | None = None
    region_column: str | None = None
    split_column: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a table whose own numbers leave it open, as `1,234` does."""
    by_position: bool = False
    """Lets rows that have no ids pair with the items by position."""
    probability_of: str | None = None
    """Which of two classes a lone column of probabilities or scores is for."""
    runners: RunnerFor | None = None
    """What runs the benchmark's scorer file, if that is not the user's own."""
