"""Where a mask's voxels lie in space, and whether two masks agree on that."""

import math
from typing import Annotated

from msgspec import Meta

from evalledger.schemas.primitives import Positive, Record
from evalledger.schemas.regions import Point
from evalledger.verify.tasks.masks.settings import MAX_VOXELS, Spacing
from evalledger.verify.tasks.regions.adapter import RegionFailure

# Headers hold float32, and tools round again when they convert between a matrix and a quaternion.
_SPACING_TOLERANCE = 1e-4
_DIRECTION_TOLERANCE = 1e-3


class Pose(Record):
    """The centre of the first voxel, and the unit vector along each axis."""

    origin: Point
    directions: list[Point]


class Grid(Record, kw_only=True, omit_defaults=True):
    """`spacing` and `pose` are absent if the file stated none."""

    shape: Annotated[list[Positive], Meta(min_length=2, max_length=3)]
    spacing: Spacing | None = None
    pose: Pose | None = None

    def __post_init__(self) -> None:
        if math.prod(length + 2 for length in self.shape) > MAX_VOXELS:
            raise ValueError(f"with a border of one, it has more than the limit of {MAX_VOXELS:,} voxels")
        if self.spacing and len(self.spacing) != len(self.shape):
            raise ValueError("its spacing does not have one number for each axis")
        if self.pose and not (self.spacing and len(self.pose.directions) == len(self.shape)):
            raise ValueError("its orientation does not have a direction and a spacing for each axis")


def require_same_grid(truth: Grid, predicted: Grid) -> None:
    """Raises `RegionFailure`. What either file leaves unsaid is not compared."""
    if truth.shape != predicted.shape:
        raise RegionFailure(f"its shape is {_listed(predicted.shape)}, and the truth's is {_listed(truth.shape)}")
    if not (truth.spacing and predicted.spacing):
        return
    pairs = zip(truth.spacing, predicted.spacing, strict=True)
    if any(abs(ours - theirs) > _SPACING_TOLERANCE * ours for ours, theirs in pairs):
        raise RegionFailure(f"its spacing is {_listed(predicted.spacing)}, and the truth's is {_listed(truth.spacing)}")
    if not (truth.pose and predicted.pose):
        return
    if max(map(_largest_gap, truth.pose.directions, predicted.pose.directions, strict=True)) > _DIRECTION_TOLERANCE:
        raise RegionFailure("its orientation differs from the truth's")
    if _largest_gap(truth.pose.origin, predicted.pose.origin) > min(truth.spacing) / 2:
        raise RegionFailure("its origin is more than half a voxel from the truth's")


def _largest_gap(first: Point, second: Point) -> float:
    return max(abs(one - other) for one, other in zip(first, second, strict=True))


def _listed(lengths: list[int] | list[float]) -> str:
    return " x ".join(f"{length:.6g}" if isinstance(length, float) else str(length) for length in lengths)
