"""The scorer of task `geometry`: how one region is read and measured."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.regions import GeometryPrediction, GeometryTruth
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.common.json_input import MAX_PROBLEMS, parse_contract
from evalledger.verify.stats.draws import linear_quantile
from evalledger.verify.tasks.geometry.settings import MAX_ERROR, MEDIAN_ERROR, METRICS, RATE, Settings
from evalledger.verify.tasks.interface import settings_of
from evalledger.verify.tasks.regions.adapter import Adapter, Part, Region, RegionFailure, setting
from evalledger.verify.tasks.regions.aggregate import Metrics, primary_of
from evalledger.verify.tasks.regions.nearest import Points, squared_distances

TARGETS, PREDICTIONS = Part("targets", (".json",)), Part("predictions", (".json",))

# Otherwise a model would improve its errors by leaving out the targets that it finds hard.
NEEDS_EVERY_TARGET = "the primary metric covers predicted targets only, and some target is not predicted"


class Targets(NamedTuple):
    columns: dict[str, int]
    points: Points
    fit_ids: frozenset[str] | None
    volume_root: str | None

    @property
    def nbytes(self) -> int:
        return 200 * (len(self.columns) + len(self.fit_ids or ()))


def _read_truth(region: Region, rules: Rules) -> Targets:
    truth = _parse(region, TARGETS, GeometryTruth)
    columns = {target.id: column for column, target in enumerate(truth.targets)}
    fit_ids = None if truth.fit_ids is None else frozenset(truth.fit_ids)
    faults = list(_repeats("targets", (target.id for target in truth.targets)))
    faults += [("$.fit_ids", f"{name!r} is also a target") for name in truth.fit_ids or () if name in columns]
    if truth.tolerance_voxels not in (None, tolerance := settings_of(rules, Settings).tolerance_voxels):
        faults.append(("$.tolerance_voxels", f"the benchmark's tolerance is {tolerance}"))
    _refuse(TARGETS, faults)
    return Targets(columns, np.array([target.xyz for target in truth.targets]).T, fit_ids, truth.volume_root)


def _read_prediction(region: Region) -> GeometryPrediction:
    prediction = _parse(region, PREDICTIONS, GeometryPrediction)
    incoherent = (
        (f"$.predictions[{index}]", "status ok needs xyz; status failed needs reason and no xyz")
        for index, point in enumerate(prediction.predictions)
        if (point.xyz is None if point.status == "ok" else point.xyz is not None or point.reason is None)
    )
    _refuse(PREDICTIONS, chain(_repeats("predictions", (point.id for point in prediction.predictions)), incoherent))
    return prediction


def _inspect(region: Region, rules: Rules) -> str | None:
    prediction = _read_prediction(region)
    _refuse_leak(prediction, (point.id for point in prediction.predictions))
    failed = sum(point.status == "failed" for point in prediction.predictions)
    return f"{failed} target(s) have status failed, and count as outside the tolerance" if failed else None


def _measure(truth: Targets, region: Region, rules: Rules) -> Metrics:
    prediction = _read_prediction(region)
    _refuse_leak(prediction, truth.columns)
    if truth.fit_ids is not None and not truth.fit_ids.issuperset(prediction.used_fit_ids or ()):
        raise RegionFailure("used_fit_ids holds an id that is not among the truth's fit_ids")
    if truth.volume_root and prediction.volume_root not in (None, truth.volume_root):
        raise RegionFailure("the prediction is for another volume_root")
    if any(point.id not in truth.columns for point in prediction.predictions):
        raise RegionFailure("a predicted id is not a target")
    placed = [point for point in prediction.predictions if point.xyz is not None]
    expected = truth.points[:, [truth.columns[point.id] for point in placed]]
    errors = np.sort(np.sqrt(squared_distances(expected, np.array([point.xyz for point in placed]).reshape(-1, 3).T)))
    metrics = {
        RATE: int(np.count_nonzero(errors <= setting(settings_of(rules, Settings).tolerance_voxels)))
        / len(truth.columns),
        MEDIAN_ERROR: linear_quantile(errors, 0.5) if placed else None,
        MAX_ERROR: float(errors[-1]) if placed else None,
        "targets": len(truth.columns),
        "predicted_targets": len(placed),
    }
    if len(placed) < len(truth.columns) and primary_of(rules)[0] != RATE:
        raise RegionFailure(NEEDS_EVERY_TARGET, metrics=metrics)
    return metrics


def _refuse_leak(prediction: GeometryPrediction, targets: Iterable[str]) -> None:
    if not set(prediction.used_fit_ids or ()).isdisjoint(targets):
        raise RegionFailure("a target is among the prediction's used_fit_ids")


def _parse[T](region: Region, part: Part, record: type[T]) -> T:
    _, data = region.read(part)
    try:
        return parse_contract(data, record)
    except BadInput as error:
        raise _broken(part, error.problems) from error


def _repeats(key: str, ids: Iterable[str]) -> Iterator[tuple[str, str]]:
    return ((f"$.{key}", f"the id {name!r} is repeated") for name, count in Counter(ids).items() if count > 1)


def _refuse(part: Part, faults: Iterable[tuple[str, str]]) -> None:
    if problems := [Problem(message, path=path) for path, message in islice(faults, MAX_PROBLEMS)]:
        raise _broken(part, problems)


def _broken(part: Part, problems: list[Problem]) -> RegionFailure:
    return RegionFailure(f"{part.name}.json does not follow the geometry format", problems=problems)


ADAPTER = Adapter(METRICS, (TARGETS,), (PREDICTIONS,), _read_truth, _inspect, _measure)
