"""Reads which rows of a truth are public, private or not scored."""

from collections.abc import Sequence
from functools import reduce
from operator import and_, or_

import polars as pl

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.cells import cleaned
from evalledger.ledger.inputs.tables.columns import SPLIT, find_column, header_key
from evalledger.ledger.inputs.tables.findings import Findings, shown, where
from evalledger.ledger.inputs.tables.labels import ClassIndex
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.verify.tasks.tables.task import Columns

_SIDES = {
    **dict.fromkeys(["public", "publictest"], "public"),
    **dict.fromkeys(["private", "privatetest"], "private"),
    **dict.fromkeys(["ignored", "ignore"], "ignored"),
}
_NO_NUMBER = ["NA", "NaN", "nan"]


def unscored_rows(
    table: Table, answers: Sequence[Column], options: TableOptions, wanted: Columns, *, is_forecast: bool, numeric: bool
) -> pl.Series | None:
    """Flags the rows that count in no score. None if all count."""
    marks = []
    if column := find_column(table, SPLIT, options.split_column):
        marks.append(_sides(column) == "ignored")
    if answers and wanted.unscored_label is not None:
        marks.append(reduce(and_, (_holds(column, wanted.unscored_label) for column in answers)))
    if answers and is_forecast:
        marks.append(reduce(and_, (_is_empty(column, numeric=numeric) for column in answers)))
    return flags if marks and (flags := reduce(or_, marks)).any() else None


def private_rows(column: Column, findings: Findings, *, asked_for: bool, feedback: bool) -> pl.Series | None:
    """Flags the rows that decide the ranks. None if the column makes no split."""
    sides = _sides(column)
    private, public = sides == "private", sides == "public"
    if not (asked_for or private.any() or public.any()):
        counts = sides.alias("side").value_counts().sort("count", "side", descending=[True, False]).rows()
        kinds = ", ".join(f"{count:,} {shown(side)}" for side, count in counts[:5]) + (", ..." if counts[5:] else "")
        findings.note(
            f"All {len(sides):,} rows are scored together ({kinds}), since no row of the column {shown(column.name)}"
            " is 'public' or 'private'. Remove any rows that should not count, such as training rows."
        )
        return None
    # A split drawn for feedback would make private rows public.
    if public.all() or (private.all() and not feedback):
        findings.note(f"Every row of the column {shown(column.name)} is {shown(sides[0])}, which is no split.")
        return None
    remedy = "Mark every row 'public', 'private' or 'ignored', or remove the column."
    findings.add_rows(where(~(private | public)), "such rows", lambda row: f"unknown split {shown(sides[row])}", remedy)
    if private.all():
        findings.add("every row of the split is 'private', so none is left for feedback", "Mark some 'public'.")
    findings.note(
        f"Final scores are on the {private.sum():,} private rows of the column {shown(column.name)}, and not on its"
        f" {public.sum():,} public ones. The rule --split none scores both."
    )
    return private


def _sides(column: Column) -> pl.Series:
    text = column.text().fill_null("")
    spellings = text.unique()
    words = cleaned(spellings).fill_null("").str.to_lowercase()
    return text.replace_strict(spellings, [_SIDES.get(header_key(word), word) for word in words])


def _holds(column: Column, label: str) -> pl.Series:
    if column.cells.dtype.is_numeric():
        return (column.cells.cast(pl.Float64) == pl.Series([label]).cast(pl.Float64, strict=False)).fill_null(False)
    spellings = column.cells.unique().drop_nulls()
    same = spellings.filter(pl.Series(ClassIndex([label]).codes(spellings), dtype=pl.Int32) == 0)
    return column.cells.is_in(same.implode()).fill_null(False)


def _is_empty(column: Column, *, numeric: bool) -> pl.Series:
    if column.cells.dtype.is_float():
        return column.cells.fill_nan(None).is_null()
    if numeric and column.cells.dtype == pl.String:
        return column.blank() | column.cells.str.strip_chars().is_in(_NO_NUMBER).fill_null(False)
    return column.blank()
