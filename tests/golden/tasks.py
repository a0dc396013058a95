"""A bundle for every primary metric of every task, from generated data. Each has a throwaway ledger of its own."""

from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from evalledger.ledger import Ledger
from evalledger.ledger.store.clock import system_clock
from evalledger.verify.tasks.registry import task_named
from support.regions import as_json, npy, region_results, sheet, tiff, tifxyz, write_files

CLASSES = ["finch", "robin", "wren"]
REGIONS = ["r1", "r2", "r3"]
CODECS = ["lzw", "zlib", "packbits", "zstd", None]
POISSON_METRICS, POISSON_ROWS = ["accuracy", "balanced_accuracy", "macro_f1", "mcc"], 10_000


class Scenario(NamedTuple):
    """Truth and predictions are tables, or files by path. `results` are an external scorer's."""

    manifest: dict[str, Any]
    truth: dict[str, Any]
    predictions: dict[str, Any]
    results: dict[str, Any] | None = None


def ids(rows):
    return [f"{row:04}" for row in range(rows)]


def noisy_probabilities(rng, codes, skill=1.5):
    """Rounded, so that there are ties and rows to rescale."""
    weights = np.exp(rng.normal(size=(len(codes), 3)) + skill * np.eye(3)[codes])
    return dict(zip(CLASSES, (weights / weights.sum(axis=1, keepdims=True)).round(2).T, strict=True))


def classification(rng, scale):
    codes = rng.integers(0, 3, 30 * scale)
    rows = {"id": ids(len(codes))}
    return {}, rows | {"label": np.take(CLASSES, codes)}, rows | noisy_probabilities(rng, codes)


def poisson(rng):
    codes = np.sort(rng.integers(0, 3, POISSON_ROWS))
    guesses = np.where(rng.random(POISSON_ROWS) < 0.9, codes, rng.integers(0, 3, POISSON_ROWS))
    rows = {"id": ids(POISSON_ROWS)}
    truth = rows | {"label": np.take(CLASSES, codes)}
    return {"accepted_leaks": ["order"]}, truth, rows | {"prediction": np.take(CLASSES, guesses)}


def regression(rng, scale):
    values = rng.normal(3, 2, 30 * scale).round(1)
    rows = {"id": ids(len(values))}
    return {}, rows | {"value": values}, rows | {"prediction": (values + rng.normal(size=len(values))).round(1)}


def ink(rng, scale):
    truth, predictions = {}, {}
    codecs = cycle(rng.permutation(np.array(CODECS, object)))
    for region, (kind, top) in zip(REGIONS, [("uint8", 255), ("uint16", 65535), ("float32", 1)], strict=True):
        labels = rng.random((4 * scale, 8)) < 0.4
        scores = np.clip(rng.normal(0.35 + 0.3 * labels, 0.2), 0, 1) * top
        truth[f"{region}/labels.npy"] = npy(labels.astype("uint8"))
        predictions[f"{region}/prediction.tif"] = tiff(scores.astype(kind), compression=next(codecs))
    truth["r1/mask.tif"] = tiff(np.uint8(255) * (rng.random(labels.shape) < 0.9), compression=next(codecs))
    return {}, truth, predictions


def geometry(rng, scale):
    truth, predictions = {}, {}
    for region in REGIONS:
        points = rng.uniform(0, 100, (6 * scale, 3)).round(2)
        found = (points + rng.normal(size=points.shape)).round(2)
        targets = [{"id": f"t{n}", "xyz": xyz} for n, xyz in enumerate(points.tolist())]
        answers = [{"id": f"t{n}", "status": "ok", "xyz": xyz} for n, xyz in enumerate(found.tolist())]
        truth[f"{region}.json"] = as_json({"targets": targets})
        predictions[f"{region}.json"] = as_json({"used_fit_ids": ["f1"], "predictions": answers})
    return {"tolerance_voxels": 1.5}, truth, predictions


def segmentation(rng, scale):
    truth, predictions = {}, {}
    for region in REGIONS[:2]:
        truth |= tifxyz(region, sheet(3 * scale, 5, seed=rng.integers(1000)))
        predictions |= tifxyz(region, sheet(3 * scale, 4, offset=0.3, seed=rng.integers(1000)))
    regions = [{"id": "r1", "max_prediction_components": 1}, {"id": "r2", "min_largest_component_fraction": 0.9}]
    return {"tolerance_voxels": 1.0, "regions": regions}, truth, predictions


def scenario(task, metric, settings, truth, predictions):
    worst = task_named(task).metrics[metric].failure_value
    regional = task_named(task).layout == "regions"
    primary = {"name": metric} | ({"failure_value": 1000} if regional and worst is None else {})
    regions = {"regions": [{"id": region} for region in REGIONS]} if regional else {}
    return Scenario({"task": task, "primary_metric": primary} | regions | settings, truth, predictions)


def scenarios(scale=1):
    rng = np.random.default_rng(1)
    for make in (classification, regression, ink, geometry, segmentation):
        for metric in task_named(task := make.__name__).metrics:
            yield f"{task}-{metric}", scenario(task, metric, *make(rng, scale))
    for metric in POISSON_METRICS:
        yield f"poisson-{metric}", scenario("classification", metric, *poisson(rng))

    settings, truth, predictions = regression(rng, scale)
    constant = predictions | {"prediction": np.ones(len(truth["id"]))}
    yield "undefined", scenario("regression", "pearson", settings | {"visibility": "public"}, truth, constant)
    settings, truth, predictions = ink(rng, scale)
    broken = {"r1/prediction.tif": predictions["r1/prediction.tif"], "r2/prediction.npy": npy(np.zeros((2, 2)))}
    yield "failed-regions", scenario("ink", "roc_auc", settings, truth, broken)

    files = {"notes/caf\u00e9.txt": b"three cracks"}, {"reading.txt": b"two cracks"}
    yield "none", Scenario({"task": "none"}, *files)
    metric = {"name": "legibility", "higher_is_better": True, "failure_value": 0}
    manifest = {"task": "ink", "scorer": "external", "primary_metric": metric, "regions": [{"id": r} for r in REGIONS]}
    yield "external", Scenario(manifest, *files, region_results(metric="legibility", dataset="external"))


def export(name, scenario, work, out, *, samples=100, **options):
    """Run one scenario in the folder `work`, and return the key that checks its bundle."""
    manifest, truth, predictions, results = scenario
    items = truth if "id" in truth else None
    if items is None:
        truth, predictions = write_files(work / "truth", truth), write_files(work / "predictions", predictions)
    options = {"origin": f"test-only.example/{name}", "home": work / "home", "clock": system_clock} | options
    with Ledger.init(work / "ledger", **options) as ledger:
        ledger.publish({"id": name, "bootstrap_samples": samples} | manifest, items=items)
        ledger.commit_truth(name, truth)
        ledger.commit_predictions(name, predictions, name="unet", allow_missing=name == "failed-regions")
        if manifest.get("visibility") != "public":
            ledger.close(name)
            if manifest["task"] != "none":
                given = results and {"unet": write_files(work, {"results.json": as_json(results)}) / "results.json"}
                ledger.score(name, results=given)
            ledger.reveal(name)
        return ledger.export(name, out).key
