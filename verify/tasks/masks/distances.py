"""Exact distances between two sets of positions on one grid.

A distance is always worked out here, from whole steps along each axis, so it is the same on every processor. The few
nearest steps are tried first, which settles most points of a fair prediction. A k-d tree serves the rest.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalledger.verify.stats.numeric import Floats
from evalledger.verify.tasks.masks.surfaces import Positions
from evalledger.verify.tasks.regions.adapter import optional

_ROUNDING = 1e-6  # far more than the tree's own, even at the far end of the longest axis
_CHUNK = 1 << 16


class Lattice:
    def __init__(self, shape: Sequence[int], spacing: Sequence[float]) -> None:
        self._shape, self._spacing = tuple(shape), np.array(spacing, dtype=np.float64)
        # Any longer step would be at least two of the finest spacing. The border keeps these from wrapping.
        steps = np.array(list(product((-1, 0, 1), repeat=len(shape))), dtype=np.int64)
        strides = np.cumprod([1, *shape[:-1]], dtype=np.int64)
        self._sure = 2 * min(spacing)
        near = zip(self._lengths(steps).tolist(), (steps @ strides).tolist(), strict=True)
        self._near = sorted(step for step in near if step[0] <= self._sure)

    def distances(self, points: Positions, others: Positions) -> Floats:
        """From each point to the nearest of `others`."""
        found, pending = self._nearby(points, others, self._sure)
        if pending.size:
            found[pending] = self._ask_tree(points[pending], others, None)
        return found

    def within(self, points: Positions, others: Positions, tolerance: float) -> NDArray[np.bool_]:
        """Whether each point has one of `others` at `tolerance` or nearer."""
        found, pending = self._nearby(points, others, tolerance)
        if pending.size and tolerance >= self._sure:
            found[pending] = self._ask_tree(points[pending], others, tolerance)
        return found <= tolerance

    def _nearby(self, points: Positions, others: Positions, reach: float) -> tuple[Floats, NDArray[np.intp]]:
        found, pending = np.full(points.size, np.inf), np.arange(points.size)
        for length, offset in self._near:
            if length <= reach:
                sought = points[pending] + np.int32(offset)
                hit = others.take(others.searchsorted(sought), mode="clip") == sought
                found[pending[hit]] = length
                pending = pending[~hit]
        return found, pending

    def _ask_tree(self, points: Positions, others: Positions, tolerance: float | None) -> Floats:
        """With a `tolerance`, all that is exact is which side of it each distance lies on."""
        targets = self._indices(others)
        tree = optional("scipy.spatial", "scoring masks").cKDTree(
            targets * self._spacing, leafsize=32, balanced_tree=False
        )
        reach = np.inf if tolerance is None else tolerance * (1 + _ROUNDING)
        found = np.full(points.size, np.inf)
        for start in range(0, points.size, _CHUNK):
            seekers, lengths = self._indices(points[start : start + _CHUNK]), found[start : start + _CHUNK]
            nearest = tree.query(seekers * self._spacing, distance_upper_bound=reach)[1]
            has = nearest < len(targets)
            lengths[has] = self._lengths(seekers[has] - targets[nearest[has]])
            # The tree's rounding may have picked the wrong one of two neighbours that straddle the tolerance.
            for index in np.flatnonzero(has & (lengths > tolerance)) if tolerance is not None else ():
                rivals = targets[tree.query_ball_point(seekers[index] * self._spacing, reach)]
                lengths[index] = self._lengths(seekers[index] - rivals).min(initial=lengths[index])
        return found

    def _indices(self, positions: Positions) -> NDArray[np.int32]:
        return np.stack(np.unravel_index(positions, self._shape, order="F"), axis=1, dtype=np.int32)

    def _lengths(self, steps: NDArray[Any]) -> Floats:
        """The root of (dx² + dy²) + dz², each step rounded to float64."""
        squares = np.square(steps * self._spacing).T
        total = squares[0] + squares[1]
        lengths: Floats = np.sqrt(total + squares[2] if len(squares) == 3 else total)
        return lengths
