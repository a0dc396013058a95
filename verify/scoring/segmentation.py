"""Segmentation: how much of a predicted surface lies near the true one, and the reverse."""

from evalledger.schemas.manifest import Gate, Rules
from evalledger.verify.scoring.draws import linear_quantile
from evalledger.verify.scoring.regions.adapter import Adapter, Region, RegionFailure, setting
from evalledger.verify.scoring.regions.aggregate import Metrics
from evalledger.verify.scoring.regions.nearest import nearest_distances
from evalledger.verify.scoring.regions.surfaces import PARTS, Surface, read_surface
from evalledger.verify.scoring.task import MetricTraits

_DIRECTIONS = {"truth": "truth_to_prediction", "prediction": "prediction_to_truth"}
_QUANTILES = {"p50": 0.5, "p95": 0.95, "max": 1.0}

METRICS = {f"{side}_coverage": MetricTraits(True, 0.0) for side in ("bidirectional", *_DIRECTIONS)} | {
    f"{direction}_{quantile}_voxels": MetricTraits(False, None)
    for direction in _DIRECTIONS.values()
    for quantile in _QUANTILES
}


def _read(region: Region, rules: Rules) -> Surface:
    return read_surface(region, setting(rules.max_vertices_per_surface))


def _read_prediction(region: Region, rules: Rules) -> Surface:
    surface = _read(region, rules)
    gate = rules.gates.get(region.id, Gate(None, None))
    if gate.max_prediction_components is not None and surface.components > gate.max_prediction_components:
        reason = "the surface has more components than max_prediction_components"
    elif surface.largest_component_fraction < (gate.min_largest_component_fraction or 0):
        reason = "the surface's largest component is below min_largest_component_fraction"
    else:
        return surface
    raise RegionFailure(reason, metrics=_topology("prediction", surface))


def _inspect(region: Region, rules: Rules) -> None:
    _read_prediction(region, rules)


def _measure(truth: Surface, region: Region, rules: Rules) -> Metrics:
    prediction = _read_prediction(region, rules)
    tolerance = setting(rules.tolerance_voxels)
    metrics = _topology("truth", truth) | _topology("prediction", prediction)
    both_ways = nearest_distances(truth.points, prediction.points, tolerance)
    for (side, direction), distances in zip(_DIRECTIONS.items(), both_ways, strict=True):
        metrics[f"{side}_coverage"] = int(distances.searchsorted(tolerance, "right")) / distances.size
        for quantile, share in _QUANTILES.items():
            metrics[f"{direction}_{quantile}_voxels"] = linear_quantile(distances, share)
    return {"bidirectional_coverage": min(metrics["truth_coverage"], metrics["prediction_coverage"])} | metrics


def _topology(side: str, surface: Surface) -> dict[str, float]:
    return {
        f"{side}_vertices": surface.points.shape[1],
        f"{side}_components": surface.components,
        f"{side}_largest_component_fraction": surface.largest_component_fraction,
    }


ADAPTER = Adapter(METRICS, PARTS, PARTS, _read, _inspect, _measure)
TASK = ADAPTER.task()
