"""The exact distance from each point of two sets to the nearest point of the other.

Most points of a fair prediction have a neighbour close by. One sweep over a hashed grid finds all such pairs, and
serves both directions. A k-d tree answers for the rest. Either way a distance is `squared_distances` of some pair, so
the choices made here change the time taken and not the result.
"""

import os
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalledger.verify.scoring.regions.adapter import optional

Points = NDArray[np.float64]
"""Of shape (3, n): the rows are x, y and z."""
Distances = NDArray[np.float64]

_SWEEP_FROM = 4096
_SAMPLES = 512
_CHUNK = 1 << 12
_MAX_CANDIDATES = 256 * _CHUNK
_ROUNDING = 1e-14
# Odd and unrelated, so that neighbouring columns of cells land far apart in the table.
_STRIDE_X, _STRIDE_Y = 0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F


def squared_distances(first: Points, second: Points) -> Distances:
    """(dx² + dy²) + dz², each step rounded to float64, as on every processor. A compiled loop might fuse them."""
    squares = first - second
    squares *= squares
    total: Distances = squares[0] + squares[1]
    total += squares[2]
    return total


def nearest_distances(first: Points, second: Points, tolerance: float) -> tuple[Distances, Distances]:
    """For each set, its points' distances in ascending order. Which side of `tolerance` each lies on is exact."""
    spatial = optional("scipy.spatial", "scoring surfaces")

    def tree_of(points: Points) -> Any:
        return spatial.cKDTree(_without_heaps(points).T, leafsize=32, balanced_tree=False, compact_nodes=False)

    def finish(points: Points, other: Any, squared: Distances) -> Distances:
        pending = np.flatnonzero(np.isinf(squared))
        squared[pending] = _ask_tree(other, points.take(pending, axis=1), tolerance)
        squared.sort()
        return np.sqrt(squared, out=squared)

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        first_tree, second_tree = pool.map(tree_of, (first, second))
        radius = _sweep_radius(first, second, first_tree, second_tree)
        swept = _sweep(first, second, radius, pool) if radius else None
        squared = swept or (np.full(first.shape[1], np.inf), np.full(second.shape[1], np.inf))
        forward, backward = pool.map(finish, (first, second), (second_tree, first_tree), squared)
    return forward, backward


def _without_heaps(points: Points) -> Points:
    """A tree cannot split copies of one point, so a surface that collapsed onto a few would take quadratic time."""
    fingerprints = np.sort(points[0] * 0.7548776662466927 + points[1] * 0.5698402909980532 + points[2])
    if not (fingerprints[64:] == fingerprints[:-64]).any():
        return points
    ordered = points[:, np.lexsort(points)]
    return ordered[:, np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0))]


def _ask_tree(tree: Any, points: Points, tolerance: float) -> Distances:
    squared = squared_distances(points, tree.data[tree.query(points.T, workers=-1)[1]].T)
    # The tree's own rounding may have picked the wrong one of two neighbours that straddle the tolerance.
    distances, reach = np.sqrt(squared), tolerance * (1 + _ROUNDING)
    for index in np.flatnonzero((distances > tolerance) & (distances <= reach)):
        rivals = tree.data[tree.query_ball_point(points[:, index], reach * (1 + _ROUNDING))]
        squared[index] = squared_distances(points[:, index, None], rivals.T).min(initial=squared[index])
    return squared


def _sweep_radius(first: Points, second: Points, first_tree: Any, second_tree: Any) -> float | None:
    """Wide enough to settle most points, and no wider than their spacing. None if a sweep would not pay."""
    if min(first_tree.n, second_tree.n) < _SWEEP_FROM:
        return None
    spread = np.arange(_SAMPLES) * 0.6180339887498949 % 1  # even, and out of step with the rows of any grid
    ours, theirs = (points[:, (spread * points.shape[1]).astype(np.intp)].T for points in (first, second))
    spacing = float(np.median(second_tree.query(theirs, k=[5])[0]))
    gaps = second_tree.query(ours, distance_upper_bound=spacing)[0]
    gaps = gaps[gaps < spacing]
    if gaps.size < _SAMPLES // 4:
        return None
    extent = max(float(np.abs(bound).max()) for tree in (first_tree, second_tree) for bound in (tree.mins, tree.maxes))
    # The floors keep the rounding of a cell's number far below the sweep's margin.
    return max(float(np.quantile(gaps, 0.99)), extent * 2.0**-30, 1e-100)


def _sweep(first: Points, second: Points, radius: float, pool: Executor) -> tuple[Distances, Distances] | None:
    """Squared distances of the points with a neighbour within `radius`, and infinity for the others.

    Cells are two radii wide and one high, so a ball lies within 2 x 2 columns of 3 cells each. Cells that share a slot
    of the table only add candidates. None if the points crowd so much that the trees are faster.
    """
    reach = radius * 1.001
    slots = 1 << (4 * second.shape[1]).bit_length()

    def slot_of(points: Points, shift: float) -> NDArray[np.int64]:
        slot = np.zeros(points.shape[1], np.int64)
        for row, size, stride in zip(points, (2, 2, 1), (_STRIDE_X, _STRIDE_Y, 1), strict=True):
            slot += np.floor((row - shift) / (size * reach)).astype(np.int64) * stride
        slot &= slots - 1
        return slot

    def by_slot(points: Points, shift: float) -> tuple[NDArray[np.int64], NDArray[np.int64], Points]:
        # Sorting slot and index as one number is several times faster than argsort.
        packed = slot_of(points, shift) << 30 | np.arange(points.shape[1])
        packed.sort()
        order = packed & ((1 << 30) - 1)
        return packed >> 30, order, points.take(order, axis=1)

    (corners, first_order, seekers), (homes, second_order, residents) = pool.map(by_slot, (first, second), (reach, 0))
    # The first two slots are repeated at the end, so that a run of three never wraps.
    wrapped = int(homes.searchsorted(2))
    residents = np.concatenate((residents, residents[:, :wrapped]), axis=1)
    starts = np.zeros(slots + 3, np.int32)
    np.add.at(starts, np.append(homes, homes[:wrapped] + slots) + 1, np.int32(1))
    np.cumsum(starts, out=starts)
    columns = np.array([0, _STRIDE_X, _STRIDE_Y, _STRIDE_X + _STRIDE_Y]) & (slots - 1)
    forward, backward = np.full(first.shape[1], np.inf), np.full(residents.shape[1], np.inf)

    def close_pairs(start: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Distances] | None:
        runs = ((corners[start : start + _CHUNK] + columns[:, None]) & (slots - 1)).ravel()
        low = starts.take(runs)
        counts = starts[3:].take(runs) - low
        ends = np.cumsum(counts, dtype=np.intp)
        if ends[-1] > _MAX_CANDIDATES:
            return None
        run = np.repeat(np.arange(runs.size), counts)
        seeker = np.tile(np.arange(start, start + runs.size // 4), 4).take(run)
        resident = (low + counts - ends).take(run) + np.arange(run.size)
        squared = squared_distances(seekers.take(seeker, axis=1), residents.take(resident, axis=1))
        close = np.flatnonzero(squared <= radius * radius)
        return seeker.take(close), resident.take(close), squared.take(close)

    for pairs in pool.map(close_pairs, range(0, first.shape[1], _CHUNK)):
        if pairs is None:
            return None
        np.minimum.at(forward, pairs[0], pairs[2])
        np.minimum.at(backward, pairs[1], pairs[2])
    np.minimum(backward[:wrapped], backward[second.shape[1] :], out=backward[:wrapped])
    forward[first_order], backward[second_order] = forward.copy(), backward[: second.shape[1]].copy()
    return forward, backward[: second.shape[1]]
