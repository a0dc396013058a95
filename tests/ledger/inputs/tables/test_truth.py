"""Items, classes and settled truth."""

import pytest

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables import guess_task, load_table, read_items, settle_truth
from evalledger.ledger.inputs.tables.leaks import find_leaks
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import task_named
from support.shared import shared
from support.table_reading import arrays, truth_of
from support.table_rules import table_rules

PLAIN = TableOptions()
TRUTH = {
    "id": ["c", "a", "b", "d"],
    "label": ["dog", "cat", "dog", "cat"],
    "Patient": ["Ann", "Zoe", "Ann", "Bo"],
    "region": ["é", "z", "Z", "z"],
    "split": ["Private", "public", "public", "private"],
}


def settle(source, ids="abcd", correction=False, options=PLAIN, **rules):
    return settle_truth(source, table_rules(["cat", "dog"], **rules), Items.of(ids), options, correction=correction)


def items_of(ids, labels):
    return read_items({"id": ids, "label": labels}, PLAIN, task=task_named("classification"))


def test_every_array_follows_the_items():
    assert arrays(settle(TRUTH, group_by="patient")) == {
        "label": [0, 1, 1, 0],
        "group": [0, 1, 1, 2],
        "region": [1, 0, 2, 1],
        "regions.json": '["Z","z","é"]'.encode(),
        "private": [False, False, True, True],
    }


def test_only_a_correction_may_drop_items(refused):
    assert "'0'" in str(refused(settle, TRUTH, "0abcd"))
    settled = arrays(settle(TRUTH, "0abcd", correction=True, group_by="patient"))
    assert settled.pop("excluded") == [True, False, False, False, False]
    assert settled["group"] == [0, 0, 1, 1, 2]
    assert [settled[name][0] for name in ("label", "region", "private")] == [0, 0, 0]


def test_a_split_is_public_and_private_or_passed_over(refused):
    other = TRUTH | {"split": ["test"] * 4}
    assert "private.npy" not in settle(other).files
    assert "All 4 rows are scored together (4 'test')" in settle(other).notes[0]
    assert "unknown split" in str(refused(settle, other, options=TableOptions(split_column="split")))
    assert "row 2: unknown split 'x'" in str(refused(settle, TRUTH | {"split": ["public", "x", "private", "public"]}))
    assert "private.npy" not in settle(TRUTH | {"split": ["public"] * 4}, feedback="scores").files
    assert "private.npy" not in settle(TRUTH | {"split": ["private"] * 4}).files
    assert "every row" in str(refused(settle, TRUTH | {"split": ["private"] * 4}, feedback="scores"))


def test_all_problems_come_at_once(file, refused):
    path = file("id,label,region\na,cat,n\na,cow,n\nx,dog,\n")
    problems = refused(settle, path, "ab", group_by="patient").problems
    expected = [(3, "duplicate"), (4, "unknown id"), (None, "missing"), (3, "'cow'"), (1, "patient"), (4, "region")]
    for problem, (line, words) in zip(problems, expected, strict=True):
        assert (problem.line, words in problem.message, bool(problem.remedy)) == (line, True, True)


def test_too_many_regions_or_classes(refused):
    ids = [f"{number:05}" for number in range(10_001)]
    assert "limit" in str(refused(settle, {"id": ids, "label": ["cat"] * len(ids), "region": ids}, ids))
    assert "limit" in str(refused(items_of, ids, ids))


def test_ids_are_sorted_by_code_point():
    ids = ["\U0001f600", "\uff5e", "a", "B", "10", "9"]
    assert read_items({"id": ids}, PLAIN, task=task_named("none")).items.ids == sorted(ids)


def test_spellings_of_one_class(refused):
    assert items_of([*"abcd"], ["cat ", "cat", "1.0", "1"]).classes == ["1", "cat"]
    assert items_of([*"abc"], [10, 9, -1]).classes == ["-1", "9", "10"]
    assert truth_of({"id": [*"ab"], "label": ["NA", "None"]}, "classification") == {"a": "NA", "b": "None"}
    assert "'Cat' (row 1), 'cat' (row 2)" in str(refused(items_of, [*"ab"], ["Cat", "cat "]))
    assert "row 2: the label is empty" in str(refused(items_of, [*"ab"], [1.0, float("nan")]))


def test_labels_are_checked_against_declared_classes(refused):
    table = {"id": [*"ab"], "label": ["a", "A"]}
    assert read_items(table, PLAIN, task=task_named("classification"), classes=["a", "A"]).classes == ["a", "A"]
    assert "unknown label" in str(
        refused(read_items, table, PLAIN, task=task_named("classification"), classes=["x", "y"])
    )


@pytest.mark.parametrize(
    ("pattern", "classes", "expected"),
    [
        ("{label}/{n}.jpg", ["cat", "dog"], True),
        ("cat_vs_dog/{label}.{n}.jpg", ["cat", "dog"], True),
        ("img{n}{label}", ["Cat", "Dog", "Big Emu"], True),
        ("{label}/{n}", ["spam", "not_spam"], True),
        ("{label}/{n}.png", ["0", "1"], True),
        ("cat_vs_dog/{n}.jpg", ["cat", "dog"], False),
        ("0_1_{n}", ["0", "1"], False),
        ("10{n}", ["0", "1"], False),
        ("data{n}", ["a", "d"], False),
    ],
)
def test_ids_that_give_labels_away(pattern, classes, expected):
    labels = classes * 20
    ids = [pattern.format(label=label, n=n) for n, label in enumerate(labels)]
    assert list(find_leaks(items_of(ids, labels).truth(None))) == ["ids"] * expected


@pytest.mark.parametrize("name", ["semeval2018-task12/", "cellreview/", "mnist-label-errors/mnist."])
def test_real_ids_raise_no_alarm(name):
    found = read_items(shared(f"data/{name}truth.csv"), PLAIN, task=task_named("classification"))
    found.items.check(in_order=True)
    assert (find_leaks(found.truth(None)), found.holds_truth) == ({}, True)


@pytest.mark.parametrize(
    ("name", "cells", "task"),
    [
        ("label", [1, 2, 3, 4], "classification"),
        ("value", [0, 1, 0, 1], "regression"),
        ("target", ["a", "b", "c", "d"], "classification"),
        ("target", [0, 1, 0, 1], "classification"),
        ("target", [0.5, 1, 2, 3], "regression"),
        ("target", [10, 20, 35, 47], None),
        ("label", [0.5, 1.5, 2.5, 3.5], None),
    ],
)
def test_the_task_is_guessed_only_without_doubt(refused, name, cells, task):
    table = load_table({"id": [*"abcd"], name: cells}, PLAIN)
    assert guess_task(table, PLAIN) == task if task else "--task" in str(refused(guess_task, table, PLAIN))


@pytest.mark.parametrize(("cell", "words"), [("#DIV/0!", "spreadsheet"), ("NaN", "--unscored-label")])
def test_a_cell_with_no_value_does_not_become_a_class(refused, cell, words):
    [problem] = refused(items_of, [*"abc"], ["0", cell, "1"]).problems
    assert ("row 2" in str(problem), words in str(problem)) == (True, True)


def test_a_faulty_one_hot_row_is_named(file, refused):
    path = file("id,x,y,z,Remarks\na,1,0,0,\nb,0,1.0,0,fine\nc,0,1,1,\nd,0,0,1,\n")
    assert [problem.line for problem in refused(truth_of, path, "classification").problems] == [4]
