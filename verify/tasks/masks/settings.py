"""The settings, metrics and limits of task `masks`."""

from typing import Annotated

from msgspec import Meta

from evalledger.schemas.manifest import Share
from evalledger.schemas.primitives import Record
from evalledger.verify.tasks.interface import LOSS, SHARE, MetricTraits

METRICS = {
    "dice": MetricTraits(True, 0.0, SHARE),
    "iou": MetricTraits(True, 0.0, SHARE),
    "hd95": MetricTraits(False, None, LOSS),
    "nsd": MetricTraits(True, 0.0, SHARE),
}

MAX_VOXELS = 1 << 30
"""Of a mask with a border of one voxel around it, so that a position there fits 32 bits."""
MAX_RUNS = 1 << 25
MAX_SURFACE_ELEMENTS = 1 << 25
MAX_LABELS = 1_000
MAX_LENGTH = 1e12
MAX_HEADER_BYTES = 1_024

Length = Annotated[float, Meta(ge=1e-12, le=MAX_LENGTH)]
Spacing = Annotated[list[Length], Meta(min_length=2, max_length=3)]


class Settings(Record):
    merge_labels: Annotated[bool, Meta(description="Score all non-zero labels as one foreground.")] = False
    spacing: Annotated[
        Spacing | None, Meta(description="A voxel's size along each axis, for files that state none. By default 1.")
    ] = None
    nsd_tolerance: Annotated[
        Annotated[float, Meta(ge=0, le=MAX_LENGTH)],
        Meta(description="How near two surfaces must be for nsd, in mm or the spacing's unit. By default 1."),
    ] = 1.0
    empty_score: Annotated[
        Share, Meta(description="The dice, iou and nsd of a case where both masks are empty. By default 1.")
    ] = 1.0
    empty_distance: Annotated[
        Length | None,
        Meta(description="The hd95 of a label that one mask lacks, and the most of any. By default the diagonal."),
    ] = None
