"""The exact distance from each point of two sets to the nearest point of the other.

Most points of a fair prediction have a neighbour close by. One sweep over a hashed grid finds all such pairs, and
serves both directions. A few stragglers get wider sweeps, and a k-d tree answers for the rest. Either way a distance is
`squared_distances` of some pair, so the choices made here change the time taken and not the result.
"""

import math

import numpy as np
from numpy.typing import NDArray

from evalledger.verify.common.parallel import in_parallel, own_threads
from evalledger.verify.tasks.regions.adapter import optional

Points = NDArray[np.float64]
"""Of shape (3, n): the rows are x, y and z."""
Distances = NDArray[np.float64]

_SWEEP_FROM = 4096
_SAMPLES = 512
_STRAGGLERS = 0.1
_CHUNK = 1 << 13
_MAX_CANDIDATES = 128 * _CHUNK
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
    radius = _sweep_radius(first, second)

    def finish(points: Points, others: Points, squared: Distances) -> Distances:
        pending = np.flatnonzero(np.isinf(squared))
        for wider in (2 * radius, 4 * radius) if radius else ():
            few = 0 < pending.size < _STRAGGLERS * squared.size
            if few and (found := _sweep(points.take(pending, axis=1), others, wider)):
                squared[pending] = found[0]
                pending = pending[np.isinf(found[0])]
        if pending.size:
            squared[pending] = _ask_tree(points.take(pending, axis=1), others, tolerance)
        squared.sort()
        return np.sqrt(squared, out=squared)

    swept = _sweep(first, second, radius) if radius else None
    squared = swept or (np.full(first.shape[1], np.inf), np.full(second.shape[1], np.inf))
    directions = [(first, second, squared[0]), (second, first, squared[1])]
    forward, backward = in_parallel(lambda each: finish(*each), directions)
    return forward, backward


def _without_heaps(points: Points) -> Points:
    """A tree cannot split copies of one point, so a surface that collapsed onto a few would take quadratic time."""
    fingerprints = np.sort(points[0] * 0.7548776662466927 + points[1] * 0.5698402909980532 + points[2])
    if not (fingerprints[64:] == fingerprints[:-64]).any():
        return points
    ordered = points[:, np.lexsort(points)]
    return ordered[:, np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0))]


def _ask_tree(points: Points, others: Points, tolerance: float) -> Distances:
    spatial = optional("scipy.spatial", "scoring surfaces")
    tree = spatial.cKDTree(_without_heaps(others).T, leafsize=32, balanced_tree=False, compact_nodes=False)
    squared = squared_distances(points, tree.data[tree.query(points.T, workers=own_threads())[1]].T)
    # The tree's own rounding may have picked the wrong one of two neighbours that straddle the tolerance.
    distances, reach = np.sqrt(squared), tolerance * (1 + _ROUNDING)
    for index in np.flatnonzero((distances > tolerance) & (distances <= reach)):
        rivals = tree.data[tree.query_ball_point(points[:, index], reach * (1 + _ROUNDING))]
        squared[index] = squared_distances(points[:, index, None], rivals.T).min(initial=squared[index])
    return squared


def _sweep_radius(first: Points, second: Points) -> float | None:
    """Just over half the diagonal of a grid's square, which is how far a point on a surface can be from a vertex."""
    if min(first.shape[1], second.shape[1]) < _SWEEP_FROM:
        return None
    spread = np.arange(_SAMPLES) * 0.6180339887498949 % 1  # even, and out of step with the rows of any grid
    steps, extent = [], 0.0
    for points in (first, second):
        index = (spread * (points.shape[1] - 1)).astype(np.intp)
        steps.append(float(np.sort(squared_distances(points[:, index], points[:, index + 1]))[_SAMPLES // 2]))
        extent = max(extent, -float(points.min()), float(points.max()))
    # The floors keep the rounding of a cell's number far below the sweep's margin.
    return max(0.72 * math.sqrt(min(steps)), extent * 2.0**-30, 1e-100)


def _sweep(first: Points, second: Points, radius: float) -> tuple[Distances, Distances] | None:
    """Squared distances of the points with a neighbour within `radius`, and infinity for the others.

    Cells are two radii wide and one high, so a ball lies within 2 x 2 columns of 3 cells each. Cells that share a slot
    of the table only add candidates. None if the points crowd so much that the trees are faster.
    """
    reach = radius * 1.001
    cell = np.array([[2 * reach], [2 * reach], [reach]])
    slots = 1 << (4 * second.shape[1]).bit_length()

    def by_slot(points: Points, shift: float) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        # Sorting slot and index as one number is several times faster than argsort.
        packed = np.arange(points.shape[1], dtype=np.int64)
        for start in range(0, packed.size, 8 * _CHUNK):
            span = slice(start, start + 8 * _CHUNK)
            x, y, z = np.floor((points[:, span] - shift) / cell).astype(np.int64)
            packed[span] |= ((x * _STRIDE_X + y * _STRIDE_Y + z) & (slots - 1)) << 32
        packed.sort()
        return (packed >> 32).astype(np.int32), packed.astype(np.int32)

    shifted = [(first, reach), (second, 0.0)]
    (corners, first_order), (homes, second_order) = in_parallel(lambda each: by_slot(*each), shifted)
    # The first two slots are repeated at the end, so that a run of three never wraps.
    wrapped = np.count_nonzero(homes < 2)
    second_order = np.append(second_order, second_order[:wrapped])
    residents = second.take(second_order, axis=1)
    starts = np.zeros(slots + 3, np.int32)
    np.add.at(starts[1:], np.append(homes, homes[:wrapped] + slots), np.int32(1))
    np.cumsum(starts, out=starts)
    columns = np.array([0, _STRIDE_X, _STRIDE_Y, _STRIDE_X + _STRIDE_Y]) & (slots - 1)

    def close_pairs(start: int) -> tuple[NDArray[np.int32], NDArray[np.int32], Distances] | None:
        seekers = first_order[start : start + _CHUNK]
        runs = ((corners[start : start + _CHUNK] + columns[:, None]) & (slots - 1)).ravel()
        high = starts[3:].take(runs)
        counts = high - starts.take(runs)
        ends = np.cumsum(counts, dtype=np.intp)
        if ends[-1] > _MAX_CANDIDATES:
            return None
        run = np.repeat(np.arange(runs.size), counts)
        resident = (high - ends).take(run) + np.arange(run.size)
        from_each_run = np.tile(first.take(seekers, axis=1), 4)
        squared = squared_distances(from_each_run.take(run, axis=1), residents.take(resident, axis=1))
        close = np.flatnonzero(squared <= radius * radius)
        return np.tile(seekers, 4).take(run.take(close)), second_order.take(resident.take(close)), squared.take(close)

    forward, backward = np.full(first.shape[1], np.inf), np.full(second.shape[1], np.inf)
    for pairs in in_parallel(close_pairs, range(0, first.shape[1], _CHUNK)):
        if pairs is None:
            return None
        np.minimum.at(forward, pairs[0], pairs[2])
        np.minimum.at(backward, pairs[1], pairs[2])
    return forward, backward
