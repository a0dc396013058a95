"""The leak checks, on truths that leak and on truths that only look as if they might."""

import numpy as np
import polars as pl
import pytest

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables import read_items
from evalledger.ledger.inputs.tables.leaks import MIN_ORDERED_ITEMS, Truth, find_leaks
from evalledger.verify.tasks.registry import task_named
from support.shared import shared


@pytest.fixture
def random():
    return np.random.default_rng(7)


def leaks(ids, answers, *, task="classification", classes=None, groups=None):
    table = {"id": list(ids), "label" if task == "classification" else "value": list(answers)}
    table |= {} if groups is None else {"patient": list(groups)}
    return list(find_leaks(read_items(table, TableOptions(), task=task_named(task), classes=classes).truth("patient")))


def opaque(random, count):
    return [f"{number:012x}" for number in random.integers(1 << 48, size=count)]


@pytest.mark.parametrize("plain", [0.01, 0.1, 0.5])
@pytest.mark.parametrize(
    ("pattern", "classes"),
    [
        ("{id}_{label}.jpg", ["cat", "dog"]),
        ("{id}-{label:0>3}", ["1", "2", "3"]),
        ("{id}/{label}", ["spam", "not spam"]),
    ],
)
def test_exceptions_do_not_hide_ids_that_spell_labels(random, pattern, classes, plain):
    labels = random.choice(classes, 400).tolist()
    ids = [pattern.format(id=id, label=label) for id, label in zip(opaque(random, 400), labels, strict=True)]
    ids[: int(400 * plain)] = opaque(random, int(400 * plain))
    assert leaks(ids, labels) == ["ids"]


def test_one_rare_class_that_is_marked(random):
    labels = random.permutation(["fraud"] * 40 + ["fine"] * 20_000)
    ids = [id + "-fraud" * (label == "fraud") for id, label in zip(opaque(random, len(labels)), labels, strict=True)]
    assert leaks(ids, labels) == ["ids"]


def test_a_word_that_stands_for_the_class(random):
    labels = random.integers(2, size=200)
    assert leaks([f"{n}_{('neg', 'pos')[label]}.txt" for n, label in enumerate(labels)], labels) == ["ids"]


@pytest.mark.parametrize("pattern", ["{n:05}", "img{n}.png", "{id}_{n}", "x{n}_{id}"])
@pytest.mark.parametrize(("classes", "each"), [(2, 20), (3, 100), (1000, 5)])
def test_ids_numbered_class_by_class(random, pattern, classes, each):
    labels = [f"c{code}x" for code in np.repeat(random.permutation(classes) + 10_000, each)]
    letters = ["".join(random.choice([*"ghijklmnop"], 8)) for _ in labels]
    ids = [pattern.format(n=n, id=id) for n, id in enumerate(letters)]
    assert leaks(ids, labels) == ["order"]
    assert leaks(ids, random.permutation(labels)) == []


def test_order_with_noise_or_a_rare_class(random):
    noisy = np.where(random.random(500) < 0.1, random.choice([*"ab"], 500), np.repeat([*"ab"], 250))
    assert leaks(map(str, range(500)), noisy) == ["order"]
    assert leaks(map(str, range(5000)), ["a"] * 4990 + ["b"] * 10) == ["order"]


def test_order_that_is_no_leak(random):
    for count in range(2, MIN_ORDERED_ITEMS):
        assert leaks((f"i{n:02}" for n in range(count)), sorted("ab" * count)[count // 2 :][:count]) == []
    assert leaks(map(str, range(1000)), "ab" * 500) == []
    assert leaks(map(str, range(5000)), ["a"] * 100 + ["b"] * 2 + ["a"] * 4898) == []
    slightly_sticky = np.cumsum(random.random(20_000) < 0.4) % 2
    assert leaks(map(str, range(20_000)), slightly_sticky) == []


def test_declared_groups_may_be_alike_but_not_sorted_by_class(random):
    groups = np.repeat(np.arange(100, 160), 10)
    ids, labels = [f"p{group}-{n}" for n, group in enumerate(groups)], np.repeat(random.choice([*"ab"], 60), 10)
    assert leaks(ids, labels) == ["order"]
    assert leaks(ids, labels, groups=groups) == []
    assert leaks(ids, sorted(labels), groups=groups) == ["order"]
    assert leaks(ids, sorted(labels), groups=sorted(labels)) == ["order"]


def test_values(random):
    values, ids = random.normal(50, 20, 300).round(2), opaque(random, 300)
    numbered = [f"s{n}" for n in range(300)]
    assert leaks(numbered, values, task="regression") == []
    assert leaks(numbered, sorted(values, reverse=True), task="regression") == ["order"]
    assert leaks(numbered, np.sin(np.arange(300) / 5), task="regression") == []
    for pattern in ("{}_{}.png", "{}_{:.0f}", "{}_{:.1f}"):
        assert leaks(map(pattern.format, ids, values, strict=True), values, task="regression") == ["ids"]


def test_a_class_list_that_is_the_answers(random):
    answers = [f"answer {letters}" for letters in opaque(random, 100)]
    assert leaks(opaque(random, 100), answers) == ["classes"]
    assert leaks(opaque(random, 200), answers + ["yes", "no"] * 50) == ["classes"]
    assert leaks(opaque(random, 20), answers[:20], classes=answers) == []
    assert leaks(opaque(random, 10), range(10)) == []
    assert leaks(map(str, range(50_000)), random.permutation(np.repeat(np.arange(1000), 50))) == []


def test_random_truths_raise_no_alarm(random):
    for _ in range(150):
        count, classes = int(random.choice([12, 30, 40, 100, 500])), int(random.choice([2, 3, 10]))
        pattern = random.choice(["{0}", "q{0:04}", "scan_{1}_{0}", "{2}"])
        ids = pl.Series([pattern.format(n, n % 3, id) for n, id in enumerate(opaque(random, count))]).sort()
        codes = random.choice(classes, count, p=random.dirichlet(np.ones(classes)))
        assert find_leaks(Truth(ids, [*map(str, range(classes))], codes)) == {}
        assert find_leaks(Truth(ids, None, codes.astype(float))) == {}


def test_real_values_raise_no_alarm():
    found = read_items(shared("data/sampl6-logp/truth.csv"), TableOptions(), task=task_named("regression"))
    assert find_leaks(found.truth(None)) == {}


def test_a_rare_class_and_a_digit_in_the_first_ids_raise_no_alarm(random):
    ids = [f"scan_{n // 500}_{n}" for n in range(1000, 2500)]
    for share in (0.02, 0.05, 0.1):
        assert leaks(ids, random.choice([2, 3], 1500, p=[1 - share, share])) == []
