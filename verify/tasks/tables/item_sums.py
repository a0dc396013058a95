"""Metrics that are functions of per-item sums. They get intervals, groups, splits and paired tests from here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evalledger.schemas.report import Interval
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import Floats, Integers
from evalledger.verify.stats.sums import Uncertainty, of_sums


@dataclass(frozen=True, kw_only=True)
class ItemSums:
    """What `ScoredRows.measure` needs of a submission."""

    terms: Sequence[Floats]
    """Columns with one number for each scored row."""
    metrics: Mapping[str, Callable[[Floats], Floats]]
    """Each takes one row of sums for each column, and gives a value for each position in those rows."""

    def subset(self, rows: Integers) -> ItemSums:
        return ItemSums(terms=[column[rows] for column in self.terms], metrics=self.metrics)

    def counts_missing(self, metric: str) -> bool:
        return False

    def estimate(self, metric: str) -> float:
        return float(self.metrics[metric](np.array([[column.sum()] for column in self.terms]))[0])

    def uncertainty(self, metric: str, estimate: float, span: Interval, blocks: Blocks) -> Uncertainty:
        return of_sums(blocks, self.terms, self.metrics[metric], span)
