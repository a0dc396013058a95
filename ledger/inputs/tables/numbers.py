"""Reads cells as numbers, however their writer's country or program spells them."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.findings import LEAVE_EMPTY, Findings, shown, where
from evalledger.ledger.inputs.tables.table import Column, Table

MAX_MAGNITUDE = 1e100
UNWRAP = "Write the bare number, not the tensor or list that holds it: use .item(), or .ravel() on the whole array."

_WRAPPED = re.compile(r"\s*([\w.]+\(|\[)[\[ ]*[+-]?\d*\.?\d+\.?([eE][+-]?\d+)?[\] ]*(, *\w+=.*)?[)\]]\s*")
_NUMBER = r"^[+-]?([0-9]+|[1-9][0-9]{{0,2}}([{group}\s'\u2019][0-9]{{3}})+)?([{mark}][0-9]*)?([eEdD][+-]?[0-9]+)?$"
_LOOK_ALIKES = {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,+-"} | {"\u2212": "-"}  # full-width, and minus
_OTHER_MARK = {".": ",", ",": "."}


def read_numbers(
    columns: Sequence[Column], options: TableOptions, findings: Findings, *, skipped: pl.Series | None = None
) -> NDArray[np.float64]:
    """A new matrix with a row for each of the table's. A cell that is reported, or in a skipped row, is NaN."""
    parsed, ambiguous = parse_numbers(columns, findings.table, options)
    matrix = pl.DataFrame({str(n): cells for n, cells in enumerate(parsed)}).to_numpy(order="c", writable=True)
    if ambiguous:
        column, row = ambiguous
        findings.add_rows(
            np.array([row]),
            "numbers",
            lambda row: f"in {shown(column.text()[row])} the mark may start the decimals or set off thousands",
            "Say which mark starts the decimals: --decimal . or --decimal ,",
        )
    if not (matrix.max() <= MAX_MAGNITUDE and matrix.min() >= -MAX_MAGNITUDE):
        bad = ~(np.abs(matrix) <= MAX_MAGNITUDE)
        if skipped is not None:
            bad[skipped.to_numpy()] = False

        def describe(row: int) -> str:
            number = int(bad[row].argmax())
            return _fault(columns[number], row, matrix[row, number])

        remedy = "Write a plain, finite number, such as 0.25." + ("" if skipped is None else LEAVE_EMPTY)
        rows = np.flatnonzero(bad.any(axis=1))
        if len(rows) and any(is_wrapped(column.cells[int(rows[0])]) for column in columns):
            remedy = UNWRAP
        findings.add_rows(rows, "rows without a usable number", describe, remedy)
        matrix[bad] = np.nan
    matrix += 0.0  # turns -0.0 into 0.0
    return matrix


def parse_numbers(
    columns: Sequence[Column], table: Table, options: TableOptions
) -> tuple[list[pl.Series], tuple[Column, int] | None]:
    """Each column as floats, null where it holds none, and the first cell whose meaning is in doubt."""
    parsed = [column.cells.cast(pl.Float64, strict=False) for column in columns]
    dot_is_safe = options.decimal == "." or (options.decimal is None and not table.dot_may_group)
    texts = {
        number: column
        for number, column in enumerate(columns)
        if column.cells.dtype == pl.String
        and not (dot_is_safe and parsed[number].null_count() == column.cells.null_count())
    }
    if plain := _plain_readings(list(texts.values())):
        for number, cells in zip(texts, plain, strict=True):
            parsed[number] = cells
        return parsed, None
    readings = {number: {mark: _reading(column, mark) for mark in ".,"} for number, column in texts.items()}
    # A number that only one mark can explain, such as 0,5, settles the doubtful ones, such as 1,234.
    proven = [
        mark
        for mark, other in _OTHER_MARK.items()
        if any((both[mark].is_not_null() & both[other].is_null()).any() for both in readings.values())
    ]
    mark = proven[0] if len(proven) == 1 else options.decimal
    doubt = None
    for number, both in readings.items():
        parsed[number] = both[mark or "."].fill_null(both[_OTHER_MARK[mark or "."]])
        if mark is None and doubt is None:
            doubtful = both["."] != both[","]
            if dot_is_safe and not proven and not columns[number].cells.str.contains(",", literal=True).any():
                continue
            if len(rows := where(doubtful)):
                doubt = columns[number], int(rows[0])
    return parsed, doubt


def is_wrapped(cell: object) -> bool:
    """Whether this is one number as Python prints its container: `tensor(0.3)`, `np.float32(0.3)` or `[0.3]`."""
    return isinstance(cell, str) and _WRAPPED.fullmatch(cell) is not None


def holds_numbers(column: Column, table: Table, options: TableOptions) -> bool:
    """Whether half or more of the first cells that are filled hold numbers."""
    top = column.top().drop_nulls()
    return 2 * parse_numbers([Column(column.name, top)], table, options)[0][0].count() >= max(1, len(top))


def _plain_readings(columns: list[Column]) -> list[pl.Series] | None:
    """The quick way, where the first rows prove the decimal mark and no cell needs any other care."""
    for mark, other in _OTHER_MARK.items():
        proof = rf"^-?0[{mark}]|[{mark}]([0-9]{{1,2}}|[0-9]{{4,}})$"
        if any(column.cells.head(100).str.contains(proof).any() for column in columns):
            frame = pl.DataFrame({str(number): column.cells for number, column in enumerate(columns)})
            text = pl.all().str.replace(other, "?", literal=True).str.replace(mark, ".", literal=True)
            numbers = frame.select(text.cast(pl.Float64, strict=False))
            if numbers.null_count().equals(frame.null_count()):
                return numbers.get_columns()
    return None


def _reading(column: Column, mark: str) -> pl.Series:
    group = _OTHER_MARK[mark]
    text = pl.first().str.strip_chars().str.replace_many(_LOOK_ALIKES).str.strip_prefix("'")
    plain = text.str.replace_all(rf"[{group}\s'\u2019]", "").str.replace_many([",", "d", "D"], [".", "e", "e"])
    fits = text.str.contains(_NUMBER.format(group=group, mark=mark))
    reading = column.cells.to_frame().lazy().select(pl.when(fits).then(plain.cast(pl.Float64, strict=False)))
    numbers = reading.collect().to_series()
    return numbers if column.numbers is None else column.numbers.fill_null(numbers)


def _fault(column: Column, row: int, value: float) -> str:
    cell = column.cells[row]
    if cell is None or not str(cell).strip():
        return f"the cell in column {shown(column.name)} is empty"
    if np.isfinite(value):
        fault = f"is beyond the limit of {MAX_MAGNITUDE:g}"
    else:
        fault = "is a percentage, not a plain number" if "%" in str(cell) else "is not a finite number"
    return f"{shown(cell)} in column {shown(column.name)} {fault}"
