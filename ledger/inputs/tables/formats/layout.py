"""Finds a text table's separator and header from its first lines."""

import csv
import io
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.formats.header import ROWS_SEARCHED, Header, find_header
from evalledger.ledger.inputs.tables.formats.spaces import has_row_names, splits_at_spaces
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.table import MAX_COLUMNS
from evalledger.schemas.errors import BadInput, Problem

_DELIMITERS = ",\t;|"
_BYTES_SEARCHED = 1 << 19
_MAX_LINE_BYTES = 16 << 20


class Layout(NamedTuple):
    delimiter: str
    """A space stands for any run of spaces and tabs."""
    header: Header
    rows: list[list[str]]
    """The first rows of the file."""
    lines_before: int
    """The number of lines above the first row of data."""


def find_layout(data: bytes, file: str, options: TableOptions, known: Known | None) -> Layout:
    start = data[: data.find(b"\n", _BYTES_SEARCHED) + 1 or None]
    if len(start) > _MAX_LINE_BYTES:
        raise BadInput(Problem(f"has a line longer than the limit of {_MAX_LINE_BYTES >> 20} MiB", file))
    lines = [line.decode() for line in islice(io.BytesIO(start), 4 * ROWS_SEARCHED)]
    if any(line.lower().startswith("@relation") for line in lines):
        remedy = "Save it as CSV, with the attributes' names as the header."
        raise BadInput(Problem("is an ARFF file, which is not read", file, remedy=remedy))
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_LINE_BYTES))
    marks = [mark for mark in _DELIMITERS if mark == "," or mark.encode() in start]
    layouts = [layout for mark in marks if (layout := _layout_with(mark, lines, file, options, known))]
    if not layouts:
        raise BadInput(Problem("holds no table", file, remedy="Give a header row, and one row for each item."))
    # A decimal comma parts cells as evenly as a separator does, so with no header to tell, the comma comes last.
    best = max(layouts, key=lambda each: (each.header.merit[:3], _is_sure(each), each.header.merit, -each.lines_before))
    merit = best.header.merit
    if len(best.header.names) > 1 and merit.parts_named and (merit.ids_found or not known):
        return best
    split = _layout_with(" ", [line.replace("\t", " ") for line in lines], file, options, known)
    if split is None:
        return best
    if merit.ids_found or split.header.merit.ids_found:
        return split if split.header.merit[:3] > merit[:3] and split.header.merit.rows_fit else best
    if len(best.header.names) > 1 and merit.parts_named:
        return best
    quoted = lines[0].startswith('"')
    return split if splits_at_spaces(best.header, split.header, split.rows, quoted, file, options) else best


def _is_sure(layout: Layout) -> bool:
    return layout.delimiter in "\t;" and layout.header.merit.rows_fit and not any(layout.header.names)


def _layout_with(
    delimiter: str, lines: list[str], file: str, options: TableOptions, known: Known | None
) -> Layout | None:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], [0]
    with suppress(csv.Error):
        for row in islice(reader, ROWS_SEARCHED):
            rows.append(row)
            ends.append(reader.line_num)
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise BadInput(Problem(f"has more than the limit of {MAX_COLUMNS:,} columns", file))
    if delimiter != "," and has_row_names(lines, rows):  # a decimal comma would look the same
        rows[0].insert(0, "")
    header = find_header(rows, options, known)
    return header and Layout(delimiter, header, rows, ends[header.body])
