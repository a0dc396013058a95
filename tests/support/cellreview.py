"""The CellReview results as arrays, and as a package built without the product's code."""

import csv
import hashlib
import json
import math

import numpy as np

from support.shared import shared

SOURCES = ["science/evaluation.py", "science/verify_results.py", "science/requirements.txt", "science/README.md"]


def published():
    return json.loads(shared("data/cellreview/published.json").read_bytes())


def rows():
    """Ids, class names, label codes and probabilities, in id order."""
    (header, *scored), (_, *labelled) = (
        csv.reader(shared(f"data/cellreview/{name}.csv").read_text().splitlines()) for name in ("predictions", "truth")
    )
    scored.sort()
    ids, classes, labels = [row[0] for row in scored], header[1:], dict(labelled)
    codes = np.array([classes.index(labels[item]) for item in ids])
    return ids, classes, codes, np.array([row[1:] for row in scored], dtype=float)


def collection(name="final_test"):
    ids, classes, labels, probabilities = rows()
    cases = [
        {
            "id": item,
            "prediction": classes[scores.index(max(scores))],
            "reference": classes[label],
            "score": max(scores),
            "uncertainty": -sum(p * math.log(p) for p in scores if p) / math.log(len(classes)),
            "error": scores.index(max(scores)) != label,
            "scores": scores,
        }
        for item, label, scores in zip(ids, labels.tolist(), probabilities.tolist(), strict=True)
    ]
    cases.sort(key=lambda case: -case["uncertainty"])
    split, results = "test" if name == "final_test" else "validation", published()
    return {
        "version": 2,
        "collection_id": name,
        "evaluated_split": split,
        "fingerprint": "f" * 64,
        "title": "Only a description",
        "counts": {"train": 0, split: len(cases)},
        "classes": [{"id": each, "name": each.title()} for each in classes],
        "classification": results["classification"],
        "review": results["review"],
        "cases": [case | {"rank": rank} for rank, case in enumerate(cases, 1)],
    }


def package_files(**collections):
    """Contents by path, with a manifest whose hashes match them."""
    files = {path: f"raise SystemExit('{path} must never be run')\n".encode() for path in SOURCES}
    files |= {f"data/{name}.json": json.dumps(data).encode() for name, data in collections.items()}
    listed = {path: {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()} for path, data in files.items()}
    splits = {"final_test": "test", "validation": "validation"}
    manifest = {
        "schema_version": 1,
        "files": listed | {"images/absent.jpg": {"bytes": 1, "sha256": "0" * 64}},
        "provenance": {
            "frozen_input_hashes": {"evaluation_sha256": listed[SOURCES[0]]["sha256"]},
            "collections": {
                name: {"evaluated_split": splits[name], "images": len(data["cases"]), "predictions_sha256": "f" * 64}
                for name, data in collections.items()
            },
        },
    }
    return files | {"manifest.json": json.dumps(manifest).encode()}


def write_package(folder, files):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder


def leaves(value, path=()):
    """Every plain value within a JSON value, by its path."""
    if not isinstance(value, (dict, list)):
        return {path: value}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {inner: leaf for key, member in members for inner, leaf in leaves(member, (*path, key)).items()}
