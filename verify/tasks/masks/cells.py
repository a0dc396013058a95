"""How much surface lies in a cell of 2 x 2 (x 2) voxels, for each way in which its corners can be inside a label.

This is marching squares or cubes, with vertices at the middle of the cell's edges. Where that leaves a choice, the
corners that are in the minority are kept apart, and an outline is cut into the triangles with the largest area in a
unit cube. Those choices give the areas of DeepMind's surface-distance.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import combinations, product

import numpy as np

from evalledger.verify.stats.numeric import Floats

Vector = tuple[int, ...]
"""Coordinates are doubled, so that the middle of an edge is whole."""


def corners(dimensions: int) -> list[Vector]:
    """Bit n of a cell's code says whether corner n is inside."""
    return list(product((0, 1), repeat=dimensions))


@lru_cache(maxsize=16)
def cell_areas(spacing: tuple[float, ...]) -> Floats:
    """By code. In 2D they are lengths."""
    if len(spacing) == 2:
        scales = [length / 2 for length in spacing]
    else:
        scales = [spacing[1] * spacing[2] / 8, spacing[0] * spacing[2] / 8, spacing[0] * spacing[1] / 8]
    return np.array([_total(pieces, scales) for pieces in _pieces(len(spacing))], dtype=np.float64)


def _total(vectors: list[Vector], scales: Sequence[float] = (1, 1, 1)) -> float:
    scaled = ([part * scale for part, scale in zip(vector, scales, strict=True)] for vector in vectors)
    return math.fsum(math.sqrt(math.fsum(part * part for part in vector)) for vector in scaled)


@cache
def _pieces(dimensions: int) -> list[list[Vector]]:
    """For each code, its line segments, or the normals of its triangles."""
    every = corners(dimensions)
    pieces: list[list[Vector]] = []
    for code in range(1 << len(every) - 1):
        inside = {corner for bit, corner in enumerate(every) if code >> bit & 1}
        few = min(inside, set(every) - inside, key=len)
        if dimensions == 2:
            pieces.append([_minus(*segment) for segment in _segments(every, few)])
        else:
            pieces.append([each for outline in _outlines(few) for each in max(_triangulations(outline), key=_total)])
    return pieces + pieces[::-1]  # inside and outside share their surface


def _segments(square: list[Vector], few: set[Vector]) -> Iterator[tuple[Vector, Vector]]:
    """The lines across a square that part `few` from its other corners."""
    crossings = [
        tuple(a + b for a, b in zip(one, other, strict=True))
        for one, other in product(square, square)
        if one in few and other not in few and sum(map(abs, _minus(one, other))) == 1
    ]
    return zip(crossings[::2], crossings[1::2], strict=True)


def _outlines(few: set[Vector]) -> Iterator[list[Vector]]:
    """The closed polygons that the lines on a cube's six faces make."""
    joined: defaultdict[Vector, set[Vector]] = defaultdict(set)
    for axis, side in product(range(3), (0, 1)):
        for one, other in _segments([corner for corner in corners(3) if corner[axis] == side], few):
            joined[one].add(other)
            joined[other].add(one)
    while joined:
        outline = [min(joined)]
        while onward := joined.pop(outline[-1]) & joined.keys():
            outline.append(min(onward))
        yield outline


def _triangulations(outline: list[Vector]) -> Iterator[list[Vector]]:
    """Each way to cut a polygon into triangles, as their normals."""
    if len(outline) < 3:
        yield []
    for apex in range(1, len(outline) - 1):
        u, v = _minus(outline[apex], outline[0]), _minus(outline[-1], outline[0])
        normal = tuple(u[i] * v[j] - u[j] * v[i] for i, j in combinations(range(3), 2))[::-1]
        for before, after in product(_triangulations(outline[: apex + 1]), _triangulations(outline[apex:])):
            yield [*before, normal, *after]


def _minus(one: Vector, other: Vector) -> Vector:
    return tuple(a - b for a, b in zip(one, other, strict=True))
