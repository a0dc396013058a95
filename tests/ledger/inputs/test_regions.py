import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from evalledger.ledger.inputs.folders import unpacked, walk
from evalledger.ledger.inputs.regions import settle_region_predictions, settle_region_truth
from evalledger.schemas.errors import BadInput
from evalledger.verify.tasks.registry import task_named
from support.regions import as_json, benchmark, measure, model_card, npy, sheet, tiff, tifxyz, write_files
from support.table_rules import changed_rules

INK = benchmark("ink", ("r1", "r2"))
GEOMETRY = benchmark("geometry", ("r1", "r2"), tolerance_voxels=1)
IMAGE = tiff(np.eye(4, dtype=np.uint8) * 255)
FULL = tiff(np.ones((4, 4), np.uint8))


def truth(files, rules=INK):
    return settle_region_truth(walk(write_files("truth", files)), *rules)


def predictions(files, rules=INK):
    return settle_region_predictions(walk(write_files("predictions", files)), *rules)


def contents(settled):
    return {name: path.read_bytes() for name, path in settled.files.items()}


@pytest.mark.parametrize("wrapper", ["", "export/"])
@pytest.mark.parametrize(
    "names",
    [
        ("r1/labels.tif", "r1/mask.tif", "r2/labels.tif"),
        ("R1/InkLabels.TIFF", "R1/validation_mask.tif", "r2.tif"),
        ("r1_inklabels.tif", "r1_validation_mask.tif", "r2.labels.tiff"),
        ("r1/r1_inklabels.tif", "r1/r1_mask.tif", "r2/r2.tif"),
        ("labels/r1.tif", "masks/r1.tif", "labels/r2.tif"),
    ],
)
def test_usual_layouts_settle_alike(names, wrapper):
    files = {wrapper + name: data for name, data in zip(names, (IMAGE, FULL, IMAGE), strict=True)}
    settled = truth(files | {"README.md": b""})
    assert contents(settled) == {"r1/labels.tif": IMAGE, "r1/mask.tif": FULL, "r2/labels.tif": IMAGE}
    assert settled.notes == ["Left out what is no region's file: README.md."]


def test_an_id_wins_over_a_reading_of_its_parts():
    settled = truth({"a.tif": IMAGE, "a_mask.tif": IMAGE, "A.tif": IMAGE}, benchmark("ink", ("a", "a_mask", "A")))
    assert sorted(settled.files) == ["A/labels.tif", "a/labels.tif", "a_mask/labels.tif"]


def test_a_broken_truth_lists_every_problem():
    files = {"r1.tif": FULL, "r2.npy": b"junk", "r9.tif": IMAGE, "r1/mask.png": b"", "r4.tif": IMAGE, "r4.npy": b""}
    with pytest.raises(BadInput) as refusal:
        truth(files, benchmark("ink", ("r1", "r2", "r3", "r4")))
    for words in ("both ink", "r2.npy: ", "no region r9", "looks like a mask", "no truth for r3", "as is r4.npy"):
        assert words in str(refusal.value)


def test_a_broken_geometry_truth_names_the_json_path():
    with pytest.raises(BadInput, match=r"r1.json:\$.targets\[0\].xyz"):
        truth({"r1.json": as_json({"targets": [{"id": "a", "xyz": [1, 2]}]})}, GEOMETRY)


def test_missing_and_unreadable_predictions_are_told_and_then_fail():
    settled = predictions({"r1.tif": b"junk"})
    assert "no prediction for r2" in settled.notes[0]
    assert "Region r1 will fail" in settled.notes[1]
    found = measure(INK, contents(truth({"r1.tif": IMAGE, "r2.tif": IMAGE})), contents(settled))
    assert [failure.kind for failure in found.failures] == ["failed", "missing"]


def test_integers_that_were_meant_as_probabilities_are_told_under_version_1():
    files, rules = {"r1.npy": npy(np.eye(4, dtype=np.uint8)), "r2.tif": IMAGE}, changed_rules(INK[0], scorer_version=1)
    assert "1 counts as 1/255" in predictions(files, (rules, INK[1])).notes[0]


@pytest.mark.parametrize(
    ("files", "rules", "words"),
    [
        ({"r1.tif": IMAGE, "r3.tif": IMAGE}, INK, "no region r3"),
        ({"out/r1.tif": IMAGE, "out/r3.tif": IMAGE}, INK, "no region r3"),
        ({"a/r1.tif": IMAGE, "b/r1.tif": IMAGE}, INK, "no file is the prediction"),
        ({"r1.png": b""}, INK, "no file is the prediction"),
        ({"r1.json": b"", "r3.json": as_json({"predictions": []})}, GEOMETRY, "no region r3"),
        (tifxyz("r3", sheet()), benchmark("segmentation", tolerance_voxels=1), "no region r3"),
    ],
)
def test_predictions_for_no_known_region_are_refused(files, rules, words):
    with pytest.raises(BadInput, match=words):
        predictions(files, rules)


def test_a_zipped_surface_settles_without_its_folder():
    files = tifxyz("r1", sheet())
    write_files("given", {name.replace("r1/", "r1.tifxyz/"): data for name, data in files.items()})
    rules = benchmark("segmentation", tolerance_voxels=1)
    assert contents(settle_region_truth(walk(Path("given")), *rules)) == files
    with unpacked(Path(shutil.make_archive("given", "zip", "given"))) as tree:
        assert contents(settle_region_predictions(tree, *rules)) == files


def test_predictions_can_be_committed_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tifffile", None)
    assert "evalledger[surfaces]" in predictions({"r1.tif": IMAGE, "r2.tif": IMAGE}).notes[0]


def test_the_geometry_template_is_a_submission():
    settled = predictions(task_named("geometry").template(*GEOMETRY) | {"model.json": as_json(model_card())}, GEOMETRY)
    assert sorted(settled.files) == ["r1/predictions.json", "r2/predictions.json"]
    assert settled.notes == ["Left out what is no region's file: README.txt, model.json."]
