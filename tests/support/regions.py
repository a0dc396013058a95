"""Builders for region benchmarks: rules, images, surfaces, and ScrolIQ's three files."""

import hashlib
import io
import json
from pathlib import Path

import msgspec
import numpy as np
import tifffile

from evalledger.commitments.digests import digest_of
from evalledger.verify.lifecycle.manifest import Manifest, resolve
from evalledger.verify.tasks.interface import Candidate
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import task_of

WEIGHTS, SCRIPT = b"weights", b"print('predict')\n"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def benchmark(task, regions=("r1",), **settings):
    """Rules and items. A region is an id, or its object in a manifest."""
    regions = [{"id": region} if isinstance(region, str) else region for region in regions]
    manifest = msgspec.convert({"id": "scroll", "task": task, "regions": regions} | settings, Manifest)
    items = Items.of(region["id"] for region in regions)
    return resolve(manifest, items=digest_of(items.data), item_count=len(items)), items


def measure(rules_and_items, truth, predictions):
    rules, items = rules_and_items
    return task_of(rules).scorer(rules, items, truth).score(Candidate(predictions)).measurement


def tiff(array, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, array, **options)
    return stream.getvalue()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def as_json(value):
    return json.dumps(value).encode()


def sheet(rows=20, columns=30, *, offset=0.0, seed=0):
    """A wavy grid of x, y and z planes, two voxels between vertices."""
    row, column = np.mgrid[:rows, :columns]
    planes = np.stack([2.0 * column, 50 + 3 * np.sin(column / 4) + offset, 10 + 2.0 * row])
    return (planes + np.random.default_rng(seed).normal(0, 0.4, planes.shape)).astype(np.float32)


def tifxyz(region, planes, mask=None):
    images = dict(zip("xyz", planes, strict=True)) | ({} if mask is None else {"mask": mask})
    files = {f"{region}/{name}.tif": tiff(image, tile=(16, 16), compression="lzw") for name, image in images.items()}
    return files | {f"{region}/meta.json": as_json({"scale": [99, 99], "bbox": [[0, 0, 0], [1, 1, 1]]})}


def write_files(folder, files):
    for name, data in files.items():
        (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
        (Path(folder) / name).write_bytes(data)
    return Path(folder)


def model_card(**changes):
    """A card that passes preflight beside `write_model`'s files. A change to None removes the key."""
    card = {
        "schema_version": 1,
        "name": "unet",
        "author": "Example lab",
        "checkpoint_sha256": sha256(WEIGHTS),
        "checkpoint_path": "weights.bin",
        "training_data": ["scroll/train"],
        "held_out_excluded": True,
        "inference_script": "predict.py",
        "inference_config": {"overlap": 1.0},
        "tasks": ["ink", "geometry", "segmentation"],
        "license": "MIT",
    }
    return {key: value for key, value in (card | changes).items() if value is not None}


def write_model(folder, **changes):
    files = {"model.json": as_json(model_card(**changes)), "weights.bin": WEIGHTS, "predict.py": SCRIPT}
    return write_files(folder, files) / "model.json"


def dataset_manifest(task="ink", metric="roc_auc", regions=("r1", "r2", "r3"), **changes):
    return {
        "schema_version": 1,
        "id": "scroll",
        "task": task,
        "held_out": True,
        "evaluation_data": ["scroll/test"],
        "regions": [{"id": region} for region in regions],
        "primary_metric": {"name": metric, "higher_is_better": True, "failure_value": 0.0},
        "bootstrap_seed": 7,
    } | changes


def region_results(scores=None, metric="roc_auc", **changes):
    scores = scores or {"r1": 0.9, "r2": 0.6, "r3": 0.75}
    return {
        "schema_version": 1,
        "model": "unet",
        "dataset": "scroll",
        "task": "ink",
        "regions": [{"id": region, "status": "ok", "metrics": {metric: score}} for region, score in scores.items()],
        "provenance": {
            "checkpoint_sha256": sha256(WEIGHTS),
            "inference_script_sha256": sha256(SCRIPT),
            "inference_config_sha256": sha256(b'{"overlap":1.0}'),
        },
    } | changes
