"""The scorer of task `segmentation`: how one region is read and measured."""

from evalledger.schemas.v2.rules import Rules
from evalledger.verify.stats.draws import linear_quantile
from evalledger.verify.tasks.interface import settings_of
from evalledger.verify.tasks.regions.adapter import Adapter, Region, RegionFailure, setting
from evalledger.verify.tasks.regions.aggregate import Metrics
from evalledger.verify.tasks.regions.nearest import nearest_distances
from evalledger.verify.tasks.regions.settings import Gate
from evalledger.verify.tasks.segmentation.settings import DIRECTIONS, METRICS, QUANTILES, Settings
from evalledger.verify.tasks.segmentation.surfaces import PARTS, Surface, read_surface


def _read(region: Region, rules: Rules) -> Surface:
    return read_surface(region, settings_of(rules, Settings).max_vertices_per_surface)


def _read_prediction(region: Region, rules: Rules) -> Surface:
    surface = _read(region, rules)
    gate = settings_of(rules, Settings).gates.get(region.id, Gate(None, None))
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
    tolerance = setting(settings_of(rules, Settings).tolerance_voxels)
    metrics = _topology("truth", truth) | _topology("prediction", prediction)
    both_ways = nearest_distances(truth.points, prediction.points, tolerance)
    for (side, direction), distances in zip(DIRECTIONS.items(), both_ways, strict=True):
        metrics[f"{side}_coverage"] = int(distances.searchsorted(tolerance, "right")) / distances.size
        for quantile, share in QUANTILES.items():
            metrics[f"{direction}_{quantile}_voxels"] = linear_quantile(distances, share)
    return {"bidirectional_coverage": min(metrics["truth_coverage"], metrics["prediction_coverage"])} | metrics


def _topology(side: str, surface: Surface) -> dict[str, float]:
    return {
        f"{side}_vertices": surface.points.shape[1],
        f"{side}_components": surface.components,
        f"{side}_largest_component_fraction": surface.largest_component_fraction,
    }


ADAPTER = Adapter(METRICS, PARTS, PARTS, _read, _inspect, _measure)
