"""TIFXYZ surfaces: three grids of coordinates, an optional mask, and a `meta.json` that is never trusted or read."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.regions import MAX_COORDINATE
from evalledger.verify.common.parallel import in_parallel
from evalledger.verify.tasks.regions.adapter import Part, Region, RegionFailure, optional
from evalledger.verify.tasks.regions.images import Image, open_image, open_plane
from evalledger.verify.tasks.regions.nearest import Points

MAX_GRID_CELLS = 1 << 27
MAX_MASK_BYTES = 1 << 31

X, Y, Z, MASK = (Part(name, (".tif",)) for name in ("x", "y", "z", "mask"))
PARTS = (X, Y, Z, MASK, Part("meta", (".json",)))


class Surface(NamedTuple):
    points: Points
    components: int
    largest_component_fraction: float

    @property
    def nbytes(self) -> int:
        return self.points.nbytes


def read_surface(region: Region, max_vertices: int) -> Surface:
    """The valid vertices. Raises `RegionFailure`."""
    x, y, z = (open_plane(*region.read(part)) for part in (X, Y, Z))
    if not x.shape == y.shape == z.shape:
        raise RegionFailure("x.tif, y.tif and z.tif are not equal grids")
    if "b" in (x.dtype.kind, y.dtype.kind, z.dtype.kind):
        raise RegionFailure("the coordinates are neither floats nor integers")
    if math.prod(z.shape) > MAX_GRID_CELLS:
        raise RegionFailure(f"the grid has more than the limit of {MAX_GRID_CELLS} cells")
    planes = list(in_parallel(lambda image: image.decode(), (x, y, z)))
    valid = ~(planes[2] <= 0)  # a NaN stays, to fail the region below
    if region.has(MASK):
        valid &= _kept_by(open_image(*region.read(MASK), MAX_MASK_BYTES), z.shape)
    count = int(np.count_nonzero(valid))
    if not count:
        raise RegionFailure("the surface has no valid vertex")
    if count > max_vertices:
        raise RegionFailure("the surface has more valid vertices than max_vertices_per_surface")
    points = np.array([plane[valid] for plane in planes], dtype=np.float64)
    if not (points.min() >= -MAX_COORDINATE and points.max() <= MAX_COORDINATE):
        raise RegionFailure("a valid vertex has a coordinate that is not finite, or is beyond 1e12")
    components, largest = _components(valid, count)
    return Surface(points, components, largest / count)


def _kept_by(mask: Image, grid: tuple[int, int]) -> NDArray[np.bool_]:
    if mask.shape[0] % grid[0] or mask.shape[1] % grid[1]:
        raise RegionFailure("mask.tif is neither the grid's size nor a whole multiple of it")
    pixels: NDArray[Any] = mask.decode()
    rows = pixels.reshape(grid[0], -1, mask.shape[1]).min(axis=1)
    lowest: NDArray[Any] = rows.reshape(*grid, -1).min(axis=2)
    return lowest if lowest.dtype.kind == "b" else lowest >= 255  # in a 1-bit image, 1 is full scale


def _components(valid: NDArray[np.bool_], count: int) -> tuple[int, int]:
    """The number of 4-connected components, and the size of the largest."""
    if count == valid.size:
        return 1, count
    labels, components = optional("scipy.ndimage", "scoring surfaces").label(valid)
    return int(components), count if components == 1 else int(np.bincount(labels[valid]).max())
