import copy
import random

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from evalledger.verify.tasks.scorer.program import ScorerError, dependencies
from support.shipped import file_scores, scores, shipped, source


def scene(rng):
    ids = rng.sample(range(1, 200), 12)
    objects, detections = [], []
    for number in range(1, 40):
        box = [rng.randrange(100), rng.randrange(100), rng.randrange(5, 150), rng.randrange(5, 150)]
        place = {"image_id": rng.choice(ids[1:]), "category_id": rng.randint(1, 2)}
        objects.append(place | {"id": number, "bbox": box, "area": box[2] * box[3], "iscrowd": int(number % 9 == 0)})
        place |= rng.choice([{}, {}, {"image_id": rng.choice(ids)}, {"category_id": 3}])
        detections.append(place | {"bbox": [n + rng.randrange(6) for n in box], "score": rng.choice([0.2, 0.5, 0.9])})
    images = [{"id": each, "width": 300, "height": 300} for each in ids]
    return {
        "info": {},
        "images": images,
        "categories": [{"id": n} for n in (1, 2, 3)],
        "annotations": objects,
    }, detections


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_pycocotools_on_the_whole_files(seed):
    truth, detections = scene(random.Random(seed))
    wanted = COCO()
    wanted.dataset = copy.deepcopy(truth)
    wanted.createIndex()
    evaluation = COCOeval(wanted, wanted.loadRes(copy.deepcopy(detections)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert list(file_scores(shipped("coco"), truth, detections).values()) == pytest.approx(evaluation.stats.tolist())


def test_no_detection_scores_nothing():
    assert file_scores(shipped("coco"), scene(random.Random(0))[0], [])["ap"] == 0


def test_a_bad_box_is_refused():
    with pytest.raises(ScorerError, match="a bbox must be"):
        scores(shipped("coco"), [None], [[{"category_id": 1, "score": 1, "bbox": [0, 0, -5, 5]}]])


def test_it_declares_its_library():
    assert dependencies(source("coco")) == ("pycocotools>=2.0.11",)
