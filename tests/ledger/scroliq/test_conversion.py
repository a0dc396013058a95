import json
from pathlib import Path

import pytest

from support.regions import WEIGHTS, as_json, dataset_manifest, sha256, write_files, write_model

FILES = ("--model", "model.json", "--dataset", "dataset.json")
SPLIT = {"id": "r1", "held_out": True, "training_overlap": "none", "known_ground_truth": True}
INK = {
    "tool": "scroliq-ink-validate",
    "split": SPLIT,
    "model": {"checkpoint_sha256": sha256(WEIGHTS)},
    "prize_evidence_ready": True,
    "evaluated_arrays_sha256": "a" * 64,
    "evaluation": {"roc_auc": 0.86, "precision": None, "both_classes_present": True, "confusion": {"tp": 1}},
    "inputs": {name: {"sha256": sha256(name.encode())} for name in ("prediction", "labels", "validation_mask")},
}
GEOMETRY = {
    "tool": "scroliq-geometry-validate",
    "status": "incomplete",
    "checkpoint_sha256": sha256(WEIGHTS),
    "within_tolerance_rate": 0.5,
    "predicted_only_median_error_voxels": 1.5,
    "predicted_only_max_error_voxels": 4.0,
}


@pytest.fixture
def convert(cli):
    def run(task, metric, report, *, regions=("r1",), given="r1=r1.json", expect=0, **card):
        write_model(".", **card)
        write_files(".", {"dataset.json": as_json(dataset_manifest(task, metric, regions)), "r1.json": as_json(report)})
        cli("scroliq", task, *FILES, "--root", ".", "--region", given, "--out", "out.json", expect=expect)
        return json.loads(Path("out.json").read_text())["regions"][0] if expect < 2 else Path("out.json").exists()

    return run


def test_ink_reports_become_results_that_rank(convert, cli):
    region = convert("ink", "roc_auc", INK)
    assert region["metrics"] == {"roc_auc": 0.86}
    assert region["evidence_sha256"]["report"] == sha256(as_json(INK))
    assert region["evidence_sha256"]["validation_mask"] == sha256(b"validation_mask")
    assert "roc_auc=0.86 95% CI [0.86, 0.86] n=1" in cli("scroliq", "eval", *FILES, "--results", "out.json").out


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"tool": "other"}, "tool"),
        ({"split": SPLIT | {"id": "r2"}}, "split.id"),
        ({"split": SPLIT | {"held_out": 1}}, "split.held_out"),
        ({"split": SPLIT | {"training_overlap": "unknown"}}, "split.training_overlap"),
        ({"split": SPLIT | {"known_ground_truth": False}}, "split.known_ground_truth"),
        ({"model": {"checkpoint_sha256": "0" * 64}}, "verified checkpoint"),
        ({"prize_evidence_ready": False, "readiness_reasons": ["no control"]}, "(no control)"),
        ({"evaluated_arrays_sha256": "A" * 64}, "evaluated_arrays_sha256"),
        ({"evaluation": {"roc_auc": None}}, "no number for roc_auc"),
    ],
)
def test_each_condition_fails_an_ink_region(convert, changes, words):
    region = convert("ink", "roc_auc", INK | changes, expect=1)
    assert region["status"] == "failed"
    assert words in region["reason"]
    assert ";" not in region["reason"]


def test_an_unverified_checkpoint_fails_every_region(convert):
    assert "could not be verified" in convert("ink", "roc_auc", INK, checkpoint_sha256="0" * 64, expect=1)["reason"]


def test_an_absent_report_is_a_failure(convert):
    assert convert("ink", "roc_auc", INK, given="r1=absent.json", expect=1)["reason"] == "the report cannot be read"


def test_a_region_with_no_report_does_not_rank(convert):
    assert convert("ink", "roc_auc", INK, regions=("r1", "r2"), expect=1)["status"] == "ok"


@pytest.mark.parametrize("given", ["r9=r1.json", "r1.json"])
def test_an_unknown_region_writes_nothing(convert, given):
    assert not convert("ink", "roc_auc", INK, given=given, expect=2)


def test_an_incomplete_geometry_report_keeps_its_rate(convert, cli):
    assert convert("geometry", "within_tolerance_rate", GEOMETRY)["metrics"]["within_tolerance_rate"] == 0.5
    cli("scroliq", "eval", *FILES, "--results", "out.json")


@pytest.mark.parametrize(
    ("metric", "changes"),
    [
        ("predicted_only_max_error_voxels", {}),
        ("within_tolerance_rate", {"status": "error"}),
        ("within_tolerance_rate", {"tool": "scroliq-ink-validate"}),
        ("within_tolerance_rate", {"checkpoint_sha256": "0" * 64}),
    ],
)
def test_each_condition_fails_a_geometry_region(convert, metric, changes):
    assert convert("geometry", metric, GEOMETRY | changes, expect=1)["status"] == "failed"
