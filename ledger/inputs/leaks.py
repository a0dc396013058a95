"""Checks that a sealed truth is not given away by a public file list, or by another benchmark's truth."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from evalledger.commitments.digests import sha256_hex
from evalledger.schemas.primitives import ListedFile
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import Files
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import columns_of, table_task_of
from evalledger.verify.tasks.tables.task import Columns
lazy from evalledger.verify.tasks.arrays import decode_array
lazy from evalledger.verify.tasks.tables.records import as_text, read_array

_ROWS_COMPARED = 2_000
_ROWS_TO_RULE_OUT_CHANCE = 8
_AGREEMENT = 0.9
_TELLING_CHARACTERS = 20
_TELLING_SHARE = 0.1


def sorted_into_class_folders(files: Iterable[ListedFile], items: Items, classes: Sequence[str]) -> str | None:
    """An example, if most items have a listed file that lies in the folder of exactly one class."""
    names = {name.casefold() for name in classes}
    folders: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for file in files:
        *parents, name = file.path.split("/")
        for label in names.intersection(map(str.casefold, parents)):
            for key in (name, name.rpartition(".")[0]):
                folders[key][label] = file.path
    if not folders:
        return None
    placed = [found for item in items.ids if len(found := folders.get(item.rpartition("/")[2], {})) == 1]
    varied = len({label for found in placed for label in found}) > 1
    return next(iter(placed[0].values())) if varied and 2 * len(placed) > len(items) else None


def is_listed(listed: set[str], source: str | None, digests: Mapping[str, str]) -> bool:
    """Whether the truth's source, or every file of one of its regions, has a hash among the `listed` ones."""
    parts: defaultdict[str, set[str]] = defaultdict(set)
    for path, sha256 in digests.items():
        parts[path.partition("/")[0]].add(sha256)
    return source in listed or any(hashes <= listed for hashes in parts.values())


class Answers:
    """A truth, as something to hold against another. Its files are read only if that is needed."""

    def __init__(self, rules: Rules, items: Items, files: Files, digests: Mapping[str, str] | None = None) -> None:
        self._rules, self._items, self._files, self._digests = rules, items, files, digests

    def share_known_from(self, other: Answers) -> float:
        """Roughly what share of these answers the other truth gives away, whatever its rows or order of classes."""
        are_tables = table_task_of(self._rules) and table_task_of(other._rules)
        if are_tables and (self._columns.records or other._columns.records):
            return max(self._share_by_text(other), *(self._share_by_id(other, plain) for plain in (_plain, _lone_key)))
        if not (are_tables and self._columns.answers == other._columns.answers):
            return float(self._hashes == other._hashes)
        return self._share_by_id(other, lambda answer: answer)

    def _share_by_text(self, other: Answers) -> float:
        """Long answers are known again under any ids."""
        if not (self._columns.records and other._columns.records):
            return 0.0
        ours, theirs = (
            {text for text in map(_plain, each._column) if isinstance(text, str) and len(text) >= _TELLING_CHARACTERS}
            for each in (self, other)
        )
        shared, least = len(ours & theirs), min(len(ours), len(theirs))
        is_telling = shared >= min(least, _ROWS_TO_RULE_OUT_CHANCE) and shared >= _TELLING_SHARE * least
        return shared / len(self._items) if is_telling else 0.0

    def _share_by_id(self, other: Answers, plain: Callable[[Any], Hashable]) -> float:
        few, many = sorted((self, other), key=lambda each: len(each._items))
        rows, pairs = range(0, len(few._items), max(1, len(few._items) // _ROWS_COMPARED)), []
        for row in rows:
            item, ids = few._items.ids[row], many._items.ids
            if (place := bisect_left(ids, item)) < len(ids) and ids[place] == item:
                pair = plain(few._answer(row)), plain(many._answer(place))
                pairs += [] if None in pair else [pair]
        if not pairs:
            return 0.0
        if len(pairs) < _ROWS_TO_RULE_OUT_CHANCE:
            return float(self._items.data == other._items.data and all(ours == theirs for ours, theirs in pairs))
        return len(pairs) / len(rows) * len(few._items) / len(self._items) if _kappa(pairs) >= _AGREEMENT else 0.0

    def changed_from(self, earlier: Answers) -> int:
        """How many rows differ from an earlier version of the same table."""
        pairs = zip(self._column, earlier._column, strict=True)
        return sum(now != then for now, then in pairs if now == now or then == then)

    @cached_property
    def _columns(self) -> Columns:
        return columns_of(self._rules)

    @cached_property
    def _hashes(self) -> list[str]:
        return sorted(self._digests.values() if self._digests else map(sha256_hex, self._files.values()))

    def _answer(self, row: int) -> Any:
        classes = self._columns.classes
        return classes[int(self._column[row])].casefold() if classes else self._column[row]

    @cached_property
    def _column(self) -> Sequence[Any]:
        name, dtype = self._columns.answers
        if self._columns.records:
            return read_array(self._files, name, len(self._items))
        targets = self._columns.targets or []
        array = decode_array(self._files[name], dtype, (len(self._items), *[len(targets)] * bool(targets)), name)
        if targets:  # one number for each row, the same whatever the order of the targets
            order = sorted(range(len(targets)), key=targets.__getitem__)
            array = sum((array[:, place] * (2 + rank) ** 0.5 for rank, place in enumerate(order)), 0 * array[:, 0])
        column: Sequence[float] = array.data
        return column


def _plain(answer: Any) -> Hashable:
    """An answer without the form that a reader or a scorer gave it."""
    while answer and isinstance(answer, list | dict):
        answer = (
            next(iter(answer.values() if isinstance(answer, dict) else answer))
            if _is_wrapper(answer)
            else as_text(answer)
        )
    if (text := as_text(answer)) is None:
        return None
    try:
        return number if math.isfinite(number := float(text)) else text.casefold()
    except ValueError:
        return " ".join(text.casefold().split())


def _lone_key(answer: Any) -> Hashable:
    """As `_plain`, where the answer is an object's only key, as in {document: grade}."""
    return _plain(next(iter(answer)) if isinstance(answer, dict) and len(answer) == 1 else answer)


def _is_wrapper(answer: list[Any] | dict[str, Any]) -> bool:
    """Whether it is a list of references, or holds just one thing."""
    return (isinstance(answer, list) and isinstance(answer[0], str)) or len(answer) == 1


def _kappa(pairs: list[tuple[Hashable, Hashable]]) -> float:
    """Cohen's kappa. Two unrelated truths with ids 1, 2, 3 and one common class agree often, but not beyond chance."""
    ours, theirs = (Counter(side) for side in zip(*pairs, strict=True))
    chance = sum(count * theirs[answer] for answer, count in ours.items()) / len(pairs) ** 2
    observed = sum(first == second for first, second in pairs) / len(pairs)
    return (observed - chance) / (1 - chance) if chance < 1 else 0.0
