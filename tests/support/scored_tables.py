"""Scores plain arrays through the table scorers."""

import json

import numpy as np

from evalledger.schemas.manifest import PrimaryMetric
from evalledger.schemas.primitives import Digest
from evalledger.verify.lifecycle.manifest import Manifest, resolve
from evalledger.verify.tasks.arrays import CODES, FLAGS, VALUES, encode_array
from evalledger.verify.tasks.interface import Candidate
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import task_of
from support.table_rules import changed_rules

DTYPES = dict.fromkeys(("label", "group", "region", "subtask"), CODES)
DTYPES |= dict.fromkeys(("value", "probabilities", "scores", "weight"), VALUES)


def files(regions=None, subtasks=None, **arrays):
    lists = {"regions.json": regions, "subtasks.json": subtasks}
    named = {name: json.dumps(names).encode() for name, names in lists.items() if names is not None}
    given = {name: np.asarray(array) for name, array in arrays.items() if array is not None}
    return named | {f"{name}.npy": encode_array(array, DTYPES.get(name, FLAGS)) for name, array in given.items()}


def benchmark(n, metric=None, classes=None, failure_value=None, version=None, **settings):
    """Rules and items: of classification if `classes`, a count or names, is given, and otherwise of regression."""
    if classes == 2:
        settings.setdefault("positive_class", "c1")
    manifest = Manifest(
        id="b",
        task=settings.pop("task", "regression" if classes is None else "classification"),
        classes=[f"c{code}" for code in range(classes)] if isinstance(classes, int) else classes,
        primary_metric=metric and PrimaryMetric(metric, failure_value=failure_value),
        **settings,
    )
    rules = resolve(manifest, items=Digest("0" * 64, 1), item_count=n)
    if version == 1:
        rules = changed_rules(
            rules, scorer_version=1, positive_class=None, comparison=settings.get("comparison", "overlap")
        )
    return rules, Items.of(f"i{row:08}" for row in range(n))


def scorer(truth, metric=None, classes=None, **settings):
    n = len(truth["value" if classes is None else "label"])
    if truth.get("weight") is not None:
        settings["weight_column"] = "w"
    rules, items = benchmark(n, metric, classes, group_by=None if truth.get("group") is None else "g", **settings)
    return task_of(rules).scorer(rules, items, files(**truth))


def measure(truth, predictions, metric=None, classes=None, *, final=True, **settings):
    return scorer(truth, metric, classes, **settings).score(Candidate(files(**predictions), final)).measurement


def measure_v1(*arguments, **settings):
    return measure(*arguments, version=1, **settings)


def noisy_classifier(source, n, classes, decimals=None):
    labels = source.integers(0, classes, n)
    weights = np.exp(source.normal(size=(n, classes)))
    weights[np.arange(n), labels] *= classes
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    return labels, probabilities if decimals is None else probabilities.round(decimals)
