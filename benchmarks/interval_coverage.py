"""How often a 95% interval holds the true value, and how often one of several equal models is declared the leader.

Run: python benchmarks/interval_coverage.py [TRIALS [WORD]]    (WORD picks the scenarios whose names hold it)
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from evalledger.schemas.manifest import PrimaryMetric
from evalledger.schemas.primitives import Digest
from evalledger.schemas.report import Measurement
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.lifecycle.manifest import Manifest, resolve
from evalledger.verify.results.ranks import places
from evalledger.verify.tasks.arrays import CODES, VALUES, encode_array
from evalledger.verify.tasks.interface import Candidate, Files
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import task_of

GROUP_SIZE = 10
POPULATION = 1_000_000
"""A metric's value on this many rows stands for its true value, where no formula gives that."""

Draw = Callable[[np.random.Generator, int], tuple[Files, Callable[[], Files]]]
"""Gives a truth, and a function that gives the predictions of one more model of the same skill."""


class Scenario(NamedTuple):
    metric: str
    draw: Draw
    classes: int = 0
    grouped: bool = False
    true_value: float | None = None
    weighted: bool = False
    macro: bool = False


def labels(source, n, chance=0.8, shares=(0.5, 0.5), spread=None):
    """With `spread`, each group has its own chance, from a beta distribution whose parameters add up to that."""
    truth = source.choice(len(shares), n, p=shares)

    def predict():
        chances = chance
        if spread:
            chances = source.beta(spread * chance, spread * (1 - chance), n // GROUP_SIZE).repeat(GROUP_SIZE)
        wrong = (truth + source.integers(1, len(shares), n)) % len(shares)
        return {"label.npy": encode_array(np.where(source.random(n) < chances, truth, wrong), CODES)}

    return {"label.npy": encode_array(truth, CODES)}, predict


def scores(source, n, gap=1.0, positives=0.5):
    """Calibrated probabilities, from normal scores that lie `gap` standard deviations apart."""
    truth = source.random(n) < positives

    def predict():
        p = 1 / (1 + (1 - positives) / positives * np.exp(gap * (gap / 2 - source.normal(gap * truth))))
        return {"probabilities.npy": encode_array(np.c_[1 - p, p], VALUES)}

    return {"label.npy": encode_array(truth, CODES)}, predict


def values(source, n, shared=0.0, degrees=None):
    """Normal errors, or Student's. `shared` is the part of their variance that a group has in common."""
    truth = source.normal(size=n)

    def predict():
        own = source.standard_t(degrees, n) if degrees else source.normal(size=n)
        common = source.normal(size=n // GROUP_SIZE).repeat(GROUP_SIZE)
        return {"value.npy": encode_array(truth + math.sqrt(shared) * common + math.sqrt(1 - shared) * own, VALUES)}

    return {"value.npy": encode_array(truth, VALUES)}, predict


def accuracy(chance: float, spread: float | None = None, grouped: bool = False) -> Scenario:
    return Scenario("accuracy", partial(labels, chance=chance, spread=spread), 2, grouped, chance)


FIVE_CLASSES = partial(labels, shares=[0.2] * 5)
RARE_CLASSES = partial(labels, shares=[0.48, 0.48, 0.02, 0.01, 0.01])
SCENARIOS = {
    **{f"accuracy {chance}": accuracy(chance) for chance in (0.5, 0.8, 0.99)},
    **{f"accuracy {chance}, groups": accuracy(chance, 2.5, grouped=True) for chance in (0.8, 0.99)},
    **{name: Scenario(name, FIVE_CLASSES, 5) for name in ("macro_f1", "balanced_accuracy", "mcc")},
    "macro_f1 0.99": Scenario("macro_f1", partial(labels, chance=0.99), 2, true_value=0.99),
    **{name: Scenario(name, scores, 2) for name in ("log_loss", "brier", "roc_auc", "average_precision")},
    "ece": Scenario("ece", scores, 2, true_value=0),
    **{name: Scenario(name, values) for name in ("rmse", "mae", "r2", "pearson", "spearman", "kendall_tau", "smape")},
    **{f"{name}, groups": Scenario(name, partial(values, shared=0.5), grouped=True) for name in ("rmse", "mae")},
    "macro_f1, groups": Scenario("macro_f1", partial(labels, spread=2.5), 2, True, 0.8),
    **{f"{name}, rare classes": Scenario(name, RARE_CLASSES, 5) for name in ("macro_f1", "balanced_accuracy")},
    "roc_auc, rare classes": Scenario("roc_auc", partial(scores, positives=0.03), 2),
    "rmse, heavy tails": Scenario("rmse", partial(values, degrees=3), true_value=math.sqrt(3)),
    "mae, heavy tails": Scenario("mae", partial(values, degrees=3), true_value=2 * math.sqrt(3) / math.pi),
    "log_loss, heavy tails": Scenario("log_loss", partial(scores, gap=4), 2),
    "accuracy 0.8, groups ignored": accuracy(0.8, 2.5),
    **{f"{name}, two classes": Scenario(name, labels, 2) for name in ("f1", "kappa")},
}
SCENARIOS |= {
    f"{name}, {title}": SCENARIOS[name]._replace(**{field: True})
    for title, field in (("weights", "weighted"), ("subtasks", "macro"))
    for name in ("accuracy 0.8", "roc_auc", "mae")
}
FIELDS = [
    "accuracy 0.8",
    "accuracy 0.8, weights",
    "accuracy 0.8, subtasks",
    "accuracy 0.8, groups",
    "macro_f1",
    "macro_f1, rare classes",
    "rmse",
    "rmse, heavy tails",
]


class Simulation:
    def __init__(self, scenario: Scenario, n: int) -> None:
        self.scenario, self.n, self.source = scenario, n, np.random.default_rng(n)
        self.items = Items.of(f"{row:08}" for row in range(n))
        manifest = Manifest(
            id="simulation",
            task="classification" if scenario.classes else "regression",
            classes=list("abcde"[: scenario.classes]) or None,
            positive_class="b" if scenario.classes else None,
            weight_column="weight" if scenario.weighted else None,
            average="macro" if scenario.macro else None,
            primary_metric=PrimaryMetric(scenario.metric),
            group_by="group" if scenario.grouped else None,
        )
        self.rules: Rules = resolve(manifest, items=Digest("0" * 64, len(self.items.data)), item_count=n)

    def trial(self, models: int = 1) -> list[Measurement]:
        truth, predict = self.scenario.draw(self.source, self.n)
        if self.scenario.grouped:
            truth = {**truth, "group.npy": encode_array(np.arange(self.n) // GROUP_SIZE, CODES)}
        if self.scenario.weighted:
            truth = {**truth, "weight.npy": encode_array(self.source.lognormal(size=self.n), VALUES)}
        if self.scenario.macro:
            subtasks = encode_array(np.searchsorted([6, 9], np.arange(self.n) % 10, "right"), CODES)
            truth = {**truth, "subtask.npy": subtasks, "subtasks.json": b'["a","b","c"]'}
        scorer = task_of(self.rules).scorer(self.rules, self.items, truth)
        return [scorer.score(Candidate(predict())).measurement for _ in range(models)]


def true_value(scenario: Scenario, rows: int = POPULATION) -> float:
    if scenario.true_value is not None:
        return scenario.true_value
    # An interval would cost far more than the value, and reports hold every metric beside the primary one.
    cheap = scenario._replace(metric="accuracy" if scenario.classes else "mae")
    return Simulation(cheap, rows).trial()[0].metrics[scenario.metric]


def coverage(scenario: Scenario, value: float, n: int, trials: int) -> float | None:
    """Among the trials that show an interval."""
    simulation = Simulation(scenario, n)
    intervals = [interval for _ in range(trials) if (interval := simulation.trial()[0].ci95)]
    return sum(low <= value <= high for low, high in intervals) / len(intervals) if intervals else None


def sole_leaders(scenario: Scenario, n: int, models: int, trials: int) -> float:
    simulation, declared = Simulation(scenario, n), 0
    for _ in range(trials):
        best_first = simulation.rules.primary_metric.higher_is_better
        field = sorted(simulation.trial(models), key=lambda each: each.estimate, reverse=best_first)
        found = places(simulation.rules, [(each.estimate, each.ci95) for each in field], field)
        declared += found[0].band != found[1].band
    return declared / trials


def main(trials: int, word: str) -> None:
    def show(name: str, shares: list[float | None]) -> None:
        print(f"| {name} |", *("- |" if share is None else f"{share:.1%} |" for share in shares), flush=True)

    print(f"{trials} trials each; the standard error at 95% is {math.sqrt(0.95 * 0.05 / trials):.1%}")
    print("Coverage at 10, 50, 100 and 1,000 rows")
    for name, scenario in SCENARIOS.items():
        if word in name:
            value = true_value(scenario)
            show(name, [coverage(scenario, value, n, trials) for n in (10, 50, 100, 1000)])
    print("Sole leaders among 2 equal models at 20, 100 and 1,000 rows, and among 20 at 100 rows in fewer trials")
    for name in FIELDS:
        if word in f"leaders {name}":
            sizes = ((20, 2), (100, 2), (1000, 2), (100, 20))
            show(name, [sole_leaders(SCENARIOS[name], n, models, trials * 2 // models) for n, models in sizes])


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2_000, sys.argv[2] if len(sys.argv) > 2 else "")
