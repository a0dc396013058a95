"""Region jobs: surface coverage, a large ink region, and a bootstrap over many regions.

Both sides start from the same files and end with the same numbers. Each imports its libraries when it is called.
"""

import json
from pathlib import Path

GRID = 1_000
TOLERANCE_VOXELS = 10.0
INK_SIDE = 10_000
REGIONS = 100_000


def prepare_coverage(folder: Path) -> None:
    """Two million-vertex sheets wound like a scroll, 20 voxels between vertices, on grids that do not line up."""
    import numpy as np
    import tifffile

    for seed, (name, drift) in enumerate((("truth", 0), ("prediction", 8))):
        noise = np.random.default_rng(seed)
        row, column = np.mgrid[:GRID, :GRID] + 0.37 * seed
        angle = np.sqrt(column * 40 / 6 + 3600)
        radius = 6 * angle + 30 * np.sin(row / 90) + drift * np.sin(column / 60) * np.cos(row / 45)
        planes = {"x": 4000 + radius * np.cos(angle), "y": 4000 + radius * np.sin(angle), "z": 100 + 20 * row}
        (folder / name / "sheet").mkdir(parents=True)
        for axis, plane in planes.items():
            grid = (plane + noise.normal(0, 0.5, plane.shape)).astype(np.float32)
            tifffile.imwrite(folder / name / "sheet" / f"{axis}.tif", grid, tile=(256, 256), compression="lzw")


def ours_coverage(folder: Path) -> dict:
    metrics = _score_region(folder, "segmentation", "sheet", tolerance_voxels=TOLERANCE_VOXELS)
    return {name: value for name, value in metrics.items() if name.endswith(("_coverage", "_voxels"))}


def peer_coverage(folder: Path) -> dict:
    """SciPy's cKDTree with its default settings."""
    import numpy as np
    import tifffile
    from scipy.spatial import cKDTree

    points = {}
    for name in ("truth", "prediction"):
        x, y, z = (tifffile.imread(folder / name / "sheet" / f"{axis}.tif") for axis in "xyz")
        points[name] = np.column_stack([plane[z > 0] for plane in (x, y, z)])
    answers = {}
    for source, target in (("truth", "prediction"), ("prediction", "truth")):
        distances, _ = cKDTree(points[target]).query(points[source])
        answers[f"{source}_coverage"] = float(np.mean(distances <= TOLERANCE_VOXELS))
        for name, value in zip(("p50", "p95", "max"), np.quantile(distances, [0.5, 0.95, 1]), strict=True):
            answers[f"{source}_to_{target}_{name}_voxels"] = float(value)
    return answers | {"bidirectional_coverage": min(answers["truth_coverage"], answers["prediction_coverage"])}


def prepare_ink(folder: Path) -> None:
    """100 megapixels of uint8: blocks of ink on a fifth of the area, noisy scores, and a margin masked out."""
    import numpy as np
    import tifffile

    noise = np.random.default_rng(0)
    ink = (noise.random((INK_SIDE // 50, INK_SIDE // 50)) < 0.2).astype(np.uint8).repeat(50, 0).repeat(50, 1)
    mask = np.zeros_like(ink)
    mask[50:-50, 50:-50] = 255
    scores = noise.integers(0, 176, ink.shape, np.uint8) + ink * 80
    for path, image in (
        ("truth/page/labels", ink * 255),
        ("truth/page/mask", mask),
        ("prediction/page/prediction", scores),
    ):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / f"{path}.tif", image)


def ours_ink(folder: Path) -> dict:
    metrics = _score_region(folder, "ink", "page")
    return {name: value for name, value in metrics.items() if not name.endswith("_pixels")}


def peer_ink(folder: Path) -> dict:
    """scikit-learn, with one confusion matrix for all the metrics at the threshold."""
    import tifffile
    from sklearn.metrics import brier_score_loss, confusion_matrix, roc_auc_score

    inside = tifffile.imread(folder / "truth/page/mask.tif") > 0
    labels = tifffile.imread(folder / "truth/page/labels.tif")[inside] > 0
    scores = tifffile.imread(folder / "prediction/page/prediction.tif")[inside] / 255
    tn, fp, fn, tp = confusion_matrix(labels, scores >= 0.5).ravel().tolist()
    return {
        "roc_auc": float(roc_auc_score(labels, scores)),
        "balanced_accuracy": (tp / (tp + fn) + tn / (tn + fp)) / 2,
        "false_positive_rate": fp / (tn + fp),
        "f1": 2 * tp / (2 * tp + fp + fn),
        "iou": tp / (tp + fp + fn),
        "precision": tp / (tp + fp),
        "recall": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        "brier": float(brier_score_loss(labels, scores)),
    }


def prepare_bootstrap(folder: Path) -> None:
    import numpy as np

    scores = np.random.default_rng(0).beta(8, 2, REGIONS).tolist()
    regions = [{"id": f"r{index}", "status": "ok", "metrics": {"score": score}} for index, score in enumerate(scores)]
    results = {"schema_version": 1, "model": "m", "dataset": "job", "task": "ink", "regions": regions}
    (folder / "region_results.json").write_text(json.dumps(results))


def ours_bootstrap(folder: Path) -> dict:
    from evalledger.schemas.manifest import PrimaryMetric
    from evalledger.verify.tasks.interface import Candidate

    ids = [f"r{index}" for index in range(REGIONS)]
    scorer = _scorer("ink", ids, {}, primary_metric=PrimaryMetric("score", True, 0.0))
    results = {"region_results.json": (folder / "region_results.json").read_bytes()}
    found = scorer.score(Candidate({}, attachments=results)).measurement
    return {"estimate": found.estimate, "low": found.ci95[0], "high": found.ci95[1]}


def peer_bootstrap(folder: Path) -> dict:
    """SciPy's bootstrap, in batches: unbatched it would need 16 GB."""
    import numpy as np
    from scipy.stats import bootstrap

    regions = json.loads((folder / "region_results.json").read_text())["regions"]
    scores = np.array([region["metrics"]["score"] for region in regions])
    found = bootstrap(
        (scores,), np.mean, n_resamples=10_000, batch=50, method="percentile", rng=np.random.default_rng(0)
    )
    low, high = found.confidence_interval
    return {"estimate": float(scores.mean()), "low": float(low), "high": float(high)}


def _score_region(folder: Path, task: str, region: str, **settings) -> dict:
    from evalledger.verify.tasks.interface import Candidate

    scorer = _scorer(task, [region], _files(folder / "truth"), **settings)
    return scorer.score(Candidate(_files(folder / "prediction"))).measurement.regions[0]["metrics"]


def _scorer(task: str, ids: list[str], truth: dict[str, bytes], **settings):
    from evalledger.commitments.digests import digest_of
    from evalledger.verify.lifecycle.manifest import Manifest, resolve
    from evalledger.verify.tasks.items import Items
    from evalledger.verify.tasks.registry import task_of

    items = Items.of(ids)
    rules = resolve(Manifest("job", task, **settings), items=digest_of(items.data), item_count=len(items))
    return task_of(rules).scorer(rules, items, truth)


def _files(folder: Path) -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
