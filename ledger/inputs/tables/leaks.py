"""Leak checks: whether a benchmark's public ids, their order or its class list give its sealed answers away.

Each check wants a large effect, and evidence that chance would supply about once in a million truths.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.ledger.inputs.tables.orders import Listing, Order, id_orders, listed_orders, sample_rows, seeded
from evalledger.ledger.inputs.tables.row_pairs import index_of
from evalledger.ledger.inputs.tables.table import Rows
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.manifest import Leak
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.arrays import CODES, FLAGS, decode_array
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import columns_of, table_task_of
from evalledger.verify.tasks.tables.records import as_text

MIN_ORDERED_ITEMS = 30

_EVIDENCE = math.log(1e6)
_NEIGHBOUR_KAPPA = 0.5
_SAME_WORDS_KAPPA = 0.8
_TREND = 0.95
_TREND_SIGMAS = 5
_IDS_COMPARED = 6_000
_ANSWERS_COMPARED = 1_000
_ANSWER_CHARACTERS = 200
_SPELLED_SHARE = 0.2
_NEARLY_ALL = 0.9
_IDS_TO_RULE_OUT_CHANCE = 8
_SINGLETON_MARGIN = 6

_WORD = re.compile(r"[^\W\d_]+|\d+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_NUMBER = re.compile(r"(?<![0-9])(?=([0-9]+)(\.[0-9]+)?)")

_REMEDIES: dict[Leak, str] = {
    "ids": "Rename the items at random",
    "order": "Give the items random ids, or shuffle them if they have none",
    "classes": "List every possible class with --classes, or score free text with --scorer answers",
}


@dataclass(frozen=True)
class Truth:
    """Sorted ids with their answers: indices into `classes`, or else values. Before sealing there may be none."""

    ids: pl.Series
    classes: Sequence[str] | None
    answers: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None

    @classmethod
    def settled(cls, rules: Rules, items: Items, files: Mapping[str, bytes | Path]) -> Truth:
        """From a settled table, without the items that do not count. Of several targets it has the first."""

        def column(name: str, dtype: str, *width: int) -> NDArray[Any] | None:
            data = files.get(name)
            return decode_array(data, dtype, (len(items), *width), name) if isinstance(data, bytes) else None

        columns = columns_of(rules)
        if columns.records and isinstance(data := files[columns.answers[0]], bytes):
            return cls.of_records(index_of(items).ids, msgspec.json.decode(data), column("group.npy", CODES))
        answers = column(*columns.answers, *([len(columns.targets)] if columns.targets else []))
        if answers is not None and columns.targets:
            answers = answers[:, 0]
        truth = cls(index_of(items).ids, columns.classes, answers, column("group.npy", CODES))
        absent = [flags for name in ("excluded.npy", "unscored.npy") if (flags := column(name, FLAGS)) is not None]
        return truth.only(~np.logical_or.reduce(absent)) if absent else truth

    @classmethod
    def of_records(cls, ids: pl.Series, answers: list[Any], groups: NDArray[Any] | None) -> Truth:
        """Each distinct answer is taken as a class. Of a list it has the first, and of many classes a sample."""
        texts = [as_text(each[0] if each and isinstance(each, list) else each) for each in answers]
        rows = np.flatnonzero([each is not None for each in texts])
        if len(set(texts)) > _ANSWERS_COMPARED:
            rows = rows[:: -(len(rows) // -_ANSWERS_COMPARED)]
        kept = [(texts[row] or "")[:_ANSWER_CHARACTERS] for row in rows.tolist()]
        codes = {text: code for code, text in enumerate(dict.fromkeys(kept))}
        found = np.array([codes[text] for text in kept], np.int32)
        return cls(ids.gather(rows), list(codes), found, None if groups is None else groups[rows])

    def only(self, kept: NDArray[np.bool_]) -> Truth:
        answers, groups = (None if column is None else column[kept] for column in (self.answers, self.groups))
        return self if kept.all() else Truth(self.ids.filter(kept), self.classes, answers, groups)


def can_leak(rules: Rules) -> bool:
    """A public truth is no secret, and a prospective one does not exist while predictions are made."""
    return bool(table_task_of(rules)) and rules.visibility != "public" and not rules.prospective


def find_leaks(truth: Truth, listings: Iterable[Listing] = ()) -> dict[Leak, str]:
    """Each kind of leak found, with its cause. No cause quotes an id or an answer, since errors end up in logs."""
    ids, classes, answers = truth.ids, truth.classes, truth.answers
    spelled = f"the ids give their {'labels' if classes else 'values'} away, and ids are public"
    if answers is None:
        return {"ids": spelled} if classes and _name_their_classes(ids, classes) else {}
    if not len(answers) or (answers == answers[0]).all():
        return {}
    leaks: dict[Leak, str] = {}
    if _spell_labels(ids, answers, classes) if classes else _spell_values(ids, answers):
        leaks["ids"] = spelled
    # Ids that spell their answers also sort by them, which is no second leak.
    orders: Iterator[Order] = chain(() if leaks else id_orders(ids), listed_orders(ids, listings))
    for name, rows in orders if len(ids) >= MIN_ORDERED_ITEMS else ():
        if classes and _in_runs(answers[rows], None if truth.groups is None else truth.groups[rows]):
            leaks["order"] = f"{name}, neighbouring ids share a class far more often than chance"
        elif not classes and _in_trend(answers[rows]):
            leaks["order"] = f"{name}, the ids rank the values"
        if "order" in leaks:
            break
    if classes and not leaks and _words_predict_labels(ids, answers):
        leaks["ids"] = spelled
    if classes and np.count_nonzero(np.bincount(answers) == 1) >= len(classes) / 2 + _SINGLETON_MARGIN:
        leaks["classes"] = "most classes are the answer to just one item, and the class list is public"
    return leaks


def refuse_leaks(leaks: dict[Leak, str], rules: Rules, accepted: Collection[Leak], *, published: bool) -> None:
    """Raise `BadInput` with every leak that the organiser has not accepted."""
    task = table_task_of(rules)
    then = ", and publish again under a new id" if published else ""
    problems = [
        Problem(cause, remedy=f"{_REMEDIES[kind]}{then}. To go on regardless, pass --accept-leak {kind}.")
        for kind, cause in leaks.items()
        if task and kind in task.leak_checks and kind not in accepted
    ]
    if problems:
        raise BadInput(problems)


def _in_runs(codes: NDArray[Any], groups: NDArray[Any] | None = None, least: float = _NEIGHBOUR_KAPPA) -> bool:
    """Whether neighbours share a class far more often than in a shuffle."""
    if len(codes) < MIN_ORDERED_ITEMS or (kappa := _neighbour_kappa(codes)) < least:
        return False
    # The likelihood ratio of "repeat the last class with probability kappa" to independent draws.
    counts, same = np.bincount(codes), codes[1:] == codes[:-1]
    repeats, kappa = np.bincount(codes[1:][same], minlength=len(counts)), min(kappa, 1 - 1 / len(codes))
    gains = np.log(1 - kappa + kappa * len(codes) / np.maximum(counts, 1))
    if repeats @ gains + np.count_nonzero(~same) * math.log(1 - kappa) < _EVIDENCE:
        return False
    if groups is None:
        return True
    # The rules say that a group's items are alike, so the runs must reach from one group to the next.
    firsts = codes[np.append(True, ~same | (groups[1:] != groups[:-1]))]
    return len(firsts) < 2 * int(np.count_nonzero(counts)) or _neighbour_kappa(firsts) >= least


def _neighbour_kappa(codes: NDArray[Any]) -> float:
    """How far the agreement of neighbours goes from that of a shuffle (0) to always (1)."""
    counts = np.bincount(codes)
    chance = float(counts @ (counts - 1)) / (len(codes) * (len(codes) - 1))
    return (float(np.mean(codes[1:] == codes[:-1])) - chance) / (1 - chance) if chance < 1 else 0.0


def _in_trend(values: NDArray[Any]) -> bool:
    """Whether Spearman's correlation with position is near the most that ties allow. A mere time series is not."""
    values = values[sample_rows(len(values))]
    if len(values) < MIN_ORDERED_ITEMS or (values == values[0]).all():
        return False
    ranks, places = pl.Series(values).rank().to_numpy(), np.arange(len(values))
    found, most = (abs(np.corrcoef(each, places)[0, 1]) for each in (ranks, np.sort(ranks)))
    return bool(found >= _TREND * most and found * math.sqrt(len(values) - 1) >= _TREND_SIGMAS)


def _words_predict_labels(ids: pl.Series, codes: NDArray[Any]) -> bool:
    """Whether ids that differ only in their numbers share a class, as with `17_pos.jpg` for the class `1`."""
    rows = seeded().permutation(sample_rows(len(ids)))
    words = ids.gather(rows).str.replace_all("[0-9]+", "").to_frame("words").with_columns(row=rows)
    return _in_runs(codes[words.sort("words", maintain_order=True)["row"].to_numpy()], least=_SAME_WORDS_KAPPA)


def _spell_labels(ids: pl.Series, codes: NDArray[Any], classes: Sequence[str]) -> bool:
    """Whether ids hold their label as a word, overall or in one class. The sample keeps rare classes."""
    counts = np.bincount(codes)
    quota = max(2, _IDS_COMPARED // int(np.count_nonzero(counts)))
    rows = np.flatnonzero(seeded().random(len(codes)) < (quota / np.maximum(counts, 1))[codes])
    ids, codes = ids.gather(rows), codes[rows]
    words, names = [_words(item) for item in ids], {code: _words(classes[code]) for code in set(codes.tolist())}
    own, margins, fresh = _mentions(
        codes, lambda row, code: words[row].count(names[code]) if names[code].strip() else 0
    )
    if _beyond_chance(margins[fresh]):
        return True
    if any(_beyond_chance(margins[fresh & (codes == code)], _EVIDENCE + math.log(len(names))) for code in names):
        return True
    # A few ids are too few for a test, but a whole word is no accident. `spam` is in `not spam`, so one class will do.
    short = all(len(name.strip()) <= 2 for name in names.values())
    if short and len(ids) < _IDS_TO_RULE_OUT_CHANCE and not ids.str.contains(r"[/\\]").all():
        return False
    if np.mean(own > 0) < (1 if short else _NEARLY_ALL) or (margins < 0).any():
        return False
    return any((margins[codes == code] > 0).all() for code in names)


def _spell_values(ids: pl.Series, values: NDArray[Any]) -> bool:
    """Whether ids hold their value, perhaps rounded or without its sign, as `34_portrait.jpg` holds an age."""
    rows = sample_rows(len(ids), _IDS_COMPARED)
    numbers = [
        [(float(whole + part), 0.5 * 0.1 ** len(part[1:])) for whole, part in _NUMBER.findall(item)]
        for item in ids.gather(rows)
    ]

    def count(row: int, value: float) -> int:
        return sum(abs(number - abs(value)) <= slack for number, slack in numbers[row])

    _, margins, fresh = _mentions(values[rows], count)
    return _beyond_chance(margins[fresh])


def _mentions(answers: NDArray[Any], count: Callable[[int, Any], int]) -> tuple[Rows, Rows, NDArray[np.bool_]]:
    """How often each row's answer is in its id, and by what margin that beats the id of a row with another answer.

    The mask picks the comparisons that are fresh evidence, since a few ids may serve as everyone's decoy.
    """
    random, order = seeded(), np.argsort(answers, kind="stable")
    start, end = np.searchsorted(answers[order], answers), np.searchsorted(answers[order], answers, side="right")
    others = np.maximum(1, len(answers) - (end - start))
    decoys = order[(end + random.integers(others)) % len(answers)]
    own, decoy = (np.array([*map(count, rows, answers.tolist(), strict=True)]) for rows in (range(len(order)), decoys))
    shuffled, fresh = random.permutation(len(answers)), np.zeros(len(answers), bool)  # or early ids would be favoured
    pairs = pl.DataFrame({"decoy": decoys[shuffled], "answer": answers[shuffled]})
    fresh[shuffled] = pairs.select(pl.struct("*").is_first_distinct()).to_series().to_numpy()
    return own, own - decoy, fresh


def _beyond_chance(margins: Rows, needed: float | None = None) -> bool:
    """A sign test, by Chernoff's bound. Over all rows each id is a decoy too, and so its luck counts twice."""
    needed = needed or (1 if (margins > 0).all() else 2) * _EVIDENCE
    wins, losses = np.count_nonzero(margins > 0), np.count_nonzero(margins < 0)
    evidence = sum(side * math.log(2 * side / (wins + losses)) for side in (wins, losses) if side)
    return bool(wins - losses >= _SPELLED_SHARE * len(margins) and evidence >= needed)


def _name_their_classes(ids: pl.Series, classes: Sequence[str]) -> bool:
    """Without labels: whether nearly all ids hold the name of one class. Numbers and single letters prove nothing."""
    names = {word for name in classes if len(word := _words(name).strip()) > 1 and word.isalpha()}
    held = [names.intersection(_words(item).split()) for item in ids.gather(sample_rows(len(ids), _IDS_COMPARED))]
    named = [each.pop() for each in held if len(each) == 1]
    return len(named) >= _NEARLY_ALL * len(held) and 1 < len(set(named)) < len(ids)


def _words(text: str) -> str:
    return f" {'  '.join(_WORD.findall(_LEADING_ZEROS.sub('', _CAMEL_HUMP.sub(' ', text)).casefold()))} "
