import numpy as np
import pytest

from evalledger.schemas.errors import Malformed
from evalledger.verify.tasks.classification.settings import Review
from evalledger.verify.tasks.interface import Candidate
from evalledger.verify.tasks.registry import task_of
from support.scored_tables import benchmark, files, measure, scorer

LABELS = [0, 1, 1, 0]
SCORES = [[0.9, 0.1], [0.2, 0.8], [0.6, 0.4], [0.7, 0.3]]
LAST = [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("truth", "settings", "complaint"),
    [
        ({}, {}, "label.npy is missing"),
        (files(label=[0, 1, 2, 0]), {}, "not below 2"),
        (files(label=[0, -1, 1, 0]), {}, "negative"),
        (files(label=[0, 1, 1]), {}, "shape"),
        (files(label=LABELS, value=LABELS), {}, "no place for the file 'value.npy'"),
        (files(label=LABELS, group=LABELS), {}, "no place for the file 'group.npy'"),
        (files(label=LABELS), {"group_by": "g"}, "group.npy is missing"),
        (files(label=LABELS, group=[0, 0, 0, 4]), {"group_by": "g"}, "not below 4"),
        (files(label=LABELS, excluded=[0] * 4), {}, "flags no row"),
        (files(label=LABELS, excluded=[0, 1, 0, 0]), {}, "does not hold 0"),
        (files(label=LABELS, excluded=LAST, private=LAST), {}, "private.npy does not hold 0"),
        (files(label=LABELS, region=LABELS), {}, "regions.json is missing"),
        (files(["a"], label=LABELS), {}, "region.npy is missing"),
        (files(["a"], label=LABELS, region=LABELS), {}, "not below 1"),
        (files(["a", "a"], label=LABELS, region=LABELS), {}, "repeats a name"),
        (files(list("abcde"), label=LABELS, region=LABELS), {}, "more regions"),
        (files(["a", 1], label=LABELS, region=LABELS), {}, "list of names"),
        (files(label=LABELS, region=LABELS) | {"regions.json": b'["\xff"]'}, {}, "list of names"),
        (files(value=[0, np.inf, 0, 0]), {"classes": None}, "magnitude"),
    ],
)
def test_a_crafted_truth_is_malformed(truth, settings, complaint):
    rules, items = benchmark(4, **{"classes": 2} | settings)
    with pytest.raises(Malformed, match=complaint):
        task_of(rules).scorer(rules, items, truth)


@pytest.mark.parametrize(
    ("predictions", "settings", "complaint"),
    [
        ({}, {}, "label.npy is missing"),
        ({"label": [0, 2, 0, 0]}, {}, "not below 2"),
        ({"label": LABELS, "probabilities": SCORES}, {}, "no place"),
        ({"label": LABELS, "missing": [0] * 4}, {}, "flags no row"),
        ({"label": LAST, "missing": LAST}, {}, "does not hold 0"),
        ({"probabilities": SCORES, "missing": LAST}, {}, "does not hold 0"),
        ({"label": LABELS}, {"metric": "brier"}, "need a probability"),
        ({"label": LABELS}, {"review": Review()}, "need a probability"),
        *(({"probabilities": [*SCORES[:3], [v, 1]]}, {}, "not a probability") for v in (-1e-9, np.nan, np.inf, 1e308)),
        *(({"probabilities": [*SCORES[:3], [v, 0]]}, {}, "further than") for v in (0, 0.9499, 1.0501)),
        ({"probabilities": [*SCORES[:3], [1, 1e-7]]}, {"probability_tolerance": 0}, "further than"),
        *(({"value": [0, v, 0, 0]}, {"classes": None}, "magnitude") for v in (np.nan, -np.inf, 1.1e100)),
    ],
)
def test_crafted_predictions_are_malformed_with_or_without_truth(predictions, settings, complaint):
    rules, items = benchmark(4, **{"classes": 2} | settings)
    task, truth = task_of(rules), files(label=LABELS) if rules.task.name == "classification" else files(value=LABELS)
    with pytest.raises(Malformed, match=complaint):
        task.check_predictions(rules, items, files(**predictions))
    with pytest.raises(Malformed, match=complaint):
        task.scorer(rules, items, truth).score(Candidate(files(**predictions)))


@pytest.mark.parametrize(("name", "classes"), [("label", 2), ("value", None)])
def test_an_unknown_attachment_is_malformed(name, classes):
    with pytest.raises(Malformed, match="no place"):
        scorer({name: LABELS}, classes=classes).score(
            Candidate(files(**{name: LABELS}), attachments={"queue.npy": b""})
        )


def test_rows_are_rescaled_up_to_the_tolerance():
    scores = [[0.5, 0.5 + 5e-9], [0, 1.00001], [0.5, 0.55], [0.5, 0.45]]
    found = measure({"label": LABELS}, {"probabilities": scores}, "log_loss", 2)
    assert found.rescaled_rows == 3
    assert found.estimate == pytest.approx(-np.log([0.5 / (1 + 5e-9), 1, 0.55 / 1.05, 0.5 / 0.95]).mean(), abs=1e-14)


def test_a_missing_row_is_wrong_where_there_is_such_a_thing():
    predictions = {"probabilities": [*SCORES[:3], [0, 0]], "missing": LAST}
    found = measure({"label": LABELS}, predictions, classes=2)
    assert (found.n, found.estimate, found.rescaled_rows) == (4, 0.5, 0)
    assert [(failure.id, failure.kind) for failure in found.failures] == [("i00000003", "missing")]
    assert found.metrics["confusion_matrix"] == [[1, 0], [1, 1]]
    assert found.metrics["support_per_class"] == {"c0": 2, "c1": 2}
    assert found.metrics["mcc"] == pytest.approx(2 / np.sqrt(8 * 10))
    assert found.metrics["log_loss"] is found.metrics["roc_auc"] is None

    found = measure({"label": LABELS}, predictions, "log_loss", 2, failure_value=9.0)
    assert (found.estimate, found.metrics["log_loss"], found.metrics["brier"], found.ci95) == (9, 9, None, None)
    found = measure({"value": LABELS}, {"value": LABELS, "missing": LAST})
    assert (found.estimate, found.n, set(found.metrics.values())) == (None, 4, {None})


def test_an_excluded_row_leaves_no_trace():
    truth = {"value": [0, 1, 2, 5], "group": [0, 3, 1, 3], "excluded": [1, 0, 0, 0]}
    found = measure(truth, {"value": [0, 2, 2, 3], "missing": [1, 0, 0, 0]})
    assert found == measure({"value": [1, 2, 5], "group": [1, 0, 1]}, {"value": [2, 2, 3]})


def test_a_split_scores_one_side_at_a_time():
    truth, predictions = {"label": LABELS, "private": [0, 1, 0, 1]}, {"label": [0, 1, 1, 0], "missing": LAST}
    early, final = (measure(truth, predictions, classes=2, final=final) for final in (False, True))
    assert (early.split, early.n, early.estimate, early.failures) == ("public", 2, 1, [])
    assert (final.split, final.n, final.estimate, final.failures[0].id) == ("private", 2, 0.5, "i00000003")


def test_an_empty_side_has_no_estimate():
    found = measure({"label": LABELS, "private": [0] * 4}, {"probabilities": SCORES}, None, 2, review=Review())
    assert (found.n, found.estimate, found.ci95, found.review) == (0, None, None, None)
    assert measure({"value": LABELS, "group": LABELS, "private": [0] * 4}, {"value": LABELS}).estimate is None


def test_each_region_gets_the_primary_metric():
    truth = {"label": LABELS, "region": [2, 2, 0, 0], "regions": ["x", "empty", "y"]}
    found = measure(truth, {"probabilities": [*SCORES[:3], [0, 0]], "missing": LAST}, "brier", 2)
    assert found.regions == [
        {"id": "x", "n": 2, "estimate": 2.0},
        {"id": "empty", "n": 0, "estimate": None},
        {"id": "y", "n": 2, "estimate": pytest.approx(0.025)},
    ]
