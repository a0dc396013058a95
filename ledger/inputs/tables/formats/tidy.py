"""Drops the rows and columns of a text file or a sheet that hold no data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from evalledger.ledger.inputs.tables.findings import where
from evalledger.ledger.inputs.tables.table import Column, Rows, Table


def tidy(table: Table) -> Table:
    """Without blank rows, copies of the header, and columns that have neither name nor content."""
    columns = [column for column in table.columns if column.name or not column.blank().all()]
    if not columns:
        return replace(table, columns=[])
    if not any(column.name for column in columns):
        columns = [replace(column, name=f"column {number}") for number, column in enumerate(columns, 1)]
        table = replace(table, has_header=False)
    dropped = _rows_where_all(columns, Column.blank)
    if len(columns) > 1 and not any(column.cells.dtype.is_numeric() for column in columns):
        copies = _rows_where_all(columns, lambda column: column.cells.fill_null("") == column.name)
        dropped = np.concatenate([dropped, copies])
    if not len(dropped):
        return replace(table, columns=columns)
    return replace(table, columns=columns).take(np.delete(np.arange(len(table)), dropped))


def _rows_where_all(columns: list[Column], test: Callable[[Column], pl.Series]) -> Rows:
    rows = where(test(columns[0]))
    for column in columns[1:]:
        if len(rows):
            rows = rows[where(test(column.take(rows)))]
    return rows
