"""The names that people give masks."""

import pytest

from evalledger.ledger.inputs.case_names import find_cases
from evalledger.ledger.inputs.folders import Tree

SUFFIXES = (".nii.gz", ".png")


def found(names, ids=None):
    return find_cases(Tree(dict.fromkeys(names, "")), SUFFIXES, ids, truth=ids is None)


LAYOUTS = [
    "{}.png",
    "{}.PNG",
    "{}_seg.nii.gz",
    "{}-pred-mask.png",
    "mask_{}.png",
    "labelsTs/{}.nii.gz",
    "run 3/out/{}.png",
    "{}/segmentation.nii.gz",
    "{}/output.png",
    "all/{0}/{0}_gt.png",
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("ids", [None, ["case_1", "case_10"]])
def test_each_layout_gives_the_same_cases(layout, ids):
    expected = {case: layout.format(case) for case in ("case_1", "case_10")}
    cases = found([*expected.values(), "dataset.json", "._case_1.png"], ids)
    assert (cases.files, cases.problems, cases.strays) == (expected, [], ["._case_1.png", "dataset.json"])


@pytest.mark.parametrize(
    ("mask", "image"),
    [
        ("c1_mask.png", "c1.png"),
        ("masks/c1.png", "images/c1.png"),
        ("c1/seg.png", "c1/scan.png"),
        ("c1-seg.png", "c1-t2.png"),
    ],
)
def test_an_image_beside_a_true_mask_is_left_out(mask, image):
    cases = found([mask, image])
    assert (cases.files, cases.strays) == ({"c1": mask}, [image])


def test_a_prediction_is_never_chosen_from_two_or_given_to_another_case():
    assert "as is c1.png" in str(found(["c1.png", "c1_gt.png"], ["c1"]).problems[0])
    assert "not named for one of the cases" in str(found(["c2.png"], ["c1"]).problems[0])
    assert found(["pred.png"], ["ref"]).files == {"ref": "pred.png"}
