"""The bootstrap as weights: how many times each resample holds each unit, be that an item or a group.

Statistics work on the weights and never build a resample, so a submission is sorted once, not once a resample.
"""

import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalledger.verify.scoring.draws import BLOCK, generator
from evalledger.verify.scoring.numeric import Floats, Integers, row_blocks, run_starts, stable_order, threaded

Weights = NDArray[np.uint8]
"""One row a resample, one column a unit. The chance that a unit is drawn 256 times is below 1e-490."""

_KEPT_WEIGHTS = 1 << 26
_BEYOND_CACHE = 1 << 23
_DOT_LENGTH = 512  # in whatever order BLAS adds this many terms, it errs by less than 6e-14 of their magnitude


class Resamples:
    """The draws for one set of rows. If they are small enough they are made once, for all submissions."""

    def __init__(self, seed: str, samples: int, n: int, groups: Integers | None) -> None:
        self.seed, self.samples, self.n = seed, samples, n
        self.groups: Integers | None = None
        self.units = n
        if groups is not None:
            present = np.bincount(groups) > 0
            self.groups = (np.cumsum(present, dtype=np.int32) - 1)[groups]
            self.units = int(present.sum())
        self.method = "items" if groups is None else "groups"
        self._kept: Weights | None = None
        self._keeping = threading.Lock()

    def unit_of(self, rows: Integers) -> Integers:
        return rows.astype(np.int32, copy=False) if self.groups is None else self.groups[rows]

    def map(self, statistic: Callable[[Weights], Floats], *, width: int, batch: int | None = None) -> Floats:
        """`statistic` of every resample, `batch` at a time. It goes through `width` values for each."""
        width = max(width, self.units)
        batch, size = batch or max(1, BLOCK // width), width * self.samples
        if self.units * self.samples > _KEPT_WEIGHTS:
            return np.concatenate(threaded(lambda drawn: statistic(_count(drawn)), self._draws(batch), size=size))
        kept = self._all_weights()
        batches = (kept[start : start + batch] for start in range(0, self.samples, batch))
        return np.concatenate(threaded(statistic, batches, size=size))

    def means(self, values: Floats) -> Floats:
        """The mean of the rows' values in every resample."""
        sums = self.by_unit([values])
        return self.map(lambda weights: self.averages(weights, sums)[:, 0], width=self.units)

    def sizes(self, weights: Integers) -> Integers:
        """The number of rows in each resample."""
        if self.groups is None:
            return np.full(len(weights), self.n)
        return np.asarray(weights @ self._by_group[2])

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

    def _draws(self, batch: int) -> Iterator[Integers]:
        source = generator(self.seed)
        for start in range(0, self.samples, batch):
            yield source.integers(0, self.units, (min(batch, self.samples - start), self.units), dtype=np.int32)

    def _all_weights(self) -> Weights:
        with self._keeping:
            if self._kept is None:
                draws = self._draws(max(1, BLOCK // self.units))
                self._kept = np.concatenate(threaded(_count, draws, size=self.units * self.samples))
            return self._kept


class CategorySums:
    """The sum of the rows' values, or without values their number, in each category that occurs, ascending."""

    def __init__(self, resamples: Resamples, categories: Integers, values: Floats | None = None) -> None:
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
        terms = weights.take(self._units, axis=1)
        if self._values is None:
            return np.add.reduceat(terms, self._starts, axis=1, dtype=np.uint32).astype(np.float64)
        return np.asarray(np.add.reduceat(terms * self._values, self._starts, axis=1))


def _count(drawn: Integers) -> Weights:
    rows, units = drawn.shape
    drawn += np.arange(0, rows * units, units, dtype=np.int32)[:, None]
    weights, flat = np.zeros(drawn.size, dtype=np.uint8), drawn.ravel()
    if units > _BEYOND_CACHE:
        flat.sort()  # cheaper than a cache miss for each draw
    for block in row_blocks(len(flat), 1):
        np.add.at(weights, flat[block], np.uint8(1))
    return weights.reshape(rows, units)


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
