import importlib.util
import math

import numpy as np
import pytest
from scipy import stats

from evalledger.verify.stats import distributions, intervals, sums
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.tasks.classification import scorer as classification
from evalledger.verify.tasks.regression import scorer as regression
from support import metric_oracles as oracle
from support.metric_oracles import close
from support.scored_tables import measure, noisy_classifier
from support.shared import REPOSITORY

pytestmark = pytest.mark.filterwarnings("error")
SPANS = {name: traits.span for name, traits in {**classification.METRICS, **regression.METRICS}.items()}


def accuracy(right, groups=None):
    return measure({"label": np.ones(len(right), int), "group": groups}, {"label": right}, "accuracy", 2)


@pytest.mark.parametrize("n", [1, 4, 10, 444, 700_000, 50_000_000])
def test_clopper_pearson_is_scipys(n):
    for k in {0, 1, n // 3, n // 2, n - 1, n}:
        low, high = stats.beta.ppf(0.025, k, n - k + 1) if k else 0, stats.beta.isf(0.025, k + 1, n - k) if k < n else 1
        assert intervals.clopper_pearson(k, n - k) == pytest.approx((low, high), abs=1e-13, rel=0)


def test_distributions_at_fractional_parameters_are_scipys():
    for a, b in 10 ** np.random.default_rng(0).uniform((-3, -0.5), 6, (300, 2)):
        assert distributions.beta_quantile(0.025, a, b) == pytest.approx(stats.beta.ppf(0.025, a, b), abs=1e-13, rel=0)
    for degrees in (1, 2.5, 30, 199, 32_767):
        assert distributions.t_critical(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-10)


def test_accuracy_is_covered_at_every_size_and_chance():
    chances = np.linspace(0.01, 0.99, 99)
    for n in (10, 11, 25, 60, 200):
        low, high = np.array([intervals.clopper_pearson(k, n - k) for k in range(n + 1)]).T[..., None]
        held = stats.binom.pmf(np.arange(n + 1)[:, None], n, chances) * ((low <= chances) & (chances <= high))
        assert held.sum(axis=0).min() >= 0.95


def test_a_few_right_answers_prove_little():
    assert accuracy([1] * 4).ci95 == close((0.025**0.25, 1))
    assert accuracy([1]).ci95 == close((0.025, 1))


def test_groups_count_as_the_units_that_they_are():
    right = np.arange(30) < 23
    assert accuracy(right, np.arange(30)).ci95 == close(accuracy(right).ci95)
    assert accuracy(right.repeat(7), np.arange(30).repeat(7)).ci95 == close(accuracy(right).ci95)
    assert accuracy(right, np.zeros(30, int)).ci95 is None


@pytest.mark.parametrize("metric", [name for name in SPANS if name not in ("accuracy", "ece") and "top" not in name])
@pytest.mark.parametrize(("n", "grouped"), [(50, False), (900, True)])
def test_the_jackknife_leaves_out_each_block(metric, n, grouped, monkeypatch):
    source, seen, interval = np.random.default_rng(n), [], sums.jackknife_interval
    monkeypatch.setattr(sums, "jackknife_interval", lambda *a, **k: seen.append(a[1]) or interval(*a, **k))
    groups = np.arange(n) // 3 if grouped else None
    if metric in classification.METRICS:
        (y, p), value = noisy_classifier(source, n, 3, 2), oracle.classification
        found = measure({"label": y, "group": groups}, {"probabilities": p}, metric, 3, positive_class="c1")
    else:
        y, value = source.normal(6, size=n).round(1), oracle.regression
        p = (y + source.normal(size=n)).round(1)
        found = measure({"value": y, "group": groups}, {"value": p}, metric)
    block = (np.random.default_rng(0).permutation(300) % 200)[groups] if grouped else np.arange(n)
    assert seen[0][::40].tolist() == close(
        [value(metric, y[block != b], p[block != b]) for b in range(0, block.max() + 1, 40)]
    )
    assert SPANS[metric][0] <= found.ci95[0] < found.estimate < found.ci95[1] <= SPANS[metric][1]


def test_any_function_of_sums_gets_the_interval_of_scipys_bootstrap():
    source = np.random.default_rng(0)
    words = source.integers(5, 30, 200).astype(float)
    edits = source.binomial(words.astype(int), 0.2).astype(float)
    found = sums.of_sums(Blocks(200, None, source.permutation), [edits, words], lambda total: total[0] / total[1])
    peer = stats.bootstrap((edits, words), lambda a, b, axis: a.sum(axis) / b.sum(axis), paired=True, rng=0)
    assert found.ci95 == pytest.approx(tuple(peer.confidence_interval), abs=0.2 * peer.standard_error)
    assert math.fsum(found.pairing.parts) == close(edits.sum() / words.sum())


def test_other_metrics_need_fifty_rows_and_ten_groups():
    def interval(n, groups=None):
        return measure({"value": np.zeros(n), "group": groups}, {"value": np.arange(n)}, "mae").ci95

    assert [interval(1), interval(49), interval(90, np.arange(90) % 9)] == [None] * 3
    assert None not in (interval(50), interval(50, np.arange(50) % 10))


@pytest.mark.parametrize("metric", ["macro_f1", "balanced_accuracy", "mcc", "roc_auc", "average_precision"])
@pytest.mark.parametrize("wrong", [0, 6])
def test_rare_classes_and_perfect_answers_get_an_interval_around_the_estimate(metric, wrong):
    truth = np.arange(120) // 2
    said = np.where(np.arange(120) < wrong, truth + 1, truth)
    found = measure({"label": truth}, {"probabilities": np.eye(60)[said]}, metric, 60)
    assert found.ci95[0] + 0.01 < found.estimate <= found.ci95[1]


@pytest.mark.parametrize("metric", regression.METRICS)
@pytest.mark.parametrize("size", [1e-150, 1e99])
def test_extreme_values_give_a_finite_interval_or_none(metric, size):
    y = np.random.default_rng(0).normal(size=60)
    y = abs(y) if metric == "rmsle" else y
    for truth, said in ((y * size, y), (y, y * size), (y, np.r_[size, y[1:]]), (np.r_[size, np.zeros(59)], y), (y, y)):
        found = measure({"value": truth}, {"value": said}, metric)
        assert found.ci95 is None or -math.inf < found.ci95[0] <= found.estimate <= found.ci95[1] < math.inf


@pytest.fixture(scope="module")
def simulation():
    spec = importlib.util.spec_from_file_location("interval_coverage", REPOSITORY / "benchmarks/interval_coverage.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("name", ["accuracy 0.99, groups", "macro_f1 0.99", "log_loss", "rmse", "mae, groups"])
def test_intervals_cover_the_true_value(simulation, name):
    scenario = simulation.SCENARIOS[name]
    assert simulation.coverage(scenario, simulation.true_value(scenario, 200_000), 100, trials=200) >= 0.93


@pytest.mark.parametrize(
    ("name", "models", "trials"), [("accuracy 0.8", 2, 400), ("accuracy 0.8", 20, 50), ("rmse", 2, 300)]
)
def test_equal_models_seldom_have_a_sole_leader(simulation, name, models, trials):
    assert simulation.sole_leaders(simulation.SCENARIOS[name], 100, models, trials) <= 0.06
