"""What the columns of a target's key mean, by the names that forecast hubs give them."""

import re
from collections.abc import Sequence

SAME_OBSERVATION = "same_observation"
"""The default `group_by` where several rounds forecast one observation. The reader makes this column."""

_DATES = frozenset(["targetenddate", "targetdate", "date", "enddate", "ds"])
_ROUNDS = frozenset(
    ["referencedate", "origindate", "forecastdate", "issuedate", "roundid", "round", "cutoff", "horizon"]
)


def is_date(name: str) -> bool:
    """Whether the column says when the outcome happens."""
    return _plain(name) in _DATES


def observed_by(key: Sequence[str]) -> list[str]:
    """The columns that name an observation: all but those that only say when a dated target was forecast."""
    return [name for name in key if _plain(name) not in _ROUNDS] if any(map(is_date, key)) else list(key)


def _plain(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())
