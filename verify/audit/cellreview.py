"""Checks a CellReview package: its hashes, and every published number against the saved scores.

None of the package's code is run.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from evalledger.commitments.canonical import as_record, parse_json
from evalledger.commitments.digests import sha256_hex
from evalledger.schemas.errors import Malformed
from evalledger.schemas.manifest import MAX_CLASSES
from evalledger.verify.common.json_diff import ABSENT, differences
from evalledger.verify.results.preflight import stays_inside
from evalledger.verify.stats.numeric import Integers
from evalledger.verify.tasks.classification.confusion import Confusion
from evalledger.verify.tasks.classification.probabilities import USED_AS_GIVEN, Probabilities
from evalledger.verify.tasks.classification.review import Reviewer, first_misplaced, review_queue, uncertainties
from evalledger.verify.tasks.classification.settings import Review

SPLITS = {"final_test": "test", "validation": "validation"}

_MANIFEST = "manifest.json"
_EVALUATION = "science/evaluation.py"
_SOURCES = (_EVALUATION, "science/verify_results.py", "science/requirements.txt", "science/README.md")
_DESCRIPTIVE = ("status", "quantiles_interpretation")

Read = Callable[[str], bytes]
"""A file of the package, by its relative path. Raises `Malformed`, saying why, if it cannot be had."""


class Discrepancy(NamedTuple):
    file: str
    path: str
    """Of the field within the file, or empty."""
    message: str


@dataclass(kw_only=True)
class Recomputed:
    """One collection. It passes if there are no discrepancies. The results are None if its cases are unusable."""

    collection: str
    discrepancies: list[Discrepancy] = field(default_factory=list)
    classification: dict[str, Any] | None = None
    review: dict[str, Any] | None = None


class _Class(msgspec.Struct):
    id: str


class _Case(msgspec.Struct):
    id: Annotated[str, Meta(min_length=1)]
    reference: str
    scores: list[Annotated[float, Meta(ge=0, le=1 + USED_AS_GIVEN)]]


class _Inputs(msgspec.Struct):
    """The saved scores of a collection, from which its results are recomputed."""

    fingerprint: Annotated[str, Meta(min_length=1)]
    classes: list[_Class]
    cases: Annotated[list[_Case], Meta(min_length=1)]


def check_collection(read: Read, collection: str) -> Recomputed:
    """Check the hashes and recompute the results of one collection, a key of `SPLITS`."""
    result, file = Recomputed(collection=collection), _MANIFEST
    try:
        manifest = parse_json(read(file))
        result.discrepancies += _check_sources(read, manifest)
        file = f"data/{collection}.json"
        data = read(file)
        result.discrepancies += _check_digest(manifest, file, data)
        saved = parse_json(data)
        inputs = as_record(saved, _Inputs)
    except Malformed as error:
        message, _, path = str(error).partition(" - at ")
        result.discrepancies.append(Discrepancy(file, path.strip("`").removeprefix("$."), message))
        return result

    split, count = SPLITS[collection], len(inputs.cases)
    provenance = {"evaluated_split": split, "images": count, "predictions_sha256": inputs.fingerprint}
    for path, message in _differences(manifest, {"provenance": {"collections": {collection: provenance}}}):
        if path.endswith("predictions_sha256"):
            message += f", the fingerprint of {file}"
        result.discrepancies.append(Discrepancy(_MANIFEST, path, message))
    header = {"version": 2, "collection_id": collection, "evaluated_split": split, "counts": {split: count}}
    faults = [*_differences(saved, header), *(unusable := list(_unusable(inputs)))]
    if not unusable:
        faults += _recompute(saved, inputs, result)
    result.discrepancies += (Discrepancy(file, *fault) for fault in faults)
    return result


def _check_sources(read: Read, manifest: Any) -> Iterator[Discrepancy]:
    expected: dict[str, Any] = {"schema_version": 1}
    for file in _SOURCES:
        try:
            data = read(file)
        except Malformed as error:
            yield Discrepancy(file, "", str(error))
            continue
        yield from _check_digest(manifest, file, data)
        if file == _EVALUATION:
            expected["provenance"] = {"frozen_input_hashes": {"evaluation_sha256": sha256_hex(data)}}
    yield from (Discrepancy(_MANIFEST, *fault) for fault in _differences(manifest, expected))
    if isinstance(manifest, dict) and isinstance(manifest.get("files"), dict):
        for file in manifest["files"]:
            if not stays_inside(file):
                yield Discrepancy(_MANIFEST, f"files.{file}", "this path leaves the package")


def _check_digest(manifest: Any, file: str, data: bytes) -> Iterator[Discrepancy]:
    expected = {"files": {file: {"bytes": len(data), "sha256": sha256_hex(data)}}}
    return (Discrepancy(_MANIFEST, *fault) for fault in _differences(manifest, expected))


def _unusable(inputs: _Inputs) -> Iterator[tuple[str, str]]:
    classes = {each.id for each in inputs.classes}
    if len(classes) != len(inputs.classes) or not 2 <= len(classes) <= MAX_CLASSES:
        yield "classes", f"there must be from 2 to {MAX_CLASSES} classes, with distinct ids"
    seen: set[str] = set()
    for index, case in enumerate(inputs.cases):
        if case.id in seen:
            yield f"cases[{index}].id", f"{_shown(case.id)} is repeated"
        seen.add(case.id)
        if case.reference not in classes:
            yield f"cases[{index}].reference", f"{_shown(case.reference)} is not an id in classes"
        if len(case.scores) != len(inputs.classes):
            yield f"cases[{index}].scores", f"{len(case.scores)} scores for {len(inputs.classes)} classes"


def _recompute(saved: Any, inputs: _Inputs, result: Recomputed) -> Iterator[tuple[str, str]]:
    classes = [each.id for each in inputs.classes]
    codes = {name: code for code, name in enumerate(classes)}
    by_id = sorted(range(len(inputs.cases)), key=lambda index: inputs.cases[index].id)
    queue: Integers = np.argsort(by_id)
    scores = np.array([inputs.cases[index].scores for index in by_id])
    truth = np.array([codes[inputs.cases[index].reference] for index in by_id], dtype=np.int32)
    probabilities = Probabilities(scores, np.ones(len(scores)))
    predicted, uncertainty = probabilities.most_likely(), uncertainties(probabilities)

    for index, row in enumerate(queue.tolist()):
        case = {
            "rank": index + 1,
            "prediction": classes[predicted[row]],
            "score": max(inputs.cases[index].scores),
            "uncertainty": float(uncertainty[row]),
            "error": bool(predicted[row] != truth[row]),
        }
        if abs((total := math.fsum(inputs.cases[index].scores)) - 1) > USED_AS_GIVEN:
            yield f"cases[{index}].scores", f"they add up to {total!r}"
        yield from _differences(saved["cases"][index], case, f"cases[{index}]")
    if (place := first_misplaced(queue, uncertainty, probabilities)) is not None:
        yield f"cases[{place}]", "out of queue order, which is by falling uncertainty and then by id"
        queue = review_queue(uncertainty)

    matrix = Confusion(truth, predicted, len(classes))
    result.classification = {
        "classes": classes,
        "accuracy": matrix.estimate("accuracy"),
        "macro_f1": matrix.estimate("macro_f1"),
        **{name: value for name, value in matrix.by_class(classes).items() if name != "precision_per_class"},
        "confusion_axes": {"rows": "reference", "columns": "prediction"},
        "macro_f1_zero_division": 0,
    }
    result.review = _checkable(Reviewer(Review(), len(truth)).summary(queue, truth != predicted))
    yield from _differences(saved.get("classification", ABSENT), result.classification, "classification", closed=True)
    yield from _differences(_checkable(saved.get("review", ABSENT)), result.review, "review", closed=True)


def _checkable(review: Any) -> Any:
    return {key: value for key, value in review.items() if key not in _DESCRIPTIVE} if type(review) is dict else review


def _differences(saved: Any, expected: Any, path: str = "", *, closed: bool = False) -> Iterator[tuple[str, str]]:
    """Each difference as a path and a message. If `closed`, a saved key that is not expected is one too."""
    for each in differences(expected, saved, path, extra_keys=not closed):
        if each.is_of_length:
            yield each.path, f"has {len(each.found)} entries, expected {len(each.expected)}"
            shared = min(len(each.found), len(each.expected))
            yield from _differences(each.found[:shared], each.expected[:shared], each.path, closed=closed)
        else:
            yield each.path.removeprefix("."), f"found {_shown(each.found)}, expected {_shown(each.expected)}"


def _shown(value: Any) -> str:
    text = "nothing" if value is ABSENT else msgspec.json.encode(value).decode()
    return text if len(text) <= 80 else text[:79] + "…"
