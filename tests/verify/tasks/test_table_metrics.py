import csv

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from evalledger.verify.tasks.classification import scorer as classification
from evalledger.verify.tasks.interface import Candidate
from evalledger.verify.tasks.regression import scorer as regression
from support import metric_oracles as oracle
from support.metric_oracles import close
from support.scored_tables import files, measure, noisy_classifier, scorer
from support.shared import shared

pytestmark = pytest.mark.filterwarnings("error")
seeds = st.integers(0, 2**32)


@settings(max_examples=30)
@given(seeds, st.integers(1, 200), st.integers(2, 6), st.sampled_from([None, 1, 2]))
def test_classification_agrees_with_scikit_learn(seed, n, classes, decimals):
    labels, p = noisy_classifier(np.random.default_rng(seed), n, classes, decimals)
    found = measure({"label": labels}, {"probabilities": p}, classes=classes, probability_tolerance=0.5).metrics
    for name in found.keys() & classification.METRICS:
        assert found[name] == close(oracle.classification(name, labels, p)), name
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        labels, p.argmax(axis=1), labels=range(classes), average=None, zero_division=np.nan
    )
    for name, expected in {
        "precision": precision,
        "recall": recall,
        "f1": np.nan_to_num(f1),
        "support": support,
    }.items():
        assert list(found[f"{name}_per_class"].values()) == close([None if np.isnan(v) else v for v in expected])
    assert (
        found["confusion_matrix"] == metrics.confusion_matrix(labels, p.argmax(axis=1), labels=range(classes)).tolist()
    )
    assert msgspec.json.decode(msgspec.json.encode(found)) == found


@given(seeds, st.integers(1, 300), st.sampled_from([0, 1, 12]), st.sampled_from([0, 1, 12]))
def test_regression_agrees_with_scipy(seed, n, truth_decimals, decimals):
    source = np.random.default_rng(seed)
    y = source.normal(size=n).round(truth_decimals)
    p = (y + source.normal(size=n)).round(decimals)
    found = measure({"value": y}, {"value": p}).metrics
    assert found == close({name: oracle.regression(name, y, p) for name in regression.METRICS})


@pytest.mark.parametrize(("n", "classes"), [(300_000, 8), (3_000, 30)])
def test_tables_of_several_blocks_on_a_split(n, classes):
    source = np.random.default_rng(1)
    labels, p = noisy_classifier(source, n, classes, 3)
    private = source.random(n) < 0.9
    found = measure({"label": labels, "private": private}, {"probabilities": p}, classes=classes, bootstrap_samples=100)
    for name in found.metrics.keys() & classification.METRICS if n < 10_000 else ["mcc", "roc_auc"]:
        assert found.metrics[name] == close(oracle.classification(name, labels[private], p[private])), name


@pytest.mark.parametrize("decimals", [2, 12])
def test_rank_correlations_of_a_long_table(decimals):
    y, noise = np.random.default_rng(3).normal(size=(2, 100_003)).round(decimals)
    found = measure({"value": y}, {"value": y + noise}, bootstrap_samples=100).metrics
    for name in ("spearman", "kendall_tau"):
        assert found[name] == close(oracle.regression(name, y, y + noise))


def test_a_near_perfect_classifier_keeps_its_curves():
    labels, p = noisy_classifier(np.random.default_rng(2), 400, 5)
    p = (0.7 * p + 0.3 * np.eye(5)[labels]).round(2)
    found = measure({"label": labels}, {"probabilities": p}, classes=5).metrics
    for name in ("roc_auc", "average_precision"):
        assert 0.9 < found[name] < 1
        assert found[name] == close(oracle.classification(name, labels, p))


def test_a_certain_wrong_answer_costs_the_failure_value():
    found = measure({"label": [0, 1]}, {"probabilities": [[0, 1, 0], [1, 0, 0]]}, classes=3).metrics
    for name in ("log_loss", "brier", "ece", "accuracy"):
        assert found[name] == close(classification.METRICS[name].failure_value)


def test_the_first_maximum_is_taken_before_rescaling():
    high = np.nextafter(lows := np.linspace(0.44, 0.45, 500), 1)
    assert (lows / (lows + high + 0.14) == high / (lows + high + 0.14)).any()
    found = measure({"label": np.ones(500)}, {"probabilities": np.c_[lows, high, np.full(500, 0.14)]}, classes=3)
    assert (found.estimate, found.rescaled_rows) == (1, 500)
    assert measure({"label": [0]}, {"probabilities": [[0.5, 0.5]]}, classes=2).estimate == 1


def test_calibration_error_does_not_drift_over_equal_rows():
    n = 1_000_000
    found = measure({"label": np.zeros(n)}, {"probabilities": np.tile([0.7, 0.3], (n, 1))}, classes=2)
    assert found.metrics["ece"] == pytest.approx(0.3, abs=1e-15)


def test_sampl6_published_results():
    def table(path):
        return list(csv.DictReader(shared(f"data/sampl6-logp/{path}.csv").read_text().splitlines()))

    truth, entries = {row["id"]: float(row["value"]) for row in table("truth")}, table("expected")
    judge = scorer({"value": list(truth.values())}, "mae")
    assert len(entries) == 91
    for entry in entries:
        given = {row["id"]: float(row["prediction"]) for row in table(f"submissions/{entry['id']}")}
        found = judge.score(Candidate(files(value=[given[item] for item in truth]))).measurement
        for name, column in {"rmse": "rmse", "mae": "mae", "kendall_tau": "tau"}.items():
            assert found.metrics[name] == close(float(entry[f"published_{column}"]))
        assert found.metrics["pearson"] ** 2 == close(float(entry["published_R2"]))


@pytest.mark.parametrize("name", ["mnist_test_set_pyx.npy", "mnist_test_set_pyx.float16.npy"])
def test_real_probabilities(name):
    rows = sorted(csv.reader(shared("data/mnist-label-errors/mnist.truth.csv").read_text().splitlines()[1:]))
    labels, p = (
        np.array([int(row[1]) for row in rows]),
        np.load(shared(f"data/mnist-label-errors/{name}")).astype(float),
    )
    found = measure({"label": labels}, {"probabilities": p}, classes=10)
    assert found.estimate == 0.9913
    assert found.metrics["roc_auc"] == close(oracle.classification("roc_auc", labels, p))
    for metric in ("log_loss", "brier"):
        assert found.metrics[metric] == close(oracle.classification(metric, labels, p / p.sum(axis=1, keepdims=True)))
