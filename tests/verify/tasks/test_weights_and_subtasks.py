"""Weights, subtasks and several targets, for every metric of the three table tasks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.draws import generator
from evalledger.verify.stats.paired import Field
from evalledger.verify.tasks.classification.settings import METRICS as OF_CLASSES
from evalledger.verify.tasks.multilabel.metrics import METRICS as OF_LABELS
from evalledger.verify.tasks.regression.metrics import METRICS as OF_NUMBERS
from evalledger.verify.tasks.regression.metrics import OF_RANKS
from evalledger.verify.tasks.tables import rows
from support import metric_oracles as oracle
from support.metric_oracles import close
from support.scored_tables import measure, noisy_classifier

pytestmark = pytest.mark.filterwarnings("error")
KINDS = {"two classes": OF_CLASSES, "six classes": OF_CLASSES, "labels": OF_LABELS, "targets": OF_NUMBERS}


class Table:
    """A seeded truth and its predictions, rounded so that there are ties."""

    def __init__(self, kind, seed, n, weighted, decimals=1):
        self.kind, source = kind, np.random.default_rng(seed)
        self.weights = np.exp(source.normal(size=n)) if weighted else None
        self.subtask = source.choice(3, n, p=[0.5, 0.3, 0.2])
        self.keys, self.rules = ("value", "value"), {"targets": ["a", "b", "c"]}
        if kind == "labels":
            self.y = (source.random((n, 3)) < [0.5, 0.3, 0.2]).astype(int)
            self.p = (0.3 * self.y + 0.7 * source.random((n, 3))).round(decimals)
            self.rules["task"] = "multilabel"
        elif kind == "targets":
            self.y = source.gamma(2, size=(n, 3)).round(decimals)
            self.p = (self.y + source.random((n, 3)) - 0.5).round(decimals)
        else:
            classes = 2 if kind == "two classes" else 6
            self.y, self.p = noisy_classifier(source, n, classes, decimals)
            self.keys = ("label", "probabilities")
            self.rules = {"classes": classes, "positive_class": "c1", "probability_tolerance": 0.5}

    def names(self):
        return [name for name in KINDS[self.kind] if not (self.kind == "two classes" and name.startswith("top_"))]

    def measure(self, metric=None, part=slice(None), **rules):
        truth = {self.keys[0]: self.y[part], "weight": None if self.weights is None else self.weights[part]}
        if "average" in rules:
            truth |= {"subtask": self.subtask[part], "subtasks": ["x", "y", "z"]}
        return measure(truth, {self.keys[1]: self.p[part]}, metric, **self.rules | rules)

    def expected(self, name, part=slice(None)):
        y, p, weights = self.y[part], self.p[part], None if self.weights is None else self.weights[part]
        if self.kind != "targets":
            return (oracle.multilabel if self.kind == "labels" else oracle.classification)(name, y, p, weights)
        of_spread = name in ("r2", "pearson", *OF_RANKS)
        values = [
            oracle.regression(name, y[:, at], p[:, at], weights) for at in range(3) if np.ptp(y[:, at]) or not of_spread
        ]
        return None if None in values or not values else np.mean(values)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(1, 120), st.booleans(), st.sampled_from([1, 12]))
def test_every_metric_agrees_with_scikit_learn(kind, seed, n, weighted, decimals):
    table = Table(kind, seed, n, weighted, decimals)
    found = table.measure().metrics
    for name in table.names():
        assert found[name] == close(table.expected(name)), name


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_subtask_has_its_figures_and_macro_is_their_mean(kind, weighted):
    table = Table(kind, 1, 400, weighted)
    micro, macro = table.measure(average="micro"), table.measure(average="macro")
    assert micro.metrics == table.measure().metrics
    assert micro.subtasks == macro.subtasks
    for code, part in enumerate(macro.subtasks):
        alone = table.measure(part=table.subtask == code)
        assert (part.id, part.n, part.estimate, part.ci95) == close(("xyz"[code], alone.n, alone.estimate, alone.ci95))
    for name in table.names():
        values = [table.expected(name, table.subtask == code) for code in range(3)]
        assert [part.metrics[name] for part in macro.subtasks] == close(values), name
        assert macro.metrics[name] == close(None if None in values else np.mean(values)), name


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("weighted", "average"), [(False, "micro"), (True, "micro"), (False, "macro"), (True, "macro")]
)
def test_the_jackknife_is_the_metric_without_each_block(kind, weighted, average, monkeypatch):
    table, seen = Table(kind, 2, 420, weighted), []
    monkeypatch.setattr(rows, "_fails", lambda paired, *_: seen.append(paired))
    table.measure(average=average)
    paired, blocks = seen[0], Blocks(420, np.arange(420) // 7 % 9, generator("0").permutation)
    rests = [paired.subset(np.flatnonzero(blocks.of_row != block)) for block in range(9)]
    for name in set(table.names()) - set(OF_RANKS if weighted else ()):
        found = paired.jackknife(name, blocks)
        assert found.left_out.tolist() == close([rest.estimate(name) for rest in rests]), name
        assert found.terms is None or found.terms.sum() == close(paired.estimate(name)), name


@pytest.mark.parametrize(
    ("kind", "metric"),
    [
        ("two classes", "f1"),
        ("six classes", "top_4"),
        ("labels", "roc_auc"),
        ("labels", "log_loss"),
        ("targets", "rmsle"),
    ],
)
def test_a_weighted_mean_over_subtasks_has_an_interval_and_a_paired_test(kind, metric):
    table = Table(kind, 3, 1500, weighted=True)
    good = table.measure(metric, average="macro")
    table.p[:700] = table.p[:700][::-1].copy()
    poor = table.measure(metric, average="macro")
    assert good.ci95[0] < good.estimate < good.ci95[1]
    field = Field([good, poor, good])
    assert (field.separated(0, 1), field.separated(0, 2)) == (True, False)


def test_a_few_heavy_rows_make_a_perfect_score_no_surer_than_they_are():
    labels, weights = np.arange(1000) % 2, np.r_[np.ones(5), np.full(995, 1e-9)]
    found = measure({"label": labels, "weight": weights}, {"label": labels}, classes=2)
    assert found.ci95 == pytest.approx((0.025 ** (1 / 5), 1), abs=1e-5)


def test_the_scale_of_the_weights_changes_nothing_and_a_weight_of_0_does_not_count():
    def scored(scale):
        return measure({"value": [1e90, 2, 3, 7], "weight": np.array([1, 2, 0, 4]) * scale}, {"value": [0, 2, 9, 5]})

    assert scored(1) == scored(2.0**300) == scored(2.0**-900)
    assert scored(1) == measure({"value": [1e90, 2, 7], "weight": [1, 2, 4]}, {"value": [0, 2, 5]})


def test_only_the_truth_can_take_a_part_out_of_a_mean():
    truth = {"value": [1, 2, 3, 4, 5, 5], "subtask": [0, 0, 1, 1, 2, 2], "subtasks": ["easy", "hard", "constant"]}
    assert measure(truth, {"value": [1, 2, 4, 3, 0, 1]}, "pearson", average="macro").estimate == close(0.0)
    assert measure(truth, {"value": [1, 2, 3, 3, 0, 1]}, "pearson", average="macro").estimate is None


def test_each_target_has_its_figures():
    table = Table("targets", 4, 30, weighted=True)
    expected = [oracle.regression("mae", table.y[:, at], table.p[:, at], table.weights) for at in range(3)]
    assert {part.id: part.estimate for part in table.measure("mae").targets} == close(
        dict(zip("abc", expected, strict=True))
    )
