"""Metrics that are functions of per-item sums. They get weights, subtasks, intervals and paired tests from here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evalledger.schemas.report import Interval
from evalledger.verify.stats import sums
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import Floats, Integers, effective_rows, picked, weigh
from evalledger.verify.tasks.tables.paired import Paired


@dataclass(frozen=True, kw_only=True)
class ItemSums(Paired):
    """What `ScoredRows.measure` needs of a submission."""

    terms: Sequence[Floats]
    """Columns with one number for each scored row. Weights multiply them all, so a count is a column of ones."""
    metrics: Mapping[str, Callable[[Floats], Floats]]
    """Each takes one row of sums for each column, and gives a value for each position in those rows."""
    weights: Floats | None = None

    def subset(self, rows: Integers) -> Self:
        return replace(self, terms=[column[rows] for column in self.terms], weights=picked(self.weights, rows))

    def weighted(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def estimate(self, metric: str) -> float:
        return float(self.metrics[metric](np.array([[column.sum()] for column in self._columns], dtype=np.float64))[0])

    def trials(self, metric: str) -> float:
        return effective_rows(len(self.terms[0]), self.weights)

    def jackknife(self, metric: str, blocks: Blocks) -> sums.Jackknife:
        return sums.jackknife_of_sums(blocks, self._columns, self.metrics[metric])

    def uncertainty(self, metric: str, estimate: float, span: Interval, blocks: Blocks) -> sums.Uncertainty:
        if self.weights is None:
            return sums.of_sums(blocks, self.terms, self.metrics[metric], span)
        return super().uncertainty(metric, estimate, span, blocks)

    @property
    def _columns(self) -> list[Floats]:
        return [weigh(column, self.weights) for column in self.terms]
