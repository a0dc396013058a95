"""The surfaces of all of a mask's labels, found in one pass over its voxels.

A position is an index into the mask with a border of background around it, the first axis varying fastest.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalledger.verify.stats.numeric import run_starts
from evalledger.verify.tasks.masks.cells import corners
from evalledger.verify.tasks.masks.runs import Mask
from evalledger.verify.tasks.masks.settings import MAX_SURFACE_ELEMENTS
from evalledger.verify.tasks.regions.adapter import RegionFailure

Positions = NDArray[np.int32]

_CHUNK = 1 << 18


class Surface(NamedTuple):
    """Of one label. Positions ascend."""

    voxels: Positions
    """Those with a face on another label, or on the edge of the image."""
    cells: Positions
    """The first corner of each cell that is partly inside."""
    codes: NDArray[np.uint8]


def padded_shape(mask: Mask) -> list[int]:
    return [length + 2 for length in mask.grid.shape]


def surfaces_of(mask: Mask, labels: list[int]) -> list[Surface]:
    """One for each of the ascending `labels`, of which there is at least one. Raises `RegionFailure`."""
    shape = padded_shape(mask)
    strides = [math.prod(shape[:axis]) for axis in range(len(shape))]
    offsets = [sum(step for step, at in zip(strides, corner, strict=True) if at) for corner in corners(len(shape))]
    ranks = np.repeat(mask.ranks(labels), mask.lengths.astype(np.intp))
    ranks = np.pad(ranks.reshape(mask.grid.shape[::-1]), 1).ravel()
    # Rank, position and code are packed in one number, so that a single sort puts each label's in order.
    found, count = [], 0
    for start in range(0, ranks.size - offsets[-1], _CHUNK):
        for keys in _cell_keys(ranks, start, min(start + _CHUNK, ranks.size - offsets[-1]), offsets):
            found.append(keys)
            count += keys.size
        if count > MAX_SURFACE_ELEMENTS:
            raise RegionFailure(f"its surfaces have more than the limit of {MAX_SURFACE_ELEMENTS:,} elements")
    keys = np.concatenate(found)
    del found, ranks
    keys.sort()
    bounds = keys.searchsorted(np.arange(1, len(labels) + 2, dtype=np.int64) << 40).tolist()
    surfaces = []
    for low, high in pairwise(bounds):
        cells, codes = (keys[low:high] >> 8).astype(np.int32), keys[low:high].astype(np.uint8)
        surfaces.append(Surface(_border(cells, codes, strides), cells, codes))
    return surfaces


def _cell_keys(ranks: NDArray[Any], start: int, stop: int, offsets: list[int]) -> Iterator[NDArray[np.int64]]:
    # A cell that wraps round the end of a row lies wholly in the border, so it is never mixed.
    views = [ranks[start + offset : stop + offset] for offset in offsets]
    mixed = views[0] != views[1]
    for view in views[2:]:
        mixed |= views[0] != view
    cells = np.flatnonzero(mixed)
    at_corners = np.stack([view[cells] for view in views])
    bits = (1 << np.arange(len(offsets))).astype(np.uint8)[:, None]
    while cells.size:
        highest = at_corners.max(axis=0)
        inside = at_corners == highest
        codes = (inside * bits).sum(axis=0, dtype=np.uint8)
        yield highest.astype(np.int64) << 40 | (cells.astype(np.int64) + start) << 8 | codes
        at_corners *= ~inside
        left = at_corners.any(axis=0)
        cells, at_corners = cells[left], at_corners[:, left]


def _border(cells: Positions, codes: NDArray[np.uint8], strides: list[int]) -> Positions:
    """A voxel with a face outside is the first corner of a mixed cell, or lies one step past a cell's first corner."""
    voxels = []
    for axis, stride in enumerate(strides):
        next_corner = 1 << (1 << len(strides) - 1 - axis)
        pair = codes & (1 | next_corner)
        voxels += [cells[pair == 1], cells[pair == next_corner] + np.int32(stride)]
    ascending = np.sort(np.concatenate(voxels))
    return ascending[run_starts(ascending)]
