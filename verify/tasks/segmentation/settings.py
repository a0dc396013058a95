"""The settings and the metrics of task `segmentation`."""

from typing import Annotated

from msgspec import Meta, field

from evalledger.schemas.primitives import Name, Positive, Record
from evalledger.verify.tasks.interface import MetricTraits
from evalledger.verify.tasks.regions.settings import Gate, Tolerance

DIRECTIONS = {"truth": "truth_to_prediction", "prediction": "prediction_to_truth"}
QUANTILES = {"p50": 0.5, "p95": 0.95, "max": 1.0}

METRICS = {f"{side}_coverage": MetricTraits(True, 0.0) for side in ("bidirectional", *DIRECTIONS)} | {
    f"{direction}_{quantile}_voxels": MetricTraits(False, None)
    for direction in DIRECTIONS.values()
    for quantile in QUANTILES
}


class Settings(Record):
    tolerance_voxels: Tolerance = None
    max_vertices_per_surface: Annotated[Positive, Meta(description="A larger surface fails.")] = 20_000_000
    gates: dict[Name, Gate] = field(default_factory=dict)
    """By region. A manifest gives them in its `regions`."""
