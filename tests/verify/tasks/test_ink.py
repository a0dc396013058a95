import numpy as np
import pytest
from sklearn import metrics

from evalledger.schemas.errors import Malformed, Unsupported
from evalledger.verify.tasks.ink import pixels
from evalledger.verify.tasks.ink import scorer as ink
from evalledger.verify.tasks.ink.task import Ink
from evalledger.verify.tasks.interface import Candidate
from evalledger.verify.tasks.regions import adapter
from support.regions import benchmark, measure, npy, tiff
from support.table_rules import changed_rules

LABELS = np.array([[0, 0, 255], [0, 255, 255]], np.uint8)
TRUTH = {"r1/labels.npy": npy(LABELS)}


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("threshold", [0.5, 0.2, 0.7])
@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "f2", "f4", ">f8", "?"])
def test_metrics_agree_with_scikit_learn(dtype, threshold, masked, monkeypatch):
    monkeypatch.setattr(pixels, "CHUNK", 512)
    draw = np.random.default_rng(5)
    labels, inside = draw.random((37, 53)) < 0.3, draw.random((37, 53)) < (0.8 if masked else 2)
    top = np.iinfo(dtype).max if "u" in dtype else 1
    raw = (0.3 * labels + 0.7 * draw.random(labels.shape)).round(2)  # rounded, so that scores tie
    stored = raw > 0.5 if dtype == "?" else (raw * top).astype(dtype)
    truth = {"r1/labels.tif": tiff(labels.astype(np.uint8) * 255, compression="lzw")}
    truth |= {"r1/mask.tif": tiff(inside)} if masked else {}
    predictions = {"r1/prediction.npy": npy(np.asfortranarray(stored))}
    found = measure(benchmark("ink", threshold=threshold, bootstrap_samples=100), truth, predictions).metrics

    y, scores = labels[inside], stored[inside].astype(float) / top
    called = scores >= threshold
    specificity = metrics.recall_score(~y, ~called)
    expected = {
        "roc_auc": metrics.roc_auc_score(y, scores),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, called),
        "false_positive_rate": 1 - specificity,
        "f1": metrics.f1_score(y, called),
        "iou": metrics.jaccard_score(y, called),
        "precision": metrics.precision_score(y, called),
        "recall": metrics.recall_score(y, called),
        "specificity": specificity,
        "brier": metrics.brier_score_loss(y, scores),
    }
    assert found == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize(
    ("scores", "reason"),
    [
        (np.full((2, 3), 1.0001), "holds a value that is not a number from 0 to 1"),
        (np.where(LABELS, np.nan, 0.5), "holds a value that is not a number from 0 to 1"),
        (np.full((2, 3), -0.1), "holds a value that is not a number from 0 to 1"),
        (np.zeros((3, 2)), "does not have the shape of the labels"),
        (np.zeros((2, 3), np.int32), "is not of type uint8, uint16, float or bool"),
    ],
)
def test_an_unusable_prediction_fails(scores, reason):
    found = measure(benchmark("ink"), TRUTH, {"r1/prediction.npy": npy(scores)})
    assert (found.estimate, found.failures[0].reason) == (0.0, f"prediction.npy {reason}")


def test_an_undefined_metric_is_null_and_fails_only_as_the_primary():
    blank = {"r1/prediction.npy": npy(np.zeros((2, 3)))}
    found = measure(benchmark("ink"), TRUTH, blank)
    assert (found.metrics["precision"], found.failures) == (None, [])
    failures = measure(benchmark("ink", primary_metric={"name": "precision"}), TRUTH, blank).failures
    assert failures[0].reason == "precision is undefined on this region"


@pytest.mark.parametrize("kept_bytes", [0, 1 << 20])
def test_failed_and_missing_regions_stay_in_n(kept_bytes, monkeypatch):
    monkeypatch.setattr(adapter, "TRUTH_KEPT_BYTES", kept_bytes)
    truth = {f"{region}/labels.npy": npy(LABELS) for region in "cab"}
    found = measure(benchmark("ink", "cab"), truth, {"a/prediction.tif": tiff(LABELS), "b/prediction.tif": b"II*"})
    assert (found.n, found.estimate, found.metrics["f1"]) == (3, 1 / 3, None)
    assert [(row["id"], row["kind"]) for row in found.regions] == [("c", "missing"), ("a", "ok"), ("b", "failed")]


@pytest.mark.parametrize(
    "truth",
    [
        {},
        {"r1/labels.npy": npy(LABELS // 2)},
        {"r1/labels.npy": npy(np.ones((2, 3)))},
        TRUTH | {"r1/mask.npy": npy(LABELS)},
        TRUTH | {"r1/mask.npy": npy(np.ones((3, 2)))},
        TRUTH | {"r1/labels.tif": tiff(LABELS)},
        TRUTH | {"r1/notes.txt": b""},
        TRUTH | {"r2/labels.npy": npy(LABELS)},
    ],
)
def test_a_broken_truth_is_malformed(truth):
    with pytest.raises(Malformed):
        Ink().scorer(*benchmark("ink"), truth)


def test_attachments_and_foreign_files_are_malformed():
    with pytest.raises(Malformed, match="no attachments"):
        Ink().scorer(*benchmark("ink"), TRUTH).score(Candidate({}, attachments={"x": b""}))
    with pytest.raises(Malformed, match="not a file of"):
        Ink().check_predictions(*benchmark("ink"), TRUTH)


def test_too_little_memory_is_not_the_regions_failure(monkeypatch):
    def exhausted(*arguments):
        raise MemoryError

    monkeypatch.setattr(ink, "tally", exhausted)
    with pytest.raises(Unsupported, match="too little memory"):
        measure(benchmark("ink"), TRUTH, {"r1/prediction.npy": npy(LABELS)})


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_perfect_mask_of_0_and_1_is_perfect_and_one_region_has_no_interval(dtype):
    rules, items = benchmark("ink")
    predictions = {"r1/prediction.npy": npy((LABELS > 0).astype(dtype))}
    found = measure((rules, items), TRUTH, predictions)
    assert (found.metrics["f1"], found.metrics["brier"], found.ci95) == (1, 0, None)
    old = measure((changed_rules(rules, scorer_version=1), items), TRUTH, predictions)
    assert (old.metrics["f1"], old.ci95) == (0, (1, 1))
