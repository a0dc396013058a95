"""Prefix sums of resample weights along a fixed order, for rank statistics.

Here the resamples of a batch lie side by side in the last axis, so that one look-up and one vector addition
serve them all.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalledger.verify.stats.numeric import Floats, Integers
from evalledger.verify.stats.resamples import Resamples, Weights

Lanes = NDArray[np.uint16]
"""Weights with one row a unit and one column a resample. A last row of zeros follows, which index -1 finds."""

_BATCH_VALUES = 1 << 24
_STRETCH = 16


def map_lanes(resamples: Resamples, statistic: Callable[[Lanes], Floats], *, width: int) -> Floats:
    def of_weights(weights: Weights) -> Floats:
        lanes = np.zeros((resamples.units + 1, len(weights)), dtype=np.uint16)
        for start in range(0, resamples.units, 4096):
            stop = min(start + 4096, resamples.units)
            lanes[start:stop] = weights[:, start:stop].T
        return statistic(lanes)

    # A batch that fits the cache is best, but one of fewer than 16 resamples wastes most of each look-up.
    batch = max(1, min(max(16, (1 << 18) // resamples.n), _BATCH_VALUES // resamples.n))
    return resamples.map(of_weights, width=width, batch=1 << (batch.bit_length() - 1))


class Ordering:
    """A sequence of units, cut into stretches and stored so that the same step of every stretch is contiguous."""

    def __init__(self, units: Integers) -> None:
        steps = np.full((len(units) // _STRETCH + 1) * _STRETCH, -1, dtype=np.int32)
        steps[1 : len(units) + 1] = units
        self._steps = steps.reshape(-1, _STRETCH).T.copy()

    def running(self, lanes: Lanes) -> Running:
        within = lanes.take(self._steps, axis=0)
        for step in range(1, _STRETCH):
            within[step] += within[step - 1]
        before = np.zeros((within.shape[1] + 1, within.shape[2]), dtype=np.int64)
        np.cumsum(within[-1], axis=0, dtype=np.int64, out=before[1:])
        return Running(within, before)


class Running:
    def __init__(self, within: Lanes, before: NDArray[np.int64]) -> None:
        self._stretches = within.shape[1]
        self._within, self._before = within.reshape(-1, within.shape[2]), before
        self.total: NDArray[np.int64] = before[-1]

    def of_first(self, counts: Integers) -> NDArray[np.int64]:
        """For each count, the weight of that many units from the start of the sequence."""
        stretch = counts // _STRETCH
        totals = self._before.take(stretch, axis=0)
        totals += self._within.take((counts - stretch * _STRETCH) * self._stretches + stretch, axis=0)
        return totals


def sum_in_blocks(length: int, lanes: Lanes, term: Callable[[slice], NDArray[Any]]) -> NDArray[Any]:
    """Adds up `term`, a sum over a block of positions, pairwise. Blocks are short for the cache and for accuracy."""
    step = max(256, min(4096, (1 << 16) // lanes.shape[1]))
    terms = [term(slice(start, start + step)) for start in range(0, max(1, length), step)]
    return np.asarray(np.stack(terms, axis=-1).sum(axis=-1))


def lane_dot(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.einsum("ir,ir->r", left, right))
