"""The CellReview package check and the review queue on generated scores, against scikit-learn, SciPy and NumPy."""

import json
from collections import Counter
from functools import cache, reduce
from operator import getitem

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn import metrics

from evalledger.ledger.cellreview import check_package
from evalledger.verify.tasks.classification import review
from evalledger.verify.tasks.classification.settings import Review
from support import cellreview
from support.metric_oracles import close
from support.scored_tables import measure, noisy_classifier

N, SEED = 90, 20260912
IDS, CLASSES = [f"cell-{number:03}" for number in range(N)], ["a", "b", "c"]
LABELS, SCORES = noisy_classifier(np.random.default_rng(3), N, len(CLASSES))
PREDICTED = SCORES.argmax(axis=1)


def expected_classification():
    _, recall, f1, support = metrics.precision_recall_fscore_support(LABELS, PREDICTED, average=None)
    by_class = {"recall_per_class": recall, "f1_per_class": f1, "support_per_class": support}
    return {name: dict(zip(CLASSES, values.tolist(), strict=True)) for name, values in by_class.items()} | {
        "classes": CLASSES,
        "accuracy": metrics.accuracy_score(LABELS, PREDICTED),
        "macro_f1": metrics.f1_score(LABELS, PREDICTED, average="macro"),
        "confusion_matrix": metrics.confusion_matrix(LABELS, PREDICTED).tolist(),
        "confusion_axes": {"rows": "reference", "columns": "prediction"},
        "macro_f1_zero_division": 0,
    }


@cache
def expected_review():
    errors, source = PREDICTED != LABELS, np.random.default_rng(SEED)
    queue, total = errors[np.argsort(-entropy(SCORES, axis=1))], int(errors.sum())
    random_queues = np.array([errors[source.permutation(N)] for _ in range(1000)])

    def budget(fraction, size):
        found, chance = int(queue[:size].sum()), random_queues[:, :size].sum(axis=1)
        spread = {"mean": chance.mean(), "std": chance.std()}
        spread |= zip(("q025", "q50", "q975"), np.quantile(chance, [0.025, 0.5, 0.975]), strict=True)
        counts = {"min": int(chance.min()), "max": int(chance.max()), "frequency": dict(Counter(map(str, chance)))}
        return {
            "fraction": fraction,
            "n_reviewed": size,
            "actual_fraction": size / N,
            "uncertainty": {"errors_found": found, "error_recall": found / total, "error_precision": found / size},
            "random": {
                "errors_found": spread | counts,
                "error_recall": {name: value / total for name, value in spread.items()},
                "expected_errors_theoretical": size * total / N,
            },
            "extra_errors_vs_random_mean": found - chance.mean(),
            "lift_vs_random_mean": found / chance.mean(),
        }

    return {
        "n_images": N,
        "total_errors": total,
        "priority": "normalized_entropy",
        "tie_breaker": "image_id_ascending_lexical",
        "priority_uses_reference_labels": False,
        "budget_rounding": "ceil",
        "random_repeats": 1000,
        "random_seed": SEED,
        "random_generator": "numpy.default_rng/PCG64",
        "random_sampling": "uniform_permutation_without_replacement_with_nested_budgets",
        "budgets": [budget(0.05, 5), budget(0.1, 9), budget(0.2, 18), budget(0.4, 36)],
    }


@pytest.fixture
def data(monkeypatch):
    results = {"classification": expected_classification(), "review": expected_review()}
    monkeypatch.setattr(cellreview, "rows", lambda: (IDS, CLASSES, LABELS, SCORES))
    monkeypatch.setattr(cellreview, "published", lambda: results)
    return json.loads(json.dumps(cellreview.collection()))


def faulted(folder, files):
    (result,) = check_package(cellreview.write_package(folder, files))
    return {each.path for each in result.discrepancies}


def alter(document, paths):
    """Change the value at each path a little. Returns the paths as the check spells them."""
    for *parents, key in paths:
        parent = reduce(getitem, parents, document)
        value = parent[key]
        parent[key] = not value if type(value) is bool else value + {str: "x", int: 1, float: 1e-8}[type(value)]
    return {"".join(f"[{key}]" if type(key) is int else f".{key}" for key in path)[1:] for path in paths}


@pytest.mark.parametrize("kept_positions", [0, review._KEPT_POSITIONS])
def test_the_review_queue_agrees_with_a_plain_simulation(kept_positions, monkeypatch):
    monkeypatch.setattr(review, "_KEPT_POSITIONS", kept_positions)
    found = measure({"label": LABELS}, {"probabilities": SCORES}, None, CLASSES, review=Review()).review
    assert {key: found[key] for key in expected_review()} == close(json.loads(json.dumps(expected_review())))


def test_an_honest_package_passes(cli, tmp_path, data):
    cellreview.write_package(tmp_path, cellreview.package_files(final_test=data))
    out = cli("cellreview", "--package", tmp_path).out
    assert out.startswith(f"PASS final_test: {N} images, accuracy={(PREDICTED == LABELS).mean():.10f}")


def test_every_derived_value_is_named_when_altered(tmp_path, data):
    derived = [
        path
        for path in cellreview.leaves(data)
        if path[0] in ("version", "collection_id", "evaluated_split", "classification", "review")
        or (path[0] == "cases" and path[2] not in ("id", "reference", "scores"))
    ]
    expected = alter(data, derived)
    assert faulted(tmp_path, cellreview.package_files(final_test=data)) == expected


def test_every_value_of_the_manifest_is_named_when_altered(tmp_path, data):
    files = cellreview.package_files(final_test=data)
    manifest = json.loads(files["manifest.json"])
    expected = alter(manifest, [path for path in cellreview.leaves(manifest) if "images/absent.jpg" not in path])
    manifest["files"]["../up"] = {}
    assert faulted(tmp_path, files | {"manifest.json": json.dumps(manifest).encode()}) == {*expected, "files.../up"}


@pytest.mark.parametrize(
    ("edit", "field"),
    [
        (lambda cases: cases[9]["scores"].__setitem__(0, 0.0), "cases[9].scores"),
        (lambda cases: cases[9]["scores"].pop(), "cases[9].scores"),
        (lambda cases: cases[9].update(reference="other"), "cases[9].reference"),
        (lambda cases: cases[9].update(id=cases[0]["id"]), "cases[9].id"),
        (lambda cases: cases.insert(0, cases.pop(5)), "cases[1]"),
        (list.clear, "cases"),
    ],
)
def test_changed_cases_fail_under_a_matching_hash(tmp_path, data, edit, field):
    edit(data["cases"])
    assert field in faulted(tmp_path, cellreview.package_files(final_test=data))


def test_a_missing_file_fails(cli, tmp_path, data):
    cellreview.write_package(tmp_path, cellreview.package_files(final_test=data))
    (tmp_path / cellreview.SOURCES[1]).unlink()
    assert "the file is missing" in cli("cellreview", "--package", tmp_path, expect=1).out
