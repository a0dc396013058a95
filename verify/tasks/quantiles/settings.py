"""The settings and the metrics of task `quantiles`."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated

from msgspec import Meta

from evalledger.verify.tasks.interface import LOSS, MetricTraits
from evalledger.verify.tasks.tables.task import TableSettings

MAX_LEVELS = 999
LEVEL_DECIMALS = 6
"""Levels are compared at this precision, which a 32-bit float keeps."""

METRICS = {
    "wis": MetricTraits(higher_is_better=False, failure_value=None, span=LOSS),
    "pinball": MetricTraits(higher_is_better=False, failure_value=None, span=LOSS),
}


class Settings(TableSettings):
    levels: Annotated[
        Annotated[list[float], Meta(min_length=1, max_length=MAX_LEVELS)] | None,
        Meta(description="The quantile levels that are scored, in rising order."),
    ] = None


def level_faults(levels: Sequence[float]) -> Iterator[str]:
    if not all(isinstance(level, float) and 0 < level < 1 for level in levels):
        yield "a level lies between 0 and 1, such as 0.05"
    elif any(level != round(level, LEVEL_DECIMALS) for level in levels):
        yield f"a level has at most {LEVEL_DECIMALS} decimals"
    elif any(low >= high for low, high in pairwise(levels)):
        yield "list each level once, in rising order"


def central_intervals(levels: Sequence[float]) -> dict[str, tuple[int, int]]:
    """The places of the two levels that bound each interval of a whole percentage, by the name of its coverage."""
    places = {level: place for place, level in enumerate(levels)}
    bounds = {percent: ((100 - percent) / 200, (100 + percent) / 200) for percent in range(1, 100)}
    return {
        f"interval_coverage_{percent}": (places[low], places[high])
        for percent, (low, high) in bounds.items()
        if low in places and high in places
    }
