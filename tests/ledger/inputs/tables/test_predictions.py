"""Settled predictions, by id and by position."""

import io
import math

import numpy as np
import polars as pl
import pytest

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables import load_table, probability_classes, read_items
from evalledger.ledger.inputs.tables import row_pairs as pairing
from evalledger.verify.tasks.classification.settings import Review
from evalledger.verify.tasks.registry import task_named
from support.shared import shared
from support.table_reading import predicted, truth_of

PLAIN = TableOptions()
PROBABILITIES = {"probabilities": [[0.25, 0.75], [1, 0]]}


def npy(array, **keywords):
    np.save(stream := io.BytesIO(), array, **keywords)
    return stream.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "id,dog,cat\nb,0,1\na,0.75,0.25\n",
        "ID, Cat ,DOG\na,.25,.75\nb,1,0\n",
        "id,p_cat,p_dog,fold\na,0.25,0.75,3\nb,1,0,1\n",
        "id,cat_prob,dog_prob\na,0.25,0.75\nb,1,0\n",
        "id;cat;dog\na;0,250;0,750\nb;1,000;0,000\n",
        "id,prediction,label,cat,dog\na,dog,cat,0.25,0.75\nb,cat,cat,1,0\n",
        "id,dog\na,0.75\nb,0\n",
        "id,P(cat)\na,0.25\nb,1\n",
        '{"id":"a","probs":{"cat":0.25,"dog":0.75}}\n{"id":"b","probs":{"dog":0,"cat":1}}',
    ],
)
def test_probabilities_follow_the_declared_classes(file, text):
    assert predicted(file(text)) == PROBABILITIES


def test_values_are_kept_as_given(file):
    rows = predicted(file("id,cat,dog\na,1.00001,-0.0\nb,0.5,0.45\n"))["probabilities"]
    assert rows == [[1.00001, 0], [0.5, 0.45]]
    assert math.copysign(1, rows[0][1]) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,cat,dog\na,-1.5,2.5\nb,1,0\n", "logits"),
        ("id,cat,dog\na,25,75\nb,1,0\n", "percentages"),
        ("id,cat,dog\na,0.2,0.3\nb,1,0\n", "missing"),
        ("id,cat,dog\na,0.9,0.8\nb,1,0\n", "separate score"),
        ("id,cat,dog\na,nan,1\nb,1,0\n", "finite"),
        ("id,dog\na,1.2\nb,0\n", "sum to 1.2"),
        ("id,cat,Cat,dog\na,0,0,1\nb,0,0,1\n", "two columns"),
        ("id,prediction,cat,dog\na,cat,0.25,0.75\nb,cat,0.5,0.5\n", "contradicts"),
        ("id,probability\na,0.75\nb,0\n", "named as the class"),
        ("id,prediction\na,0.75\nb,cat\n", "name this one after its class"),
    ],
)
def test_what_are_not_probabilities(file, refused, text, words):
    [problem] = refused(predicted, file(text)).problems
    assert words in str(problem)


def test_a_class_without_a_column_is_refused(refused):
    table = {"id": [*"ab"], "x": [1, 0], "y": [0, 1]}
    assert "probabilities for 'z'" in str(refused(predicted, table, classes="xyz"))


@pytest.mark.parametrize("rules", [{"metric": "log_loss"}, {"review": Review([0.1], 1, "0")}])
def test_some_rules_need_probabilities(refused, rules):
    assert "needs" in str(refused(predicted, {"id": [*"ab"], "prediction": ["cat", "dog"]}, rules=rules))


def test_labels_match_loosely_only_where_that_is_unambiguous(refused):
    def codes(labels, classes):
        return predicted({"id": [*"ab"], "pred": labels}, classes=classes)["label"]

    assert codes([" BIG cat", "1.0"], ["1", "big_cat"]) == [1, 0]
    assert codes(["1.000000000000000000e+00", "0,0"], ["0", "1"]) == [1, 0]
    assert codes(["a ", "A"], ["A", "a"]) == [1, 0]
    assert "'CAT'" in str(refused(codes, ["CAT", "cat"], ["Cat", "cat"]))
    assert "'07'" in str(refused(codes, ["07", "7"], ["7", "8"]))


def test_named_columns(refused):
    table = {"key": [*"ab"], "id": [2, 1], "mine": [1.5, 2.5], "prediction": [0, 0]}
    assert predicted(table, classes=None, id_column="KEY", prediction_column="mine") == {"value": [1.5, 2.5]}
    assert "--prediction-column" in str(refused(predicted, table, classes=None, prediction_column="other"))


def test_missing_rows(file, refused):
    path = file("id,cat,dog\nc,0.5,0.5\nb,,\n")
    assert "--allow-missing" in str(refused(predicted, path, "abc"))
    expected = {"probabilities": [[0, 0], [0, 0], [0.5, 0.5]], "missing": [True, True, False]}
    assert predicted(path, "abc", allow_missing=True) == expected
    assert "empty" in str(refused(predicted, file("id,cat,dog\na,1,\n"), allow_missing=True))


@pytest.mark.parametrize(
    ("given", "published", "words"),
    [
        ("7", "007", "leading zeros"),
        ("1.2E+17", "120000000000000001", "rounded"),
        ("7.0", "7", "floats"),
        ("test/a.png", "a", "extension"),
        ("A", "a", "case"),
    ],
)
def test_damaged_ids_are_explained(refused, given, published, words):
    assert words in str(refused(predicted, {"id": [given], "prediction": ["cat"]}, [published]))


def test_long_lists_are_capped(refused):
    ids = [f"a{number}" for number in range(500)]
    problems = refused(predicted, {"id": ids, "prediction": ["cow"] * 500}, ids).problems
    assert (len(problems), problems[-1].message) == (21, "and 480 more rows with an unknown label")


@pytest.mark.parametrize("colliding", [False, True])
def test_shuffled_rows_find_their_items(monkeypatch, refused, colliding):
    if colliding:
        monkeypatch.setattr(pairing, "_hash_order", lambda ids: np.arange(len(ids)))
    numbers = np.random.default_rng(0).permutation(5000)
    ids = [f"{number:04}" for number in numbers]
    assert predicted({"id": ids, "prediction": numbers}, ids, None) == {"value": list(range(5000))}
    assert "duplicate" in str(refused(predicted, {"id": [ids[1], *ids[1:]], "prediction": numbers}, ids, None))


@pytest.mark.parametrize(
    ("names", "known", "expected"),
    [
        (["cat", "dog"], [], ["cat", "dog"]),
        (["p_cat", "p_dog"], [], ["cat", "dog"]),
        (["class_0", "class_1"], [], ["class_0", "class_1"]),
        (["class_0", "class_1"], ["0"], ["0", "1"]),
        (["Cat", "emu"], ["cat"], ["cat", "emu"]),
        (["height", "width"], ["cat"], None),
        (["prediction", "confidence"], [], None),
    ],
)
def test_classes_that_have_probabilities(names, known, expected):
    table = load_table({"id": [*"ab"], names[0]: [0.25, 1], names[1]: [0.75, 0], "fold": [0, 1]}, PLAIN)
    assert probability_classes(table, PLAIN, known) == expected


@pytest.mark.parametrize("array", [np.array([[0.25, 0.75], [1, 0]], kind, order="F") for kind in ("<f2", ">f8")])
def test_arrays_pair_by_position_only_when_told(file, refused, array):
    for source in (array, file(npy(array), "p.npy")):
        assert "--by-position" in str(refused(predicted, source))
        assert predicted(source, by_position=True) == PROBABILITIES
        assert "2 rows for 3 items" in str(refused(predicted, source, "abc", by_position=True))
        assert "2 columns for 3 classes" in str(refused(predicted, source, classes="xyz", by_position=True))


@pytest.mark.parametrize("pattern", ["{}", "img_{}.png"])
def test_unpadded_numbers_cannot_mispair(refused, pattern):
    ids = [pattern.format(number) for number in range(1, 11)]
    values = np.arange(1.0, 11)
    assert "sorted as text" in str(refused(predicted, values, ids, None, by_position=True))
    order = load_table({"id": ids}, PLAIN)
    assert predicted(values, ids, None, by_position=True, row_order=order) == {"value": [1, 10, *range(2, 10)]}


def test_columns_cannot_mispair_with_numbered_classes(refused):
    classes = sorted(map(str, range(11)))
    assert "sorted as text" in str(refused(predicted, np.eye(11)[:2], classes=classes, by_position=True))


def test_an_array_of_truth_gets_positions_as_ids():
    assert truth_of(np.arange(11), by_position=True) == {f"{number:02}": number for number in range(11)}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (npy(np.array([{}, {}]), allow_pickle=True), "pickled"),
        (npy(np.zeros(2)).replace(b"(2,), }" + b" " * 11, b"(200000000000,), }"), "promises"),
        (npy(np.zeros(2)) + b"\0" * 8, "promises"),
        (npy(np.zeros(2)).replace(b"'shape'", b"(((((((")[:140], "damaged"),
        (npy(np.zeros((2, 2, 2))), "not a table"),
        (npy(np.zeros(2, complex)), "not a table"),
    ],
    ids=["pickle", "too long", "too short", "damaged", "cube", "complex"],
)
def test_unsafe_arrays_are_refused(file, refused, data, words):
    assert words in str(refused(predicted, file(data, "p.npy"), by_position=True))


def test_real_float16_probabilities_are_kept_exactly():
    path = shared("data/mnist-label-errors/mnist_test_set_pyx.float16.npy")
    found = read_items(path.with_name("mnist.truth.csv"), PLAIN, task=task_named("classification"))
    assert predicted(path, found.items.ids, found.classes, by_position=True) == {
        "probabilities": np.load(path).tolist()
    }


def test_real_probabilities_give_the_published_number_of_errors():
    truth = truth_of(shared("data/cellreview/truth.csv"), "classification")
    classes = sorted(set(truth.values()))
    rows = predicted(shared("data/cellreview/predictions.csv"), truth, classes)["probabilities"]
    assert (pl.Series(classes).gather(np.argmax(rows, axis=1)) != pl.Series(list(truth.values()))).sum() == 544
