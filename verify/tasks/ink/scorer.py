"""The scorer of task `ink`: how one region is read and measured."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.ink.pixels import Bits, InkTruth, pack_binary, tally
from evalledger.verify.tasks.ink.settings import METRICS, Settings
from evalledger.verify.tasks.interface import settings_of
from evalledger.verify.tasks.regions.adapter import Adapter, Part, Region, RegionFailure
from evalledger.verify.tasks.regions.aggregate import Metrics
from evalledger.verify.tasks.regions.images import open_plane

LABELS, MASK, PREDICTION = (Part(name, (".tif", ".npy")) for name in ("labels", "mask", "prediction"))


def _read_truth(region: Region, rules: Rules) -> InkTruth:
    shape, ink = _read_binary(region, LABELS)
    inside = np.full_like(ink, 0xFF)
    inside[-1] = 0xFF << (-shape[0] * shape[1] % 8) & 0xFF  # the last byte's spare bits are no pixels
    if region.has(MASK):
        _, inside = _read_binary(region, MASK, shape)
    truth = InkTruth(shape, ink & inside, ~ink & inside)
    if not (truth.ink.any() and truth.background.any()):
        raise RegionFailure("both ink and background must occur inside the mask")
    return truth


def _read_binary(region: Region, part: Part, shape: tuple[int, int] | None = None) -> tuple[tuple[int, int], Bits]:
    name, data = region.read(part)
    image = open_plane(name, data)
    if shape not in (None, image.shape):
        raise RegionFailure(f"{name} does not have the shape of the labels")
    bits = pack_binary(image.decode())
    if bits is None:
        raise RegionFailure(f"{name} holds a value other than 0, 1 and 255")
    return image.shape, bits


def _read_scores(region: Region, shape: tuple[int, int] | None, rules: Rules) -> NDArray[Any]:
    name, data = region.read(PREDICTION)
    image = open_plane(name, data)
    if shape not in (None, image.shape):
        raise RegionFailure(f"{name} does not have the shape of the labels")
    if image.dtype.kind not in "bf" and image.dtype not in (np.uint8, np.uint16):
        raise RegionFailure(f"{name} is not of type uint8, uint16, float or bool")
    scores = image.decode()
    if scores.dtype.kind == "f" and not (scores.min() >= 0 and scores.max() <= 1):
        raise RegionFailure(f"{name} holds a value that is not a number from 0 to 1")
    is_mask = rules.rules_version > 1 and scores.dtype.kind == "u" and scores.max() == 1
    return scores.astype(bool) if is_mask else scores


def _inspect(region: Region, rules: Rules) -> str | None:
    scores = _read_scores(region, None, rules)
    if scores.dtype.kind == "u" and scores.max() == 1:
        top = np.iinfo(scores.dtype).max
        return f"it is {scores.dtype} with only 0 and 1, and 1 counts as 1/{top}. For certain ink, write {top}"
    return None


def _measure(truth: InkTruth, prediction: Region, rules: Rules) -> Metrics:
    counts = tally(truth, _read_scores(prediction, truth.shape, rules), settings_of(rules, Settings).threshold)
    ink, background, hits, false_alarms = counts.ink, counts.background, counts.true_positives, counts.false_positives
    recall, specificity = hits / ink, (background - false_alarms) / background
    return {
        "roc_auc": counts.half_wins / (2 * ink * background),
        "balanced_accuracy": (recall + specificity) / 2,
        "false_positive_rate": false_alarms / background,
        "f1": 2 * hits / (ink + hits + false_alarms),
        "iou": hits / (ink + false_alarms),
        "precision": hits / (hits + false_alarms) if hits + false_alarms else None,
        "recall": recall,
        "specificity": specificity,
        "brier": counts.squared_error / (ink + background),
        "ink_pixels": ink,
        "background_pixels": background,
    }


ADAPTER = Adapter(METRICS, (LABELS, MASK), (PREDICTION,), _read_truth, _inspect, _measure)
