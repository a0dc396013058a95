"""Finds the header among the first rows of a text file or a sheet, and drops the rows that hold no data."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.columns import ID, PREDICTION, TRUTH, ends_in_id, header_key
from evalledger.ledger.inputs.tables.findings import where
from evalledger.ledger.inputs.tables.table import Column, Rows, Table

ROWS_SEARCHED = 100

_PREAMBLE_ROWS = 10


class Merit(NamedTuple):
    """Compares readings of one file."""

    parts_named: int
    rows_fit: bool
    width: int


class Header(NamedTuple):
    merit: Merit
    body: int
    """The number of rows before the first row of data."""
    names: list[str]


class Named(NamedTuple):
    ids: bool
    answers: bool
    plain_id: bool


def named_by(cells: Sequence[str], options: TableOptions) -> Named:
    """What these cells would name, if they were a header."""
    keys = [header_key(cell) for cell in cells]
    given_id = {*map(header_key, [options.id_column, *options.id_column.split(",")])} if options.id_column else set()
    given = {header_key(name) for name in (options.label_column, options.prediction_column) if name}
    ids = any(key in given_id or ID.knows(key) for key in keys) or any(map(ends_in_id, cells))
    answers = any(key in given or TRUTH.knows(key) or PREDICTION.knows(key) for key in keys)
    return Named(ids, answers, "id" in keys)


def find_header(rows: Sequence[Sequence[str]], options: TableOptions) -> Header | None:
    """The first row that names the most, or else the first of the usual width. None if all are blank."""
    widths = {number: width for number, row in enumerate(rows) if (width := _width(row))}
    if not widths:
        return None
    usual = Counter(reversed(widths.values())).most_common(1)[0][0]

    def parts_named(number: int) -> int:
        return sum(named_by(rows[number], options))

    full = [number for number, width in widths.items() if width >= usual]
    # After a few full rows the data has begun, unless a blank row shows that they were a preamble.
    last = full[: _PREAMBLE_ROWS if usual > 1 else 1][-1]
    candidates = [n for n in widths if n <= last or n - 1 not in widths or widths[n] > widths[n - 1]]
    best = max(candidates, key=lambda number: (parts_named(number), widths[number] >= usual, -number))
    if not parts_named(best) or (widths[best] < usual and parts_named(best) < 2):
        best = full[0]
    names = [cell.strip() for cell in rows[best]]
    merit = Merit(parts_named(best), widths[best] == usual > 1, widths[best])
    lone_unknown = merit.width == usual == 1 and not merit.parts_named
    if lone_unknown and not _heads(names[0], [rows[n][0] for n in widths if n > best]):
        return Header(merit, best, [""])
    return Header(merit, best + 1, names)


def tidy(table: Table) -> Table:
    """Without blank rows, copies of the header, and columns that have neither name nor content."""
    columns = [column for column in table.columns if column.name or not column.blank().all()]
    if not columns:
        return replace(table, columns=[])
    dropped = _rows_where_all(columns, Column.blank)
    if len(columns) > 1 and not any(column.cells.dtype.is_numeric() for column in columns):
        copies = _rows_where_all(columns, lambda column: column.cells.fill_null("") == column.name)
        dropped = np.concatenate([dropped, copies])
    if not len(dropped):
        return replace(table, columns=columns)
    kept = np.delete(np.arange(len(table)), dropped)
    lines = table.lines
    return replace(table, columns=[column.take(kept) for column in columns], lines=lines and (lambda: lines()[kept]))


def preamble_notes(file: str, rows: Sequence[Sequence[str]], header: Header) -> list[str]:
    if header.names == [""]:
        return [f"{file}: Found no header, so the first line was read as a row."]
    skipped = sum(bool(_width(row)) for row in rows[: header.body - 1])
    return [f"{file}: Passed over {skipped} line(s) of text above the header."] if skipped else []


def _rows_where_all(columns: list[Column], test: Callable[[Column], pl.Series]) -> Rows:
    rows = where(test(columns[0]))
    for column in columns[1:]:
        if len(rows):
            rows = rows[where(test(column.take(rows)))]
    return rows


def _width(row: Sequence[str]) -> int:
    return next((number for number in range(len(row), 0, -1) if row[number - 1].strip()), 0)


def _heads(first: str, below: list[str]) -> bool:
    """In a file of one column, a word above cells that all hold digits is their header."""
    digit = re.compile(r"\d")
    return bool(below) and not digit.search(first) and all(map(digit.search, below))
