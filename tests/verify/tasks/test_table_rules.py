"""The positive class, raw scores, missing answers and unscored rows, and the rules that cannot go together."""

from datetime import UTC, datetime

import numpy as np
import pytest
from sklearn import metrics

from evalledger.schemas.errors import BadInput, Malformed
from evalledger.verify.lifecycle.manifest import incoherences
from evalledger.verify.tasks.registry import task_of
from support.metric_oracles import close
from support.scored_tables import benchmark, files, measure, measure_v1, noisy_classifier

pytestmark = pytest.mark.filterwarnings("error")
LABELS = [0, 1, 1, 0]
FORECAST = {"prospective": True, "closes_at": datetime(2030, 1, 1, tzinfo=UTC)}
TAGS = {"task": "multilabel", "targets": ["a", "b"]}


@pytest.mark.parametrize(
    ("classes", "positive"),
    [(["0", "1"], "1"), (["1", "-1"], "1"), (["Yes", "No"], "Yes"), (["cat", "dog"], None), (["0", "1", "2"], None)],
)
def test_an_evident_positive_class_is_written_into_the_rules(classes, positive):
    assert benchmark(4, classes=classes)[0].task.settings.get("positive_class") == positive


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        ({"metric": "f1", "classes": ["cat", "dog"]}, "--positive-class"),
        ({"metric": "average_precision", "classes": ["cat", "dog"]}, "--positive-class"),
        ({"classes": 3, "positive_class": "c3"}, "not one of the classes"),
        ({"metric": "top_3", "classes": 3}, "every answer would be right"),
        ({"metric": "top_0", "classes": 3}, "has no metric"),
        ({"metric": "ece", "classes": 3, "missing": "wrong"}, "no answer is simply wrong"),
        ({"missing": "wrong"}, "no answer is simply wrong"),
        ({"metric": "spearman", "weight_column": "w"}, "no agreed weighted form"),
        ({"targets": ["a", "a"]}, "repeated"),
        ({"task": "multilabel"}, "--targets"),
        ({"weight_column": "w", **FORECAST}, "pick the winner"),
        ({"average": "macro", **FORECAST}, "pick the winner"),
    ],
)
def test_rules_that_cannot_be_scored_fairly_are_refused(rules, complaint):
    with pytest.raises(BadInput, match=complaint):
        benchmark(4, **rules)


@pytest.mark.parametrize(
    ("truth", "rules", "complaint"),
    [
        (files(value=LABELS, weight=LABELS), {}, "no place"),
        (files(value=LABELS), {"weight_column": "w"}, "weight.npy is missing"),
        (files(value=LABELS, weight=[1, -1, 1, 1]), {"weight_column": "w"}, "negative"),
        (files(value=LABELS, weight=[1, np.nan, 1, 1]), {"weight_column": "w"}, "magnitude"),
        (files(value=LABELS), {"average": "macro"}, "subtasks.json is missing"),
        (files(value=LABELS, subtask=LABELS, subtasks=["a"]), {}, "not below 1"),
        (files(value=LABELS, unscored=LABELS), {}, "does not hold 0"),
        (files(value=LABELS, unscored=[1, 0, 0, 0], excluded=[1, 0, 0, 0]), {}, "does not hold 0"),
        (files(value=LABELS, unscored=[1, 0, 0, 0]), {"version": 1}, "no place"),
        (files(value=LABELS, subtask=LABELS, subtasks=["a", "b"]), {"version": 1}, "no place"),
        (files(value=LABELS), {"targets": ["a", "b"]}, "shape"),
        (files(value=[0, -1, 0, 0]), {"metric": "rmsle"}, "above -1, and the item 'i00000001' has -1"),
        (files(value=[[0, 0.5]] * 4), TAGS, "neither 0 nor 1"),
    ],
)
def test_a_crafted_truth_is_malformed(truth, rules, complaint):
    rules, items = benchmark(4, **rules)
    with pytest.raises(Malformed, match=complaint):
        task_of(rules).scorer(rules, items, truth)


@pytest.mark.parametrize(
    ("predictions", "rules", "complaint"),
    [
        (files(value=[[0, 1.01]] * 4), TAGS, "not a probability"),
        (files(value=[[0, np.nan]] * 4), TAGS, "not a probability"),
        (files(value=[0, -2, 0, 0]), {"metric": "rmsle"}, "above -1"),
        (files(scores=LABELS), {"metric": "log_loss", "classes": 2}, "need a probability"),
        (files(scores=LABELS), {"metric": "roc_auc", "classes": 3}, "need a probability"),
        (files(scores=LABELS), {"metric": "roc_auc", "classes": 2, "version": 1}, "need a probability"),
        (files(scores=[0, np.inf, 0, 0]), {"metric": "roc_auc", "classes": 2}, "magnitude"),
    ],
)
def test_crafted_predictions_are_malformed(predictions, rules, complaint):
    rules, items = benchmark(4, **rules)
    with pytest.raises(Malformed, match=complaint):
        task_of(rules).check_predictions(rules, items, predictions)


@pytest.mark.parametrize("positive", [0, 1])
def test_raw_scores_give_the_rank_metrics_of_the_positive_class(positive):
    source = np.random.default_rng(0)
    labels, scores, weights = source.integers(0, 2, 300), source.normal(size=300).round(1) * 50, source.random(300)
    truth = {"label": labels, "weight": weights}
    found = measure(truth, {"scores": scores}, "roc_auc", 2, positive_class=f"c{positive}")
    oracles = {"roc_auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
    assert found.metrics == close(
        {name: of(labels == positive, scores, sample_weight=weights) for name, of in oracles.items()}
    )
    assert found.ci95[0] < found.estimate < found.ci95[1]


def test_a_class_seen_only_in_public_rows_counts_only_in_format_1():
    truth, answers = {"label": [2, 0, 1], "private": [0, 1, 1]}, {"label": [2, 0, 1]}
    assert measure(truth, answers, "macro_f1", 3).estimate == 1
    assert measure_v1(truth, answers, "macro_f1", 3).estimate == close(2 / 3)


def test_format_1_has_none_of_the_later_metrics():
    assert "mse" not in measure_v1({"value": LABELS}, {"value": LABELS}).metrics
    assert "kappa" not in measure_v1({"label": LABELS}, {"label": LABELS}, classes=2).metrics
    assert "no metric mse" in dict(incoherences(benchmark(4, "mse", version=1)[0]))["primary_metric.name"]


def test_an_unscored_row_leaves_no_trace():
    found = measure({"value": [0, 1, 2, 5], "unscored": [1, 0, 0, 0]}, {"value": [0, 2, 2, 3], "missing": [1, 0, 0, 0]})
    assert found == measure({"value": [1, 2, 5]}, {"value": [2, 2, 3]})


def test_a_missing_answer_can_count_as_a_certain_wrong_one():
    labels, p = noisy_classifier(np.random.default_rng(5), 200, 2)
    missing = np.arange(200) % 9 == 0
    answers = {"probabilities": p * ~missing[:, None], "missing": missing}
    found = measure({"label": labels}, answers, "log_loss", 2, missing="wrong")
    p[missing] = np.eye(2)[1 - labels[missing]]
    wrong = measure({"label": labels}, {"probabilities": p}, "log_loss", 2)
    assert (found.failures, found.unanswered, found.ci95) == ([], 23, close(wrong.ci95))
    for name in ("accuracy", "f1", "precision", "recall", "quadratic_kappa", "log_loss", "brier", "roc_auc"):
        assert found.metrics[name] == close(wrong.metrics[name]), name


def test_a_missing_row_is_in_no_top_k_and_has_every_label_wrong():
    answers = {"probabilities": [[0.2, 0.3, 0.5], [0, 0, 0]], "missing": [0, 1]}
    assert measure({"label": [1, 2]}, answers, "top_2", 3, missing="wrong").estimate == 0.5
    truth, given = {"value": [[1, 0], [0, 1], [1, 0]]}, [[0.9, 0.2], [0.4, 0.7]]
    answers = {"value": [*given, [0, 0]], "missing": [0, 0, 1]}
    assert (
        measure(truth, answers, missing="wrong", **TAGS).metrics
        == measure(truth, {"value": [*given, [0, 1]]}, **TAGS).metrics
    )
    failed = measure(truth, answers, **TAGS)
    assert (failed.estimate, len(failed.failures)) == (0, 1)


def test_scores_that_differ_in_the_last_bit_or_in_the_sign_of_zero_keep_their_order():
    source = np.random.default_rng(1)
    labels, weights = source.integers(0, 2, 500), source.random(500)
    scores = source.choice([-3.0, -0.0, 0.0, 0.7], 500) * (1 + source.integers(0, 5, 500) * 2.0**-52)
    for given in (scores, np.where(scores < 0, 1, scores)):
        found = measure({"label": labels, "weight": weights}, {"scores": given}, "roc_auc", 2)
        assert found.estimate == close(metrics.roc_auc_score(labels, given, sample_weight=weights))
