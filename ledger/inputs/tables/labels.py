"""Matches labels with classes, and finds the classes in a column."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.ledger.inputs.tables.cells import cleaned, is_sheet_error, read_names, unfit, unguarded
from evalledger.ledger.inputs.tables.findings import LEAVE_EMPTY, MAX_LISTED, Findings, listed, shown, where
from evalledger.ledger.inputs.tables.table import Column
from evalledger.schemas.manifest import MAX_CLASSES

_WHOLE = re.compile(r"(-?[0-9]+)[.,]0+")
_SCIENTIFIC = re.compile(r"-?[0-9](\.[0-9]+)?[eE]\+0[0-9]")
_NO_VALUE = r"(?i)^(nan?|n/a|null|-?inf)$"
_BOOLEANS = {"false": "0", "true": "1"}
_TAG_BREAK = re.compile(r"[\s,;|]+")
_SPACES = re.compile(r"(?<![0-9])[\s_]+|[\s_]+(?![0-9])")


class ClassIndex:
    """Finds a class by its exact name, or else by a loose spelling that fits no other."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._exact = {name: code for code, name in enumerate(classes)}
        self._plain: dict[str, int] = {}
        self._loose: dict[str, int] = {}
        for code, name in enumerate(classes):
            for index, key in ((self._plain, _plain(name)), (self._loose, _loose(name))):
                index[key] = -1 if key in index else code

    def code(self, label: str | None) -> int:
        """-1 if no class fits, or several do."""
        if label is None:
            return -1
        if label in self._exact:
            return self._exact[label]
        return self._plain.get(_plain(label), self._loose.get(_loose(label), -1))

    def codes(self, labels: pl.Series) -> list[int]:
        spellings = zip(labels, cleaned(unguarded(labels)), strict=True)
        return [code if (code := self.code(label)) >= 0 else self.code(bare) for label, bare in spellings]


def read_codes(
    column: Column, classes: Sequence[str], findings: Findings, *, skipped: pl.Series | None = None
) -> NDArray[np.int32]:
    """Each row's class. It is -1 in a row that is reported or skipped."""
    text = column.text().fill_null("")
    spellings = text.unique()
    known = ClassIndex(classes).codes(spellings)
    codes: NDArray[np.int32] = text.replace_strict(spellings, known, return_dtype=pl.Int32).to_numpy()
    unknown = np.flatnonzero(codes < 0 if skipped is None else (codes < 0) & ~skipped.to_numpy())
    remedy = f"The classes are {listed(classes, 12)}." + ("" if skipped is None else LEAVE_EMPTY)
    if any(re.fullmatch(r"0[.,]\d*[1-9]\d*", text[int(row)].strip()) for row in unknown[:MAX_LISTED]):
        remedy += " If these are probabilities, give a column for each class, or name this one after its class."
    elif len(unknown):
        remedy += " An organiser can list a class that the truth lacks with --classes."

    def describe(row: int) -> str:
        return f"unknown label {shown(text[row])}" if text[row].strip() else "the label is empty"

    findings.add_rows(unknown, "rows with an unknown label", describe, remedy)
    return codes


def find_classes(column: Column, findings: Findings) -> list[str]:
    """The classes in a column. Only the user knows whether `a` and `A` are two, so that is put to them."""
    spellings = column.text().unique()
    if len(spellings) > 4 * MAX_CLASSES:
        findings.add(f"has more than the limit of {MAX_CLASSES:,} classes", "If these are numbers, use regression.")
        return []
    names = cleaned(spellings)
    if names.has_nulls() or unfit(names).any() or is_sheet_error(names).any():
        read_names(column, "label", findings)
    words = names.filter(names.cast(pl.Float64, strict=False).is_finite().not_().fill_null(True)).drop_nulls()
    if 0 < len(words) < names.count() - 1 and words.str.contains(_NO_VALUE).all():
        text = cleaned(column.text())
        findings.add_rows(
            where(text.is_in(words.implode())),
            "such labels",
            lambda row: f"the label {shown(text[row])}, among numbers, may be a class or stand for no answer",
            "To leave such rows out, name it with --unscored-label. If it is a class, list it with --classes.",
        )
    shortest = {_plain(name): name for name in sorted(names.drop_nulls(), key=lambda name: (-len(name), name))}
    alike = defaultdict(list)
    for name in shortest.values():
        alike[_loose(name)].append(name)
    for group in sorted(sorted(group) for group in alike.values() if len(group) > 1)[:MAX_LISTED]:
        text = cleaned(column.text())
        places = ", ".join(f"{shown(name)} ({findings.place(text.index_of(name) or 0)})" for name in group[:5])
        remedy = "Spell each class one way, or list the classes with --classes."
        findings.add(f"these labels may be one class or several: {places}", remedy)
    if len(shortest) > MAX_CLASSES:
        findings.add(f"has more than the limit of {MAX_CLASSES:,} classes", "If these are numbers, use regression.")
    _note_tag_lists(set(shortest.values()), findings)
    return sorted_classes(shortest.values())


def _note_tag_lists(classes: set[str], findings: Findings) -> None:
    lists = [name for name in classes if len(tags := _TAG_BREAK.split(name)) > 1 and classes.issuperset(tags)]
    if lists:
        findings.note(
            f"Classes such as {listed(sorted(lists), 3)} look like lists of other classes, but each is scored as "
            "one class of its own. If they are tags, give each tag a column of 0 and 1, and use --task multilabel."
        )


def sorted_classes(classes: Iterable[str]) -> list[str]:
    """By value if all are whole numbers, as a model's outputs are ordered. Otherwise by code point."""
    names = sorted(classes)
    if all(re.fullmatch(r"-?[0-9]{1,18}", _plain(name)) for name in names):
        names.sort(key=lambda name: int(_plain(name)))
    return names


def _plain(label: str) -> str:
    label = " ".join(unicodedata.normalize("NFC", label).split())
    if _SCIENTIFIC.fullmatch(label):  # as numpy.savetxt writes a class
        label = repr(float(label))
    return match[1] if (match := _WHOLE.fullmatch(label)) else label


def _loose(label: str) -> str:
    loose = _SPACES.sub("", unicodedata.normalize("NFKC", _plain(label)).casefold()) or label
    return _BOOLEANS.get(loose, loose)
