"""How often a 95% interval holds the true value, in simulations where that is known.

Run: python benchmarks/interval_coverage.py [TRIALS]
"""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evalledger.schemas.manifest import Manifest, PrimaryMetric
from evalledger.schemas.primitives import Digest
from evalledger.verify.items import Items
from evalledger.verify.resolution import resolve
from evalledger.verify.scoring.arrays import CODES, VALUES, encode_array
from evalledger.verify.scoring.task import Candidate, Files, task_of

GROUP_SIZE = 10

Draw = Callable[[np.random.Generator, int], tuple[Files, Files]]


class Scenario(NamedTuple):
    metric: str
    true_value: float
    n: int
    draw: Draw
    grouped: bool = False


def labels(source: np.random.Generator, n: int, chance: float | np.ndarray = 0.8) -> tuple[Files, Files]:
    """Two equally common classes and symmetric errors, so that accuracy and macro-F1 both equal the mean chance."""
    truth = source.integers(0, 2, n)
    predicted = np.where(source.random(n) < chance, truth, 1 - truth)
    return {"label.npy": encode_array(truth, CODES)}, {"label.npy": encode_array(predicted, CODES)}


def clustered_labels(source: np.random.Generator, n: int) -> tuple[Files, Files]:
    return labels(source, n, source.beta(2, 0.5, n // GROUP_SIZE).repeat(GROUP_SIZE))


def scores(source: np.random.Generator, n: int) -> tuple[Files, Files]:
    """Normal scores one standard deviation apart, whose AUC is Φ(1/√2)."""
    truth = source.integers(0, 2, n)
    p = 1 / (1 + np.exp(-source.normal(truth)))
    return {"label.npy": encode_array(truth, CODES)}, {"probabilities.npy": encode_array(np.c_[1 - p, p], VALUES)}


def values(source: np.random.Generator, n: int, shared: float = 0) -> tuple[Files, Files]:
    """Standard normal truth and errors. `shared` is the part of the errors' variance that a group has in common."""
    truth, common = source.normal(size=n), source.normal(size=n // GROUP_SIZE).repeat(GROUP_SIZE)
    errors = math.sqrt(shared) * common + math.sqrt(1 - shared) * source.normal(size=n)
    return {"value.npy": encode_array(truth, VALUES)}, {"value.npy": encode_array(truth + errors, VALUES)}


def clustered_values(source: np.random.Generator, n: int) -> tuple[Files, Files]:
    return values(source, n, shared=0.5)


SCENARIOS = {
    "accuracy, items": Scenario("accuracy", 0.8, 500, labels),
    "accuracy, cells": Scenario("accuracy", 0.8, 10_000, labels),
    "macro_f1, cells": Scenario("macro_f1", 0.8, 10_000, labels),
    "roc_auc, items": Scenario("roc_auc", (1 + math.erf(0.5)) / 2, 500, scores),
    "rmse, items": Scenario("rmse", 1, 500, values),
    "pearson, items": Scenario("pearson", math.sqrt(0.5), 500, values),
    "accuracy, groups": Scenario("accuracy", 0.8, 2_000, clustered_labels, grouped=True),
    "mae, groups": Scenario("mae", math.sqrt(2 / math.pi), 2_000, clustered_values, grouped=True),
    "accuracy, groups ignored": Scenario("accuracy", 0.8, 2_000, clustered_labels),
    "rmse, few items": Scenario("rmse", 1, 10, values),
}


def coverage(scenario: Scenario, trials: int, resamples: int = 2_000) -> float:
    source, items = np.random.default_rng(0), Items.of(f"{row:08}" for row in range(scenario.n))
    groups = {"group.npy": encode_array(np.arange(scenario.n) // GROUP_SIZE, CODES)} if scenario.grouped else {}
    covered = 0
    for trial in range(trials):
        truth, predictions = scenario.draw(source, scenario.n)
        classes = ["no", "yes"] if "label.npy" in truth else None
        manifest = Manifest(
            id="simulation",
            task="classification" if classes else "regression",
            classes=classes,
            primary_metric=PrimaryMetric(scenario.metric),
            group_by="group" if scenario.grouped else None,
            bootstrap_samples=resamples,
            bootstrap_seed=trial,
        )
        rules = resolve(manifest, items=Digest("0" * 64, len(items.data)), item_count=scenario.n)
        scorer = task_of(rules).scorer(rules, items, {**truth, **groups})
        low, high = scorer.score(Candidate(predictions)).measurement.ci95
        covered += low <= scenario.true_value <= high
    return covered / trials


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000
    print(f"{trials} trials each; the standard error at 95% is {math.sqrt(0.95 * 0.05 / trials):.1%}")
    for name, scenario in SCENARIOS.items():
        print(f"{name:26} n={scenario.n:<6} {coverage(scenario, trials):.1%}", flush=True)
