import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from scipy import stats

from evalledger.verify.common import parallel
from evalledger.verify.stats.v1 import bootstrap, poisson
from evalledger.verify.tasks.classification import scorer as classification
from evalledger.verify.tasks.interface import Candidate
from evalledger.verify.tasks.regression import concordance
from evalledger.verify.tasks.regression import scorer as regression
from support import metric_oracles as oracle
from support.metric_oracles import close, resampled_rows
from support.scored_tables import files, noisy_classifier, scorer
from support.scored_tables import measure_v1 as measure
from support.shared import REPOSITORY

pytestmark = pytest.mark.filterwarnings("error")
PAIRED = {"comparison": "paired", "bootstrap_samples": 100, "bootstrap_seed": 7}
ALL_METRICS = [*classification.V1_METRICS, *regression.V1_METRICS]


def case(metric, n, grouped):
    """The arguments of `measure`, and the oracle's value on any rows."""
    source = np.random.default_rng(n)
    groups = source.integers(0, n // 3 + 2, n) if grouped else None
    if metric in classification.METRICS:
        y, p = noisy_classifier(source, n, 3, 2)
        arguments = ({"label": y, "group": groups}, {"probabilities": p}, metric, 3)
        return arguments, lambda rows: oracle.classification(metric, y[rows], p[rows], version=1)
    y = source.normal(size=n).round(1)
    p = (y + source.normal(size=n)).round(1)
    return ({"value": y, "group": groups}, {"value": p}, metric), lambda rows: oracle.regression(
        metric, y[rows], p[rows]
    )


@pytest.mark.parametrize("metric", ALL_METRICS)
@pytest.mark.parametrize(
    ("n", "grouped", "step"), [(4, False, 5), (60, True, 9), (5_000, False, 33), (5_000, True, 33)]
)
def test_each_replicate_is_the_metric_of_that_resample(metric, n, grouped, step):
    arguments, expected = case(metric, n, grouped)
    found = measure(*arguments, **PAIRED)
    resamples = resampled_rows(n, 100, 7, arguments[0]["group"])
    assert found.replicates[::step] == close([expected(rows) for rows in resamples[::step]])
    defined = [value for value in found.replicates if value is not None]
    assert found.ci95 == close(tuple(np.quantile(defined, [0.025, 0.975])))
    assert found.bootstrap.undefined == 100 - len(defined)
    assert found.bootstrap.method == ("percentile-groups" if grouped else "percentile-items")


@pytest.mark.parametrize("metric", ALL_METRICS)
def test_streaming_on_threads_gives_what_kept_draws_give(metric, monkeypatch):
    arguments, _ = case(metric, 3_000, grouped=False)
    kept = measure(*arguments, **PAIRED)
    monkeypatch.setattr(bootstrap, "_KEPT_WEIGHTS", 0)
    monkeypatch.setattr(bootstrap, "_BEYOND_CACHE", 0)
    monkeypatch.setattr(concordance, "_KEPT_LEVEL_ROWS", 0)
    monkeypatch.setattr(parallel, "_WORTH_THREADS", 0)
    assert measure(*arguments, **PAIRED).replicates == close(kept.replicates)


def test_means_over_many_blocks():
    n = 140_001
    p = np.random.default_rng(0).lognormal(size=n)
    found = measure({"value": np.zeros(n)}, {"value": p}, "mae", **PAIRED)
    assert found.replicates[:3] == close([p[rows].mean() for rows in resampled_rows(n, 3, 7)])


@pytest.mark.parametrize("metric", ["pearson", "r2"])
@pytest.mark.parametrize(
    ("y", "p"),
    [
        (1e15 + np.array([0, 1, 2, 3, 5]), 1e15 + np.array([1, 1, 3, 2, 6])),
        ([0.1, 0.1, 0.1, 0.7], [0.3, 0.1, 0.3, 0.3]),
        ([1e100, 1e-100, 3e-100, 4e-100], [-1e100, 2e-100, 3e-100, 7e-100]),
        ([1e-300, 2e-300, 5e-300, 5e-324], [1e100, 3e-300, 4e-300, 0]),
        ([0, 0, 0, 1e9, 1e9 + 1e-3, 1e9 + 3e-3], [1, 2, 3, 1e9, 1e9 + 2e-3, 1e9 + 1e-3]),
    ],
)
def test_ill_conditioned_tables_agree_with_exact_arithmetic(metric, y, p):
    y, p = np.array(y, dtype=float), np.array(p, dtype=float)
    found = measure({"value": y}, {"value": p}, metric, **PAIRED)
    assert found.estimate == close(oracle.exact_moments(metric, y, p))
    if found.estimate is None:
        assert (found.ci95, found.replicates) == (None, None)
    else:
        expected = [oracle.exact_moments(metric, y[rows], p[rows]) for rows in resampled_rows(len(y), 100, 7)]
        assert found.replicates == close(expected)


def test_poisson_counts_are_the_inverse_distribution_function():
    means = np.array([0, 1, 1, 2, 17, 900, 12_345, 50_000_000])
    words = np.random.default_rng(0).integers(0, 2**32, (2_000, len(means)))
    expected = stats.poisson.ppf((words + 0.5) / 2**32, means)
    assert (poisson.PoissonCells(means).draw(words) == expected).all()
    extremes = poisson.PoissonCells(means).draw(np.array([[0], [2**32 - 1]]).repeat(len(means), axis=1))
    assert (abs(extremes - means) <= 8 * np.sqrt(means) + 16).all()


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "balanced_accuracy", "mcc"])
def test_cell_counts_give_the_interval_that_items_give(metric):
    labels, p = noisy_classifier(np.random.default_rng(0), 10_000, 4)
    arguments = ({"label": labels}, {"label": p.argmax(axis=1)}, metric, 5)
    cells, items = measure(*arguments), measure(*arguments, comparison="paired")
    assert (cells.bootstrap.method, cells.replicates) == ("percentile-poisson-cells", None)
    assert items.bootstrap.method == "percentile-items"
    assert cells.ci95 == pytest.approx(items.ci95, abs=0.08 * np.ptp(items.ci95))


def test_one_scorer_serves_several_threads():
    (truth, predictions, *rest), _ = case("macro_f1", 2_000, grouped=True)
    judge, candidate = scorer(truth, *rest, version=1), Candidate(files(**predictions))
    with ThreadPoolExecutor(4) as pool:
        results = [scored.measurement for scored in pool.map(judge.score, [candidate] * 8)]
    assert results == [measure(truth, predictions, *rest)] * 8


def test_an_error_in_a_thread_is_raised():
    with pytest.raises(ZeroDivisionError):
        parallel.threaded(lambda task: 1 / (task - 50), range(100), size=1 << 30)


def test_results_hold_without_simd_and_with_another_blas_kernel(tmp_path):
    script = """
import msgspec, numpy as np
from evalledger.verify.tasks.classification import scorer as classification
from evalledger.verify.tasks.regression import scorer as regression
from support.scored_tables import measure
source = np.random.default_rng(0)
y, p = source.integers(0, 4, 1500), source.integers(1, 50, (1500, 4))
p = (p / p.sum(axis=1, keepdims=True)).round(2)
found = []
for rules in ({"version": 1, "bootstrap_samples": 100}, {}):
    found += [measure({"label": y}, {"probabilities": p}, m, 4, **rules) for m in classification.V1_METRICS]
    found += [measure({"value": y + 1e6}, {"value": p[:, 0] + y}, m, **rules) for m in regression.V1_METRICS]
layout = {"weight": source.random(1500), "subtask": source.integers(0, 2, 1500), "subtasks": ["a", "b"]}
for metric in ("roc_auc", "average_precision", "log_loss", "rmsle"):
    rules = {"targets": list("abcd"), "average": "macro", "task": "regression" if metric == "rmsle" else "multilabel"}
    found.append(measure({"value": np.eye(4)[y], **layout}, {"value": p}, metric, **rules))
print(msgspec.json.encode(found).decode())
"""
    plain = {"NPY_DISABLE_CPU_FEATURES": " ".join(np.show_config("dicts")["SIMD Extensions"].get("found") or [])}
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(REPOSITORY / "tests")} | extra
        )
        for extra in ({}, plain | {"OPENBLAS_CORETYPE": "NEHALEM"})
    ]
    usual, other = (msgspec.json.decode(output) for output in outputs)
    assert other == close(usual)
