"""Small inputs in the shapes that people hand in, each with the right result."""

import json
import shutil

import pytest

from support.shared import shared

# For each case its scores, best first, or else the words of its refusal; and words that the output must have.
CASES = {
    "arff-predictions": ("ARFF", ""),
    "argument-order-sets-classes": ([1, 1], ""),
    "auc-from-raw-scores": ([0.9333333333333333], "raw scores of '1'"),
    "binary-average-precision": ([0.55, 0.5], ""),
    "binary-probability-in-target": ([0.9333333333333333], "probabilities of '1' from 'target'"),
    "blind-forgets-label-column": ([0.625], ""),
    "by-position-blind-order": ("cannot pair by position", ""),
    "confidence-dot-class": ([0.4003674356962309], ""),
    "evaluate-private-rows-unannounced": ([0.4], "5 of 8 rows count"),
    "extra-class-column-dropped": ("probabilities for 'z'", ""),
    "frozen-added-file-unnamed": (None, "not frozen: data/new.txt"),
    "headerless-id-label": ([0.625], "no header"),
    "macro-f1-class-only-in-public": ([1], ""),
    "macro-f1-interval-misses-estimate": ([1, 0.8933333333333332], ""),
    "minus-one-unscored-rows": ([1], "5 of 8 rows count"),
    "named-target-two-columns": ([0.625], "labels from 'Renewed'"),
    "no-binary-f1": ([0.5714285714285714], ""),
    "no-rmsle": ([0.24765902749656762], ""),
    "one-group-zero-width-interval": ([0.625], ""),
    "one-hot-truth": ([0.9429970103990595], ""),
    "one-label-per-line": ([0.625], ""),
    "one-row-with-spaces": ("truth.tsv:5: has spaces in place of the tab", ""),
    "pandas-default-header-labels": ([0.875], "labels from '0'"),
    "predicted-class-not-in-truth": ("--classes", ""),
    "tab-header-space-rows": ([0.625], ""),
    "two-column-key": ([1], ""),
    "usage-ignored": ([0.25], "4 of 8 rows count"),
    "usage-publictest-privatetest": ([1], "3 public ones"),
    "weight-column-ignored": ([0.21052631578947367], "weights from 'weight'"),
    "wide-forecast": ([1.5], ""),
    "xlsx-error-cell": ("#DIV/0!", ""),
    "zipped-submission": ([0.625], ""),
}


@pytest.mark.parametrize("name", CASES)
def test_a_case_gives_its_result(cli, name):
    folder = shared(f"cases/{name}")
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    case, (expected, words) = json.loads((folder / "case.json").read_text()), CASES[name]
    said = ""
    for command in [*case.get("setup", []), case["command"]]:
        outcome = cli(*command, expect=None if isinstance(expected, str) else 0)
        said += outcome.out + outcome.err
        if outcome.status:
            break
    assert words in said
    if isinstance(expected, str):
        assert (outcome.status, expected in outcome.err) == (2, True), said
    elif expected:
        if command[0] == "commit":
            cli("close", "b")
            cli("score", "b")
        benchmark = "b" if "setup" in case else cli("status", "--json").json["benchmarks"][0]["benchmark"]
        rows = cli("leaderboard", benchmark, "--json").json["standings"][-1]["rows"]
        assert [row["estimate"] for row in rows] == pytest.approx(expected, abs=1e-12)
        for row in rows:
            assert not row["ci95"] or row["ci95"][0] <= row["estimate"] <= row["ci95"][1]
            assert not (name == "one-group-zero-width-interval" and row["ci95"])
