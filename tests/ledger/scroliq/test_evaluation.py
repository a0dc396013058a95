import json
from pathlib import Path

import numpy as np
import pytest

from support.regions import as_json, dataset_manifest, model_card, region_results, sha256, write_files, write_model

FILES = ("--model", "model.json", "--dataset", "dataset.json")


@pytest.fixture
def run(cli):
    def evaluate(*flags, card=None, dataset=None, results=None, expect=0):
        write_model(".", **card or {})
        documents = {"dataset.json": dataset or dataset_manifest(), "results.json": results or region_results()}
        write_files(".", {name: as_json(document) for name, document in documents.items()})
        return cli("scroliq", "eval", *FILES, *flags or ("--results", "results.json", "--json"), expect=expect)

    return evaluate


def test_the_report_follows_the_published_recipe(run):
    scores = {f"r{index}": score for index, score in enumerate(np.random.default_rng(1).random(37).tolist())}
    dataset = dataset_manifest(regions=list(scores)[::-1])
    report = run(dataset=dataset, results=region_results(scores)).json
    values = np.array(list(scores.values())[::-1])
    means = values[np.random.default_rng(7).integers(0, 37, size=(10_000, 37))].mean(axis=1)
    evaluation = report["evaluation"]
    assert report["rank_eligible"]
    assert (report["preflight"]["status"], evaluation["status"], evaluation["n"]) == ("ready", "measured", 37)
    assert evaluation["point_estimate"] == pytest.approx(values.mean(), abs=1e-15)
    assert evaluation["ci95"] == pytest.approx(np.quantile(means, [0.025, 0.975]), abs=1e-15)
    assert (evaluation["bootstrap"]["samples"], evaluation["bootstrap"]["seed"]) == (10_000, 7)
    for key, document in (("model_card_sha256", model_card()), ("dataset_manifest_sha256", dataset)):
        assert report["provenance"][key] == sha256(json.dumps(document, sort_keys=True, separators=(",", ":")).encode())
    assert all(len(value) == 64 for value in report["provenance"].values())


@pytest.mark.parametrize(
    ("check", "card"),
    [
        ("held_out_excluded", {"held_out_excluded": False}),
        ("training_overlap", {"training_data": ["scroll/train", "scroll/test"]}),
        ("task_supported", {"tasks": ["geometry"]}),
        ("task_supported", {"tasks": None}),
        ("inference_script", {"inference_script": "absent.py"}),
        ("inference_configuration", {"inference_config": None}),
        ("checkpoint_hash", {"checkpoint_sha256": "0" * 64}),
        ("checkpoint_hash", {"checkpoint_path": None}),
        ("fixed_random_seed", {"stochastic": True}),
        ("development_truth", {"development_truth": ["r1"]}),
    ],
)
def test_each_preflight_check_bars_ranking(run, check, card):
    report = run(card=card, expect=1).json
    assert not report["rank_eligible"]
    assert [row["name"] for row in report["preflight"]["checks"] if not row["ok"]] == [check]
    assert f"BLOCKED {check}" in run("--check-only", card=card, expect=1).out


@pytest.mark.parametrize("key", ["checkpoint_sha256", "inference_script_sha256", "inference_config_sha256"])
def test_a_stale_hash_bars_ranking(run, key):
    results = region_results()
    results["provenance"][key] = "0" * 64
    report = run(results=results, expect=1).json
    assert (report["rank_eligible"], report["evaluation"]["stale_hashes"]) == (False, [key])


def test_a_whole_float_is_not_an_integer(run):
    assert run(card={"inference_config": {"overlap": 1}}, expect=1).json["reasons"] == ["stale-provenance"]


def test_results_without_provenance_do_not_rank(run):
    results = region_results()
    del results["provenance"]
    assert run(results=results, expect=1).json["reasons"] == ["stale-provenance"]


def test_a_failed_region_stays_in_n_and_its_metrics_are_not_scored(run):
    results = region_results()
    results["regions"][1] |= {"status": "failed", "reason": "out of memory"}
    report = run(results=results, expect=1).json
    evaluation = report["evaluation"]
    assert (report["rank_eligible"], evaluation["status"], evaluation["n"]) == (False, "incomplete", 3)
    assert evaluation["point_estimate"] == pytest.approx(0.55)
    assert evaluation["failures"] == [{"id": "r2", "kind": "failed", "reason": "out of memory"}]


def test_a_missing_region_stays_in_n(run):
    report = run(results=region_results({"r1": 0.9, "r3": 0.6}), expect=1).json
    assert not report["rank_eligible"]
    rows = [(row["kind"], row["score_used"]) for row in report["evaluation"]["regions"]]
    assert rows == [("ok", 0.9), ("missing", 0.0), ("ok", 0.6)]


OK = {"id": "r1", "status": "ok", "metrics": {"roc_auc": 1}}


@pytest.mark.parametrize(
    ("changes", "paths"),
    [
        ({"model": "other", "dataset": "other", "task": "geometry"}, ["$.model", "$.dataset", "$.task"]),
        ({"regions": [OK, OK, OK | {"id": "r9"}]}, ["$.regions[1].id", "$.regions[2].id"]),
        ({"regions": [OK | {"metrics": {"f1": 1}}]}, ["$.regions[0].metrics"]),
        ({"regions": [OK | {"metrics": {"roc_auc": True}}]}, ["$.regions[0].metrics.roc_auc"]),
        ({"regions": [OK | {"metrics": {"roc_auc": float("nan")}}]}, [None]),
        ({"regions": [OK | {"status": "failed"}]}, ["$.regions[0].reason"]),
        ({"surplus": 1}, ["$.surplus"]),
    ],
)
def test_a_broken_contract_names_each_path(run, changes, paths):
    problems = run(results=region_results(**changes), expect=2).json["error"]["problems"]
    assert [problem["path"] for problem in problems] == paths


def test_faults_of_card_and_manifest_come_at_once(run):
    dataset = dataset_manifest(regions=("r1", "r1"), primary_metric={"name": "roc_auc", "higher_is_better": True})
    problems = run(card={"inference_script": "../x.py"}, dataset=dataset, expect=2).json["error"]["problems"]
    paths = ["$.inference_script", "$.primary_metric.failure_value", "$.regions[1].id"]
    assert [problem["path"] for problem in problems] == paths


def test_check_only_writes_its_report_once(run):
    run("--check-only", "--out", "out/report.json")
    report = json.loads(Path("out/report.json").read_text())
    assert (report["evaluation"]["status"], report["preflight"]["rank_eligible"]) == ("not_run", True)
    assert "never overwritten" in run("--check-only", "--out", "out/report.json", expect=2).err


@pytest.mark.parametrize(
    "flags",
    [("--json",), ("--check-only", "--results", "results.json"), ("--check-only", "--bootstrap-samples", 99)],
)
def test_bad_usage(run, flags):
    assert "error" in run(*flags, expect=2).err


def test_a_reason_cannot_become_a_workflow_command(run):
    results = region_results(regions=[{"id": "r1", "status": "failed", "reason": "a%0A\r\n::stop-commands::x"}])
    lines = run("--results", "results.json", "--format", "github", results=results, expect=1).out.splitlines()
    assert all(line.startswith(("::error title=", "::notice title=")) for line in lines)
    assert any("a%250A" in line for line in lines)
