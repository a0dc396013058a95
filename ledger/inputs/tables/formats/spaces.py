"""Decides whether spaces separate a file's cells. Ids, labels and numbers hold spaces too.

Where that is in doubt the file is refused: read as whole lines, a truth would be published as its own ids.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.findings import Findings, where
from evalledger.ledger.inputs.tables.formats.header import Header, named_by
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.schemas.errors import BadInput, Problem

ROW_NAMES_REMEDY = "From R, write it with row.names=FALSE."

_ROW_NUMBER = re.compile("[0-9]{1,9}")


def splits_at_spaces(
    whole: Header, split: Header, rows: Sequence[Sequence[str]], quoted: bool, file: str, options: TableOptions
) -> bool:
    """`whole` heads the file's best other reading. `split` and `rows` are its header and first rows if it is split."""
    if len(whole.names) > 1:  # cut at decimal commas, perhaps
        return (
            split.merit.rows_fit
            and split.body <= whole.body - any(whole.names)
            and (quoted or split.merit.parts_named > 1)
        )
    body = [cells for row in rows[whole.body :] if (cells := list(filter(None, row)))]
    is_one_name = _is_one_name(whole.names[0], options)
    has_ids, has_answers, _ = named_by(split.names, options)
    has_ids |= bool(options.id_column) and not any(split.names)
    is_table = (quoted and any(split.names)) or (
        not is_one_name and has_ids and (has_answers or len(split.names) > 2 or options.id_column)
    )
    if split.merit.rows_fit and is_table:
        return True
    if 2 * sum(len(cells) > 1 for cells in body) <= len(body):
        return False
    if _are_numbered(body):
        remedy = f"{ROW_NAMES_REMEDY} If each line is one cell, put it in quotes."
        raise BadInput(Problem("seems to have row numbers before its cells, with no header", file, remedy=remedy))
    if is_one_name or (options.by_position and len(set(map(tuple, body))) < len(body)):  # labels repeat
        return False
    remedy = "Save it as CSV, or name the ids with --id-column. If each line is one id, head the file with `id`."
    raise BadInput(Problem("may be a table separated by spaces, or one column that holds spaces", file, remedy=remedy))


def with_spaces_as_tabs(table: Table, known: Known | None) -> Table:
    """Split the rows of a TSV file that have no tab: all of them, or those that start with a published id."""
    width = len(table.columns)
    if width < 2 or not table.columns[-1].cells.has_nulls():
        return table
    first, *others = table.columns
    parts = first.text().str.extract_all(r"\S+")
    spaced = (parts.list.len() == width).fill_null(False)
    for column in others:
        spaced &= column.blank()
    if known and spaced.any():  # a published id with spaces in it, whose answer is left empty
        spaced &= ~first.text().is_in(list(known.ids_among(first.text().filter(spaced)))).fill_null(False)
    if not spaced.any():
        return table
    cells = [parts.list.get(place, null_on_oob=True) for place in range(width)]
    starts = set(cells[0].filter(spaced))
    if not spaced.all() and not (known and known.ids_among(starts) == starts):
        findings = Findings(table)
        remedy = "Put a tab between its cells, as in the other rows."
        findings.add_rows(where(spaced), "such rows", lambda _: "has spaces in place of the tab", remedy)
        findings.raise_any()
    pairs = zip(table.columns, cells, strict=True)
    return replace(table, columns=[Column(old.name, new.zip_with(spaced, old.text())) for old, new in pairs])


def has_row_names(lines: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """R's write.table quotes them, and gives them no cell in the header. Unquoted, they could be any column."""
    if len(rows) < 2 or not (lines[0].startswith('"') and lines[1].startswith('"')):
        return False
    return all(len(row) == len(rows[0]) + 1 and row[-1] for row in rows[1:] if row)


def _is_one_name(title: str, options: TableOptions) -> bool:
    """`Image ID` names one column. `value id` ends in the same way, but names two."""
    words = title.split()
    if len(words) > 1 and named_by(words, options).answers and named_by(words[-1:], options).ids:
        return False
    named = named_by([title], options)
    return named.ids or named.answers


def _are_numbered(body: Sequence[Sequence[str]]) -> bool:
    if len(body) < 2 or not all(len(cells) > 1 and _ROW_NUMBER.fullmatch(cells[0]) for cells in body):
        return False
    return all(int(above[0]) < int(below[0]) for above, below in pairwise(body))
