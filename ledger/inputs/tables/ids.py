"""A table's ids: where they are, and what is wrong with them."""

from dataclasses import replace

import numpy as np
import polars as pl

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.columns import (
    ID,
    PREDICTION,
    TRUTH,
    columns_like,
    ends_in_id,
    find_column,
    header_key,
    header_of,
    is_unnamed,
    named_column,
    names_in,
    without,
)
from evalledger.ledger.inputs.tables.findings import Findings, shown, where
from evalledger.ledger.inputs.tables.keys import key_column
from evalledger.ledger.inputs.tables.table import Column, Table

ROUNDED_ID = r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$"
DAMAGE_REMEDY = "Export the table again from its source, or import the id column as text."

_LOOK_ALIKES = (
    (r"\s", "differ in case or spaces", "Write them as published."),
    (r"^0+", "differ in leading zeros, which a spreadsheet drops", DAMAGE_REMEDY),
    (r"[.,]0+$", "differ by a decimal part, as if stored as floats", DAMAGE_REMEDY),
    (r"^.*[/\\]|\.[A-Za-z][A-Za-z0-9]{1,3}$", "differ by a folder or an extension", "Write them as published."),
)


def find_ids(table: Table, options: TableOptions) -> Column | None:
    """The id column, or None if the user has let a table without one pair by position."""
    column = None if table.is_array else _named_ids(table, options) or _other_ids(table, options)
    if column is not None or options.by_position:
        return column
    if table.is_array:
        remedy = "Give a table with an id column, or pass --by-position if its rows are in the order of the items."
        raise table.refusal("an array has no ids, so its rows cannot be matched with the items", remedy)
    remedy = f"{header_of(table)}. Head the ids with 'id', or name their column with --id-column."
    if is_unnamed(table.columns[0].name):
        remedy += " An index that counts the rows is no id: to pair by position, pass --by-position."
    raise table.refusal("has no id column", remedy)


def for_predictions(table: Table, options: TableOptions) -> TableOptions:
    """One set of options serves truth and predictions, and a submission template heads its ids with `id`."""
    names = names_in(table, options.id_column) if options.id_column else []
    if not all(columns_like(table, name) for name in names) and columns_like(table, "id"):
        return replace(options, id_column=None)
    return options


def position_ids(count: int) -> pl.Series:
    return pl.int_range(count, eager=True).cast(pl.String).str.zfill(len(str(count - 1)))


def report_repeats(ids: pl.Series, findings: Findings, keys: pl.Series | None = None) -> None:
    """`keys` say which rows are the same item, where the ids as written do not."""
    same = ids if keys is None else keys
    findings.add_rows(
        where(~same.is_first_distinct() & same.is_not_null()),
        "duplicate ids",
        lambda row: f"duplicate id {shown(ids[row])}, first on {findings.place(same.index_of(same[row]) or 0)}",
        "Keep one row for each id.",
    )


def report_damage(unknown: pl.Series, missing: pl.Series, findings: Findings) -> None:
    """Name the likely cause when ids that nobody knows resemble the ids that are missing."""
    if len(rounded := unknown.filter(unknown.str.contains(ROUNDED_ID))):
        findings.add(f"ids such as {shown(rounded[0])} look rounded by a spreadsheet", DAMAGE_REMEDY)
    for pattern, cause, remedy in _LOOK_ALIKES:
        found, wanted = (ids.str.replace_all(pattern, "").str.to_lowercase() for ids in (unknown, missing))
        if len(rows := where(found.is_in(wanted.implode()))):
            row = int(rows[0])
            meant = missing[wanted.index_of(found[row]) or 0]
            findings.add(f"ids such as {shown(unknown[row])} and the published {shown(meant)} {cause}", remedy)
            return


def _named_ids(table: Table, options: TableOptions) -> Column | None:
    if options.id_column is not None:
        return key_column([named_column(table, name, ID.flag) for name in names_in(table, options.id_column)])
    column = find_column(table, ID)
    if column is None or header_key(column.name) == "id":
        return column
    # Ids are published for good, so `Name` must not win over `PassengerId` by default.
    for rival in without(table.columns, [column]):
        if ends_in_id(rival.name) and not ends_in_id(column.name) and not rival.cells.is_duplicated().any():
            if _counts_rows(column):
                return None
            message = f"the ids may be in {shown(column.name)} or in {shown(rival.name)}"
            raise table.refusal(message, "Choose with --id-column.")
    return column


def _other_ids(table: Table, options: TableOptions) -> Column | None:
    named = [column for column in table.columns if ends_in_id(column.name)]
    if len(named) == 1 and not (options.by_position and named[0].cells.is_duplicated().any()):
        return named[0]
    first = table.columns[0]
    key = header_key(first.name)
    if len(table.columns) == 1:
        return None if options.by_position or TRUTH.knows(key) or PREDICTION.knows(key) else first
    # An index that only counts the rows would pair them by position without anyone having said so.
    return first if not named and is_unnamed(first.name) and not _counts_rows(first) else None


def _counts_rows(column: Column) -> bool:
    numbers = column.text().cast(pl.Int64, strict=False)
    return numbers[0] in (0, 1) and not numbers.has_nulls() and bool((np.diff(numbers.to_numpy()) == 1).all())
