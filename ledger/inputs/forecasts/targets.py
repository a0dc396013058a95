"""The targets that a table's rows are about, as ids."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import polars as pl

from evalledger.ledger.inputs.tables.cells import cleaned, unguarded
from evalledger.ledger.inputs.tables.columns import columns_like, named_column
from evalledger.ledger.inputs.tables.findings import Findings, shown, where
from evalledger.ledger.inputs.tables.keys import key_column
from evalledger.ledger.inputs.tables.table import Column, Rows, Table

NOT_APPLICABLE = "NA"
"""What a hub writes in a key that a target has no use for, such as the horizon of a seasonal peak."""


class Targets(NamedTuple):
    ids: pl.Series
    """Each one once."""
    of_row: Rows


def key_columns(table: Table, names: Sequence[str]) -> list[Column]:
    """The key's own columns, or one column `id` of the joined keys."""
    if not all(columns_like(table, name) for name in names) and (joined := columns_like(table, "id")):
        return joined[:1]
    return [named_column(table, name, "the targets' key") for name in names]


def find_targets(keys: Sequence[Column]) -> Targets:
    """Rows are grouped first, so that an id is spelled once for each target and not once for each row."""
    cells = pl.DataFrame({str(number): column.cells for number, column in enumerate(keys)})
    # Most files keep a target's rows together, and comparing neighbours is far quicker than grouping.
    is_head = np.ones(len(cells), dtype=bool)
    is_head[1:] = reduce(or_, (column[1:].ne_missing(column[:-1]) for column in cells)).to_numpy()
    rows, of_row = np.flatnonzero(is_head), np.cumsum(is_head, dtype=np.int32) - 1
    firsts, of_head = _distinct(cells if is_head.all() else cells[rows])
    ids = ids_of(keys if len(firsts) == len(cells) else [column.take(rows[firsts]) for column in keys])
    firsts, of_id = _distinct(ids.to_frame("id"))  # cells may differ only in how they were saved
    return Targets(ids if len(firsts) == len(ids) else ids.gather(firsts), of_id[of_head][of_row])


def ids_of(keys: Sequence[Column]) -> pl.Series:
    if len(keys) == 1:
        text = keys[0].text()
        return cleaned(unguarded(text) if text.str.starts_with("'").any() else text).fill_null(NOT_APPLICABLE)
    texts = (column.text().set(column.blank(), None).fill_null(NOT_APPLICABLE) for column in keys)
    return key_column([Column(column.name, text) for column, text in zip(keys, texts, strict=True)]).text()


def report_look_alikes(unknown: pl.Series, others: pl.Series, owner: str, findings: Findings) -> None:
    """A key that a spreadsheet has changed must not pass for a target that is left out, or not yet observed."""
    found, wanted = _bare(unknown), _bare(others)
    if len(rows := where(found.is_in(wanted.implode()))):
        row = int(rows[0])
        meant = others[wanted.index_of(found[row]) or 0]
        message = f"has {shown(unknown[row])} where {owner} has {shown(meant)}, and {len(rows):,} such key(s) in all"
        findings.add(message, "Write the keys alike. Import them as text, since a spreadsheet drops leading zeros.")


def only_rows(table: Table, rows: Rows) -> Table:
    """These rows, each still with its line in the file."""
    lines = table.lines
    return replace(table, columns=[each.take(rows) for each in table.columns], lines=lines and (lambda: lines()[rows]))


def _distinct(cells: pl.DataFrame) -> tuple[Rows, Rows]:
    """The first row of each kind, and each row's kind."""
    rows, hashes = np.arange(len(cells), dtype=np.uint32), np.sort(cells.hash_rows().to_numpy())
    if (hashes[1:] != hashes[:-1]).all():
        return rows, rows
    firsts = cells.with_row_index("row").select(pl.col("row").first().over(cells.columns)).to_series().to_numpy()
    return np.flatnonzero(firsts == rows), (np.cumsum(firsts == rows, dtype=np.int32) - 1)[firsts]


def _bare(ids: pl.Series) -> pl.Series:
    """Without leading zeros, a time of midnight, a decimal part of zero or capitals, and with dates as 2024-1-6."""
    bare = ids.str.replace_all(r"([ T]00:00(:00)?Z?|\.0+)(\||$)", "$3")
    bare = bare.str.replace_all(r"\b([0-9]{1,2})/([0-9]{1,2})/([0-9]{4})\b", "$3-$1-$2")
    return bare.str.replace_all(r"\b0+([0-9])", "$1").str.to_lowercase()
