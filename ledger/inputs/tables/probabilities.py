"""Finds the class of each column of probabilities, and checks that the rows are distributions."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.cells import unguarded
from evalledger.ledger.inputs.tables.columns import PREDICTION, TRUTH, header_key, is_unnamed, without
from evalledger.ledger.inputs.tables.findings import Findings, listed, shown
from evalledger.ledger.inputs.tables.formats.header import is_numbering
from evalledger.ledger.inputs.tables.labels import ClassIndex, sorted_classes
from evalledger.ledger.inputs.tables.numbers import parse_numbers
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.verify.tasks.classification.probabilities import USED_AS_GIVEN

_ROUNDING = 1e-12  # lets a sum of 0.95 pass a tolerance of 0.05
_ROWS_SAMPLED = 200
_AFFIXES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(.+)",
        r"p[\s_.:-](.+)",
        r"(?:probabilities|probability|probas?|probs?|confidence)[\s_.:-]?(.+)",
        r"(?:p|pr|prob)\((.+)\)",
        r"(.+)[\s_.-](?:probability|proba|prob)",
        r"\.?(?:scores?|prediction|pred|class|label)[\s_.:-]?(.+)",
        r"[px](\d+)",  # R puts an X before a name that is a number
    )
]
_SURE_AFFIXES = 5  # after these come prefixes that may be part of a class's own name, as in `class_0`
_ASIDES = frozenset(["confidence", "score", "probability", "prob", "proba", "uncertainty", "entropy", "fold", "weight"])


def class_columns(table: Table, classes: Sequence[str], taken: Sequence[Column | None]) -> dict[int, Column]:
    """Columns by class code, under the one way of naming them that covers the most classes."""
    columns = without(table.columns, taken)
    if not table.has_header:
        return _array_columns(table, columns, classes) if all(each is None for each in taken[1:]) else {}
    index = ClassIndex(classes)
    bare, *affixed = readings = [index.codes(names) for names in _namings(columns)]
    codes = max(readings, key=lambda codes: len(set(codes) - {-1}))
    for other in affixed if len(set(bare) - {-1}) == len(classes) else ():
        # One set may be the truth, which would score perfectly.
        if len({code for code, plain in zip(other, bare, strict=True) if plain < 0} - {-1}) == len(classes):
            names = listed([columns[each.index(0)].name for each in (bare, other)])
            raise table.refusal(f"has two sets of columns for the same answers, such as {names}", "Remove one set.")
    found: dict[int, Column] = {}
    for code, column in zip(codes, columns, strict=True):
        if code >= 0 and found.setdefault(code, column) is not column:
            names = listed([found[code].name, column.name])
            raise table.refusal(f"two columns are for the class {shown(classes[code])}: {names}", "Remove one.")
    if len(found) < len(classes):
        return {code: column for code, column in found.items() if header_key(column.name) != "prediction"}
    return found


def numbers_the_classes(table: Table, classes: Sequence[str]) -> bool:
    """Whether there is a column for each class, headed by its position as pandas does, and not by the class."""
    names = [column.name for column in table.columns if table.has_header and column.name.isdigit()]
    return len(names) == len(classes) > 1 and is_numbering(names) and -1 in map(ClassIndex(classes).code, names)


def probability_classes(
    table: Table, options: TableOptions, known: Sequence[str] = (), ids: Column | None = None
) -> list[str] | None:
    """The classes that a table has probabilities for. Those among `known`, the truth's, are spelled as there."""
    if not table.has_header or numbers_the_classes(table, known):
        return None
    index = ClassIndex(known)
    sample = np.arange(0, len(table), max(1, len(table) // _ROWS_SAMPLED))
    columns = [
        Column(column.name, column.cells.gather(sample))
        for column in without(table.columns, [ids])
        if index.code(column.name) >= 0 or not _is_aside(column)
    ]
    numbers = [cells.drop_nulls().to_numpy() for cells in parse_numbers(columns, table, options)[0]]
    shares = [(column, cells) for column, cells in zip(columns, numbers, strict=True) if len(cells)]
    shares = [(column, cells) for column, cells in shares if cells.min() >= 0 and cells.max() <= 1.5]
    if len(shares) < 2:
        return None

    def merit(names: pl.Series) -> tuple[int, bool, int]:
        return sum(code >= 0 for code in index.codes(names)), not names.has_nulls(), -sum(map(len, names.drop_nulls()))

    namings = list(_namings([column for column, _ in shares]))
    names = max(namings if known else namings[:_SURE_AFFIXES], key=merit)
    if known and not merit(names)[0]:
        return None
    classes, total, known_total = [], 0.0, 0.0
    for name, code, (_, cells) in zip(names, index.codes(names), shares, strict=True):
        if name is not None:
            classes.append(known[code] if code >= 0 else name)
            total += cells.mean()
            known_total += cells.mean() if code >= 0 else 0
    # Where the known classes come nearer to a distribution on their own, the other columns are something else.
    if abs(known_total - 1) < 0.05 < abs(total - 1):
        return [name for name in classes if name in known]
    return classes if abs(total - 1) <= 0.1 and len(set(classes)) == len(classes) > 1 else None


def unlisted_classes(
    table: Table, options: TableOptions, taken: Sequence[Column | None], matrix: NDArray[np.float64], tolerance: float
) -> list[str]:
    """The names of other columns that hold what the rows of `matrix` lack of a sum of 1."""
    others = [column for column in without(table.columns, taken) if not _is_aside(column)]
    if not others or not len(rows := np.flatnonzero((lack := 1 - matrix.sum(axis=1)) > USED_AS_GIVEN)):
        return []
    rows = rows[:: max(1, len(rows) // _ROWS_SAMPLED)]
    numbers = parse_numbers([Column(column.name, column.cells.gather(rows)) for column in others], table, options)[0]
    shares = {
        column.name: values
        for column, cells in zip(others, numbers, strict=True)
        if (values := cells.to_numpy()).min() >= 0 and 0 < values.max() <= lack[rows].max() + tolerance
    }
    for names in ([*shares], *([name] for name in shares)) if shares else ():
        if np.abs(lack[rows] - sum(shares[name] for name in names)).mean() < lack[rows].mean() / 10:
            return names
    return []


def check_distributions(matrix: NDArray[np.float64], tolerance: float, findings: Findings) -> None:
    """Rows that hold NaN have been reported already."""
    tolerance = max(tolerance, USED_AS_GIVEN)
    sums = matrix.sum(axis=1)
    bad = np.abs(sums - 1) > tolerance + _ROUNDING
    if not (matrix.min() >= 0 and matrix.max() <= 1 + tolerance):
        bad |= ((matrix < 0) | (matrix > 1 + tolerance)).any(axis=1)
    if not len(rows := np.flatnonzero(bad)):
        return

    def describe(row: int) -> str:
        if matrix[row].min() < 0:
            return f"the probability {matrix[row].min():.6g} is negative"
        return f"the probabilities sum to {sums[row]:.9g}, which is more than {tolerance:g} from 1"

    findings.add_rows(rows, "rows that are not probabilities", describe, _likely_cause(matrix[rows[:_ROWS_SAMPLED]]))


def _likely_cause(rows: NDArray[np.float64]) -> str:
    usual_sum = np.median(np.nansum(rows, axis=1))
    if (rows < 0).any():
        return "These look like logits or log-probabilities: apply softmax first."
    if abs(usual_sum - 100) <= 5:
        return "These look like percentages: divide by 100."
    if (rows > 1.5).any():
        return "These look like logits or counts: apply softmax, or divide each row by its sum."
    if usual_sum < 1:
        return "A class's column may be missing, or the values rounded too far."
    return "These look like a separate score for each class: divide each row by its sum."


def _namings(columns: Sequence[Column]) -> Iterator[pl.Series]:
    """The class names in the header under each usual way of writing them, null where it does not apply."""
    names = unguarded(pl.Series([column.name for column in columns], dtype=pl.String)).to_list()
    for affix in _AFFIXES:
        yield pl.Series([match[1] if (match := affix.fullmatch(name)) else None for name in names], dtype=pl.String)


def _is_aside(column: Column) -> bool:
    """A name such as `y` or `true` heads the truth, unless it has fractions below it and so heads a class."""
    key = header_key(column.name)
    if TRUTH.knows(key):
        return not column.top().str.contains(r"[.,]0*[1-9]").any()
    return key in _ASIDES or PREDICTION.knows(key) or is_unnamed(column.name)


def _array_columns(table: Table, columns: Sequence[Column], classes: Sequence[str]) -> dict[int, Column]:
    if len(columns) == 1:
        return {}
    if len(columns) != len(classes):
        message = f"has {len(columns):,} columns for {len(classes):,} classes"
        raise table.refusal(message, f"Give one column for each of {listed(classes)}, in that order.")
    if list(classes) == sorted(classes) != sorted_classes(classes):
        message = f"the classes are numbers sorted as text ({listed(classes, 4)}), unlike a model's columns"
        raise table.refusal(message, "Give a table whose columns are named after the classes.")
    return dict(enumerate(columns))
