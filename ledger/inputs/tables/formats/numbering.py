"""Tells pandas' default header, the column numbers `0,1,2`, from a first row of data."""

from dataclasses import replace

import numpy as np
import polars as pl

from evalledger.ledger.inputs.tables.findings import Findings, shown
from evalledger.ledger.inputs.tables.formats.header import is_numbering
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.table import Table

_ENOUGH_ROWS = 10
_FAR = 10  # times the widest step between the other rows


def without_numbering(table: Table, known: Known | None) -> Table:
    """Drop a first row of column numbers if it is a header, and say so wherever that is a judgement."""
    if table.has_header or len(table) < 2 or not is_numbering([each.top()[0] or "" for each in table.columns]):
        return table
    # Only the text as written tells 0 from 0.0.
    texts = [column.text().str.strip_chars().replace("", None) for column in table.columns]
    if not is_numbering(first := [text[0] for text in texts]):
        return table
    below = [text[1:].drop_nulls() for text in texts]
    is_header = _is_header(table, below, known)
    if is_header is False:
        return table
    row = f"{Findings(table).place(0)} of {table.file}, {shown(','.join(first))},"
    if is_header:
        doubt = f"Took {row} for pandas' default header. If it is data, add a line above it that names the columns."
        table = table.take(np.arange(1, len(table)))
    else:
        doubt = (
            f"Counted {row} as a row of data, but it may be pandas' default header. "
            "If it is, scores will be wrong: delete that line, or write the file with header=False."
        )
    return replace(table, doubt=doubt, notes=[*table.notes, doubt])


def _is_header(table: Table, below: list[pl.Series], known: Known | None) -> bool | None:
    """None if it could be either."""
    for place, column in enumerate(table.columns if known and below[1:] else ()):
        if known and known.are_ids(column.top()[1:].to_list()):
            return not known.ids_among([str(place)]) or str(place) in below[place]
    wholes = [cells.cast(pl.Int64, strict=False) for cells in below]
    if any(len(numbers) and not numbers.count() for numbers in wholes):
        return True
    if known and len(table) - known.item_count in (0, 1):
        return len(table) > known.item_count
    return any(_stands_apart(place, numbers.drop_nulls()) for place, numbers in enumerate(wholes)) or None


def _stands_apart(first: int, below: pl.Series) -> bool:
    """A value that n rows hold only once comes first with a chance of 1 in n, unless they are sorted."""
    if len(below) < _ENOUGH_ROWS:
        return False
    if first in below:  # it would be the only repeat, as above ids that count from 0
        return not below.is_duplicated().any()
    if below.is_sorted():
        return bool(below[0] - first > _FAR * max(1, np.diff(below.to_numpy()).max()))
    return not below.cast(pl.String).is_sorted()
