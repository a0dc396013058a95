# /// script
# dependencies = ["pycocotools>=2.0.11"]
# ///
"""COCO's average precision and recall of boxes or masks, computed by pycocotools.

The truth is a COCO annotation file, and a prediction a COCO results file. An image is an item.
"""

import contextlib
import io
import json
import math
from typing import Any

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SETTINGS: dict[str, Any] = {"iou_type": "bbox"}  # or segm
NAMES = "ap ap50 ap75 ap_small ap_medium ap_large ar1 ar10 ar100 ar_small ar_medium ar_large"
METRICS = dict.fromkeys(NAMES.split(), "higher")
SPARSE = True

if SETTINGS["iou_type"] not in ("bbox", "segm"):
    raise ValueError("iou_type must be bbox or segm")
SHAPE = "bbox" if SETTINGS["iou_type"] == "bbox" else "segmentation"


def read(data: bytes, role: str) -> dict[Any, Any]:
    content = json.loads(data)
    images: dict[Any, Any] = {}
    if role == "truth":
        if not (isinstance(content, dict) and "images" in content and "annotations" in content):
            raise ValueError("the truth must be a COCO annotation file, with `images` and `annotations`")
        for image in content["images"]:
            images[image["id"]] = {**kept(image, "id", "width", "height"), "objects": []}
        listed = {category["id"] for category in content["categories"]}
        for each in content["annotations"]:
            if each["image_id"] in images and each["category_id"] in listed:
                labelled = kept({"iscrowd": 0} | each, "category_id", "area", "iscrowd", SHAPE)
                images[each["image_id"]]["objects"].append(labelled)
        return images
    if not isinstance(content, list):
        raise ValueError("a prediction must be a COCO results file, which is a list of detections")
    for each in content:
        images.setdefault(kept(each, "image_id")["image_id"], []).append(kept(each, "category_id", "score", SHAPE))
    return images


def check(prediction: Any) -> str | None:
    for each in prediction or []:
        shape = each[SHAPE]
        if type(each["category_id"]) is not int or not is_number(each["score"]):
            return "a detection needs a whole number as its category_id, and a number as its score"
        if SHAPE == "bbox":
            if not (isinstance(shape, list) and len(shape) == 4 and all(map(is_number, shape)) and min(shape[2:]) >= 0):
                return "a bbox must be [x, y, width, height], with no negative size"
        elif not (isinstance(shape, dict) and isinstance(shape.get("counts"), str) and len(shape.get("size", [])) == 2):
            return "a segmentation must be a compressed run-length encoding, with `size` and `counts`"
    return None


def score(truths: list[Any], predictions: list[Any]) -> dict[str, float]:
    images, objects, detections = [], [], []
    # Equal scores are taken in the order of the images' ids. New ids let a resample hold an image twice.
    pairs = sorted(zip(truths, predictions, strict=True), key=lambda pair: pair[0]["id"])
    for number, (truth, prediction) in enumerate(pairs, 1):
        images.append({"id": number, **kept(truth, "width", "height")})
        objects += [each | {"image_id": number} for each in truth["objects"]]
        detections += [kept(each, "category_id", "score", SHAPE) | {"image_id": number} for each in prediction or []]
    with contextlib.redirect_stdout(io.StringIO()):
        wanted = COCO()
        wanted.dataset = {
            "info": {},
            "images": images,
            "categories": [{"id": category} for category in sorted({each["category_id"] for each in objects})],
            "annotations": [each | {"id": number} for number, each in enumerate(objects, 1)],
        }
        wanted.createIndex()
        evaluation = COCOeval(wanted, wanted.loadRes(detections) if detections else COCO(), SETTINGS["iou_type"])
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return dict(zip(METRICS, map(float, evaluation.stats), strict=True))


def kept(record: dict[str, Any], *keys: str) -> dict[str, Any]:
    if missing := [key for key in keys if key not in record]:
        raise ValueError(f"a record has no `{missing[0]}`; iou_type is {SETTINGS['iou_type']}")
    return {key: record[key] for key in keys}


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
