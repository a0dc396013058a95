"""Resamples as weights: how many times each holds each unit, be that a row or a group of rows.

Statistics work on the weights and never build a resample, so a submission is sorted once, not once a resample.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalledger.verify.common.parallel import threaded
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.draws import BLOCK
from evalledger.verify.stats.numeric import Floats, Integers, row_blocks, run_starts, stable_order

Weights = NDArray[np.uint8]
"""One row a resample, one column a unit. The chance that a unit is drawn 256 times is below 1e-490."""

_DENSE_COUNTS = 1 << 20
_DOT_LENGTH = 512  # in whatever order BLAS adds this many terms, it errs by less than 6e-14 of their magnitude


class Resamples(ABC):
    """Of `n` rows. `groups` numbers each row's unit from 0; without it a unit is a row, and each resample has n."""

    def __init__(self, samples: int, n: int, groups: Integers | None, units: int) -> None:
        self.samples, self.n, self.groups, self.units = samples, n, groups, units

    def unit_of(self, rows: Integers) -> Integers:
        return rows.astype(np.int32, copy=False) if self.groups is None else self.groups[rows]

    @abstractmethod
    def map(self, statistic: Callable[[Weights], Floats], *, width: int, batch: int | None = None) -> Floats:
        """`statistic` of every resample, `batch` at a time. It goes through `width` values for each."""

    def means(self, values: Floats) -> Floats:
        """The mean of the rows' values in every resample."""
        sums = self.by_unit([values])
        return self.map(lambda weights: self.averages(weights, sums)[:, 0], width=self.units)

    def sizes(self, weights: Integers) -> Integers:
        """The number of rows in each resample."""
        if self.groups is None:
            return np.full(len(weights), self.n, dtype=np.int64)
        return np.asarray(weights @ self._by_group[2].astype(np.int64))

    def by_unit(self, columns: list[Floats]) -> Floats:
        """Each unit's sum of each column, in the form that `averages` takes."""
        if self.groups is None:
            return np.stack(columns)
        order, starts, sizes = self._by_group
        return np.stack([*(np.add.reduceat(column[order], starts) for column in columns), sizes])

    def averages(self, weights: Weights, sums: Floats) -> Floats:
        """Resamples by columns."""
        totals = _weighted_totals(weights, sums)
        return totals / self.n if self.groups is None else totals[:, :-1] / totals[:, -1:]

    @cached_property
    def _by_group(self) -> tuple[Integers, Integers, Integers]:
        assert self.groups is not None
        order = stable_order(self.groups)
        starts = run_starts(self.groups[order])
        return order, starts, np.diff(starts, append=self.n)


class LeftOut(Resamples):
    """The jackknife's resamples: all rows but those of one block."""

    def __init__(self, blocks: Blocks) -> None:
        super().__init__(blocks.count, blocks.rows, blocks.of_row, blocks.count)

    def map(self, statistic: Callable[[Weights], Floats], *, width: int, batch: int | None = None) -> Floats:
        weights = (~np.eye(self.units, dtype=bool)).view(np.uint8)
        batch = batch or max(1, BLOCK // width)
        batches = (weights[start : start + batch] for start in range(0, self.samples, batch))
        return np.concatenate(threaded(statistic, batches, size=width * self.samples))


class CategorySums:
    """The sum of the rows' values, or without values their number, in each category that occurs, ascending."""

    def __init__(self, resamples: Resamples, categories: Integers, values: Floats | None = None) -> None:
        self._counts: Floats | None = None
        cells = (int(categories.max()) + 1) * resamples.units
        if values is None and resamples.groups is not None and cells <= _DENSE_COUNTS:
            # Few categories in few units need no sort. Whole numbers add exactly in any order.
            flat = np.bincount(categories * resamples.units + resamples.groups, minlength=cells)
            counts = flat.reshape(-1, resamples.units)
            self._counts = counts[counts.any(axis=1)].T.astype(np.float64)
            self.width = max(self._counts.shape)
            return
        if resamples.groups is None:
            order = stable_order(categories)
        else:
            by_group = stable_order(resamples.groups)
            order = by_group[stable_order(categories[by_group])]
        categories, units = categories[order], resamples.unit_of(order)
        self._values: NDArray[Any] | None = None if values is None else values[order]
        if resamples.groups is not None:
            # The rows that share a category and a group are always drawn together.
            merged = run_starts(categories.astype(np.int64) * resamples.units + units)
            categories, units = categories[merged], units[merged]
            self._values = np.add.reduceat(np.ones(len(order)) if self._values is None else self._values, merged)
        self._units, self._starts = units.astype(np.intp), run_starts(categories)
        self.width = len(units)

    def __call__(self, weights: Weights) -> Floats:
        """Resamples by categories."""
        if self._counts is not None:
            return np.asarray(weights.astype(np.float64) @ self._counts)
        terms = weights.take(self._units, axis=1)
        if self._values is None:
            return np.add.reduceat(terms, self._starts, axis=1, dtype=np.uint32).astype(np.float64)
        return np.asarray(np.add.reduceat(terms * self._values, self._starts, axis=1))


def _weighted_totals(weights: Weights, columns: Floats) -> Floats:
    """`weights @ columns.T`, as short dot products that are then added pairwise."""
    parts = []
    for block in row_blocks(weights.shape[1], 2):
        left, right = weights[:, None, block].astype(np.float64), columns[:, block]
        whole = right.shape[1] // _DOT_LENGTH * _DOT_LENGTH
        if whole:
            folded = (side[..., :whole].reshape(*side.shape[:-1], -1, _DOT_LENGTH) for side in (left, right))
            parts.append(np.vecdot(*folded))
        parts.append(np.vecdot(left[..., whole:], right[:, whole:])[..., None])
    totals: Floats = np.concatenate(parts, axis=-1).sum(axis=-1)
    return totals
