"""Published results, through the command line, from publication to a verified bundle."""

import csv
import json
import shutil

import numpy as np
import pytest

from evalledger.ledger import Ledger, TableOptions, verify
from support.shared import shared


def read_csv(path):
    with open(path, newline="") as stream:
        return list(csv.DictReader(stream))


def run_challenge(cli, data, task, *flags):
    cli("init")
    cli("publish", "--id", "b", "--task", task, "--items", data / "truth.csv", "--yes", *flags)
    cli("commit", "truth", "b", data / "truth.csv")
    for path in sorted((data / "submissions").glob("*.csv")):
        cli("commit", "predictions", "b", path, "--name", path.stem)
    cli("close", "b")
    cli("score", "b")
    cli("reveal", "b", "--yes")


def test_semeval_accuracies_and_ranks(cli, tmp_path, monkeypatch):
    data = shared("data/semeval2018-task12")
    run_challenge(cli, data, "classification")
    assert {row["name"]: row["rank"] for row in cli("leaderboard", "b", "--json").json["rows"]}["436419"] == 2
    cli("withdraw", "b", "436419", "--reason", "withdrawn by its authors")
    cli("export", "b", "--out", "b.zip")
    key = cli("key").out.strip()

    elsewhere = tmp_path.parent / f"{tmp_path.name}-reviewer"
    elsewhere.mkdir()
    shutil.move("b.zip", elsewhere)
    monkeypatch.chdir(elsewhere)
    monkeypatch.setenv("LEDGER_HOME", str(elsewhere / "home"))
    untrusted = cli("verify", "b.zip", "--json", expect=3).json
    assert (untrusted["status"], [each["code"] for each in untrusted["findings"]]) == ("incomplete", ["key-untrusted"])
    verdict = cli("verify", "b.zip", "--key", key, "--json").json
    rows = {row["name"]: row for row in verdict["rows"]}
    assert (verdict["status"], len(rows)) == ("pass", 23)
    for expected in read_csv(data / "expected.csv"):
        row = rows[expected["submission"]]
        assert (row["order"], row["recomputed"], row["n"]) == ("blind", "full", 444)
        assert row["estimate"] == pytest.approx(float(expected["recomputed_accuracy"]), abs=1e-12)
        if expected["withdrawn"] == "true":
            assert (row["rank"], row["band"], row["reasons"]) == (None, None, ["withdrawn"])
        else:
            assert f"{row['estimate']:.3f}" == expected["published_accuracy"]
            assert row["rank"] == int(expected["published_rank"])


def test_sampl6_in_one_leaderboard(cli):
    data = shared("data/sampl6-logp")
    run_challenge(cli, data, "regression", "--comparison", "paired")
    cli("export", "b", "--out", "b.zip")
    verdict = verify("b.zip", keep_reports=True)
    (audited,) = verdict.benchmarks
    assert (verdict.status, len(verdict.rows), audited.leaderboard.standings[0].bands_by) == ("pass", 91, "paired")
    assert verdict.rows[0].name == "hmz0n"
    entries = {row.name: row.entry for row in verdict.rows}
    for expected in read_csv(data / "expected.csv"):
        metrics = audited.reports[entries[expected["id"]], 1].metrics
        for ours, theirs in (("rmse", "rmse"), ("mae", "mae"), ("kendall_tau", "tau")):
            assert metrics[ours] == pytest.approx(float(expected[f"published_{theirs}"]), abs=1e-12)
    compared = cli("compare", "b", "hmz0n", verdict.rows[-1].name, "--json").json
    assert (compared["better"], compared["preregistered"]) == ("hmz0n", True)
    assert compared["ci95"][0] < compared["difference"] < compared["ci95"][1] < 0


def test_cellreview_in_one_step(cli):
    data = shared("data/cellreview")
    result = cli("evaluate", data / "truth.csv", data / "predictions.csv", "--out", "b.zip", "--json").json
    metrics = cli("report", result["benchmark"], "predictions", "--json").json["metrics"]
    assert f"{metrics['accuracy']:.10f} {metrics['macro_f1']:.10f}" == "0.8406561219 0.8335172779"
    assert cli("verify", "b.zip", "--key", result["key"], "--json").json["rows"][0]["order"] == "open"


def test_cellreview_queue_through_a_blind_cycle(cli):
    data = shared("data/cellreview")
    cli("init")
    cli("publish", "--id", "b", "--task", "classification", "--items", data / "truth.csv", "--review", "--yes")
    cli("commit", "truth", "b", data / "truth.csv")
    cli("commit", "predictions", "b", data / "predictions.csv", "--name", "m")
    cli("reveal", "b", "--yes")
    cli("score", "b")
    budgets = cli("report", "b", "m", "--json").json["review"]["budgets"]
    published = json.loads((data / "published.json").read_text())["review"]["budgets"]
    for ours, theirs in zip(budgets, published, strict=True):
        assert ours["random"]["errors_found"]["frequency"] == theirs["random"]["errors_found"]["frequency"]
        assert ours["uncertainty"] == pytest.approx(theirs["uncertainty"], abs=1e-12)
        assert ours["lift_vs_random_mean"] == pytest.approx(theirs["lift_vs_random_mean"], abs=1e-12)
    cli("export", "b", "--out", "b.zip")
    cli("verify", "b.zip")


def test_mnist_correction_keeps_both_standings(cli):
    data = shared("data/mnist-label-errors")
    with Ledger.init() as ledger:
        ledger.publish({"id": "mnist", "task": "classification"}, items=data / "mnist.truth.csv")
        ledger.commit_truth("mnist", data / "mnist.truth.csv")
        probabilities = np.load(data / "mnist_test_set_pyx.npy")
        ledger.commit_predictions("mnist", probabilities, name="cnn", table=TableOptions(by_position=True))
    half = data / "mnist_test_set_pyx.float16.npy"
    cli("commit", "predictions", "mnist", half, "--name", "half", "--by-position")
    cli("close", "mnist")
    cli("score", "mnist")
    cli("amend", "mnist", data / "mnist.truth.corrected.csv", "--reason", "label errors", "--yes")
    cli("reveal", "mnist", "--yes")
    first, second = cli("leaderboard", "mnist", "--json").json["standings"]
    scores = [(row["estimate"], row["n"]) for each in (first, second) for row in each["rows"] if row["name"] == "cnn"]
    assert scores == [(9913 / 10000, 10000), (9923 / 9995, 9995)]
    assert second["correction"] == "label errors"
    cli("export", "mnist", "--out", "b.zip")
    text = cli("verify", "b.zip").out
    assert "0.9913" in text
    assert "0.9928" in text
