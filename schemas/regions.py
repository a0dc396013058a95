"""The JSON files of region tasks: an external scorer's results, and geometry targets and predictions."""

from typing import Annotated, Literal

from msgspec import Meta

from evalledger.schemas.primitives import Hex32, Name, Record, Text

MAX_COORDINATE = 1e12

Reason = Annotated[str, Meta(min_length=1, max_length=65_536)]
Coordinate = Annotated[float, Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Point = tuple[Coordinate, Coordinate, Coordinate]


class RunHashes(Record):
    """The run that a scorer says it scored."""

    checkpoint_sha256: Hex32
    inference_script_sha256: Hex32
    inference_config_sha256: Hex32


class RegionResult(Record, omit_defaults=True):
    """`ok` needs `metrics`, and `failed` needs `reason`. The metrics of a failed region are never scored."""

    id: Name
    status: Literal["ok", "failed"]
    metrics: dict[Name, float] | None = None
    reason: Reason | None = None
    evidence_sha256: dict[Name, Hex32] | None = None


class RegionResults(Record, omit_defaults=True):
    """A ScrolIQ region results file."""

    schema_version: Literal[1]
    model: Name
    dataset: Name
    task: Literal["ink", "geometry", "segmentation"]
    regions: list[RegionResult]
    provenance: RunHashes | None = None


# ScrolIQ's geometry files carry descriptive keys of their authors' choosing, so these records pass over unknown ones.


class Target(Record, forbid_unknown_fields=False):
    id: Text
    xyz: Point


class GeometryTruth(Record, forbid_unknown_fields=False):
    """The held-out points of one region. `fit_ids`, if given, are all that a model may be fitted to."""

    targets: Annotated[list[Target], Meta(min_length=1)]
    fit_ids: list[Text] | None = None
    volume_root: Text | None = None
    coordinate_system: Literal["base_voxel_xyz"] | None = None
    tolerance_voxels: float | None = None


class PredictedPoint(Record, forbid_unknown_fields=False):
    """`ok` needs `xyz`. `failed` needs `reason`, and has no `xyz`."""

    id: Text
    status: Literal["ok", "failed"]
    xyz: Point | None = None
    reason: Reason | None = None


class GeometryPrediction(Record, forbid_unknown_fields=False):
    """Where a model puts the targets of one region, and the points that it was fitted to."""

    predictions: list[PredictedPoint]
    used_fit_ids: list[Text] | None = None
    volume_root: Text | None = None
    coordinate_system: Literal["base_voxel_xyz"] | None = None
