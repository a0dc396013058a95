"""Spots ids that spell out their own labels, as `cat/1.jpg` does."""

import re
from collections.abc import Sequence

import polars as pl

_ROWS_COMPARED = 2000
_ROWS_TO_RULE_OUT_CHANCE = 8
_MOST = 0.9
_WORD = re.compile(r"[^\W\d_]+|\d+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def gives_labels_away(ids: pl.Series, labels: pl.Series) -> bool:
    """Whether every id holds its label as a word, and holds it more often than it holds other labels."""
    step = max(1, len(ids) // _ROWS_COMPARED)
    pairs = []
    for item, label in zip(ids.gather_every(step), labels.gather_every(step), strict=True):
        pairs.append((_words(item), _words(label)))
        if pairs[-1][1] not in pairs[-1][0]:
            return False
    classes = sorted({label for _, label in pairs})
    if len(classes) < 2:
        return False
    short = all(len(label.strip()) <= 2 for label in classes)
    if short and len(ids) < _ROWS_TO_RULE_OUT_CHANCE and not ids.str.contains(r"[/\\]").all():
        return False
    rival = dict(zip(classes, classes[1:] + classes[:1], strict=True))
    margins = [(label, item.count(label) - item.count(rival[label])) for item, label in pairs]
    # A label may be part of another, as `spam` is of `not spam`, so not every class can stand out.
    stands_out = set(classes) - {label for label, margin in margins if margin <= 0}
    if not stands_out and sum(margin > 0 for _, margin in margins) < _MOST * len(margins):
        return False
    whole, part = (pl.col(name).str.to_lowercase().str.replace_all(r"[\W_]", "") for name in ("id", "label"))
    return bool(pl.DataFrame({"id": ids, "label": labels}).select(whole.str.contains(part, literal=True).all()).item())


def name_their_classes(ids: pl.Series, classes: Sequence[str]) -> bool:
    """Without labels: whether the ids each hold the name of one class. Numbers and single letters prove nothing."""
    names = {word for name in classes if len(word := _words(name).strip()) > 1 and word.isalpha()}
    found = set()
    for item in ids.gather_every(max(1, len(ids) // _ROWS_COMPARED)):
        if len(held := names.intersection(_words(item).split())) != 1:
            return False
        found |= held
    return 1 < len(found) < len(ids)


def _words(text: str) -> str:
    return f" {'  '.join(_WORD.findall(_CAMEL_HUMP.sub(' ', text).casefold()))} "
