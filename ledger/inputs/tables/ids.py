"""Finds a table's column of ids."""

import numpy as np
import polars as pl

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.columns import (
    ID,
    columns_like,
    ends_in_id,
    find_column,
    header_key,
    header_of,
    is_unnamed,
    named_column,
    names_an_answer,
    names_in,
    without,
)
from evalledger.ledger.inputs.tables.findings import listed, shown
from evalledger.ledger.inputs.tables.keys import key_column
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.table import Column, Table

_COLUMNS_SEARCHED = 20
_FRACTION = r"^\s*[+-]?[0-9]*[.,][0-9]+([eE][+-]?[0-9]+)?\s*$"
_NUMBER = r"^\s*[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?\s*$"


def find_ids(table: Table, options: TableOptions, known: Known | None = None) -> Column | None:
    """The id column, or None if the user has let a table without one pair by position."""
    column = None if table.is_array else _given_ids(table, options, known) or _found_ids(table, options, known)
    if column is not None or options.by_position:
        return column
    if table.is_array or (len(table.columns) == 1 and not table.has_header):
        remedy = "Give a table with an id column, or pass --by-position if its rows are in the order of the items."
        raise table.refusal("has no ids, so its rows cannot be matched with the items", remedy)
    remedy = f"{header_of(table)}. Head the ids with 'id', or name their column with --id-column."
    remedy += " For a key of several columns, give --id-column A,B."
    if is_unnamed(table.columns[0].name):
        remedy += " An index that counts the rows is no id: to pair by position, pass --by-position."
    raise table.refusal("has no id column", remedy)


def position_ids(count: int) -> pl.Series:
    return pl.int_range(count, eager=True).cast(pl.String).str.zfill(len(str(count - 1)))


def counts_rows(column: Column) -> bool:
    if column.top()[0] not in ("0", "1"):
        return False
    numbers = column.text().cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and bool((np.diff(numbers.to_numpy()) == 1).all())


def _given_ids(table: Table, options: TableOptions, known: Known | None) -> Column | None:
    """The columns that the flag names, or else the rules. One flag serves truth and predictions, so it may miss."""
    flagged = names_in(table, options.id_column) if options.id_column else None
    remembered = known.columns.id_columns if known else None
    for names in filter(None, (flagged, remembered)):
        if all(columns_like(table, name) for name in names):
            return key_column([named_column(table, name, ID.flag) for name in names])
    if known and not table.has_header and 1 < len(remembered or ()) < len(table.columns):
        key = key_column(table.columns[: len(remembered or ())])
        if known.are_ids(key.top().to_list()):
            return key
    if flagged and not (known and (columns_like(table, "id") or _published(table, options, known))):
        for name in flagged:
            named_column(table, name, ID.flag)
    if remembered and remembered[1:] and any(columns_like(table, name) for name in remembered):
        absent = [name for name in remembered if not columns_like(table, name)]
        if not columns_like(table, "id"):
            raise table.refusal(f"lacks {listed(absent)} of the key {listed(remembered)}", f"{header_of(table)}.")
    return None


def _found_ids(table: Table, options: TableOptions, known: Known | None) -> Column | None:
    if known and len(table.columns) == 1 and header_key(table.columns[0].name) != "id":
        return None
    found = _published(table, options, known) if known else []
    if len(found) == 1 or (found and not table.has_header):
        return found[0]
    column = _named_ids(table) or _other_ids(table, options)
    return column if column or len(found) > 1 else _first_ids(table, options)


def _published(table: Table, options: TableOptions, known: Known) -> list[Column]:
    """The columns whose first cells are published ids."""
    has_named = any(ID.knows(header_key(each.name)) or ends_in_id(each.name) for each in table.columns)

    def may_be_ids(column: Column) -> bool:
        if header_key(column.name) == "id" or ends_in_id(column.name):
            return True
        if names_an_answer(column.name, known.hints(options)):
            return False
        # A count of the rows would pair them by position without anyone having said so.
        return not ((has_named or is_unnamed(column.name)) and counts_rows(column))

    columns = table.columns[:_COLUMNS_SEARCHED]
    return [each for each in columns if may_be_ids(each) and known.are_ids(each.top().to_list())] if columns[1:] else []


def _named_ids(table: Table) -> Column | None:
    column = find_column(table, ID)
    if column is None or header_key(column.name) == "id":
        return column
    # Ids are published for good, so `Name` must not win over `PassengerId` by default.
    for rival in without(table.columns, [column]):
        if ends_in_id(rival.name) and not ends_in_id(column.name) and not rival.cells.is_duplicated().any():
            if counts_rows(column):
                return None
            message = f"the ids may be in {shown(column.name)} or in {shown(rival.name)}"
            raise table.refusal(message, "Choose with --id-column.")
    return column


def _other_ids(table: Table, options: TableOptions) -> Column | None:
    named = [column for column in table.columns if ends_in_id(column.name)]
    if len(named) == 1 and not (options.by_position and named[0].cells.is_duplicated().any()):
        return named[0]
    first = table.columns[0]
    if len(table.columns) == 1:
        return None if options.by_position or names_an_answer(first.name, options) else first
    return first if not named and is_unnamed(first.name) and not counts_rows(first) else None


def _first_ids(table: Table, options: TableOptions) -> Column | None:
    """The first column, if it can hold ids and no other can. A wrong guess would publish the answers."""
    first, *others = table.columns
    if not others or is_unnamed(first.name) or names_an_answer(first.name, options):
        return None
    is_number = first.top().str.contains(_NUMBER).all()
    if (options.by_position and (table.has_header or is_number)) or first.top().str.contains(_FRACTION).any():
        return None
    if not table.has_header:
        return first if 2 * first.top().n_unique() > len(first.top()) else None
    rivals = [
        each
        for each in others
        if not names_an_answer(each.name, options)
        and not each.top().str.contains(_FRACTION if is_number else _NUMBER).any()
        and not each.cells.is_duplicated().any()
    ]
    return None if rivals or first.cells.is_duplicated().any() else first
