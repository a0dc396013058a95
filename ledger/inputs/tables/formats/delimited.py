"""Reads CSV and TSV. polars parses a regular file; the `csv` module takes irregular ones and counts lines."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice

import numpy as np
import polars as pl

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.findings import MAX_LISTED
from evalledger.ledger.inputs.tables.formats.comments import without_comments
from evalledger.ledger.inputs.tables.formats.header import preamble_notes
from evalledger.ledger.inputs.tables.formats.layout import Layout, find_layout
from evalledger.ledger.inputs.tables.formats.numbering import without_numbering
from evalledger.ledger.inputs.tables.formats.spaces import ROW_NAMES_REMEDY, with_spaces_as_tabs
from evalledger.ledger.inputs.tables.formats.text import with_line_feeds
from evalledger.ledger.inputs.tables.formats.tidy import tidy
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.table import Column, Rows, Table
from evalledger.schemas.errors import BadInput, Problem

_BATCH_CELLS = 1 << 20
_FLOAT = re.compile(r"-?\d*\.?\d+([eE][+-]?\d+)?")
_QUOTE_REMEDY = 'Close the quote, and write a quote inside a quoted cell as "".'


def read_delimited(data: bytes, file: str, options: TableOptions, known: Known | None = None) -> Table:
    data = data.removesuffix(b"\x1a")
    layout = find_layout(data, file, options, known)
    if layout.delimiter == " ":
        data = data.replace(b"\t", b" ")
    data, comments = without_comments(data, layout, known)
    dot_may_group = layout.delimiter == ";"
    columns = _parse_regular(data, layout, numbers=not dot_may_group and options.decimal != ",")
    if columns is None:
        data = with_line_feeds(data)
        columns = _parse_irregular(data, file, layout)
    count = len(columns[0].cells)

    def lines() -> Rows:
        if b'"' not in data or _quotes_hide_nothing(data, layout):
            return np.arange(count) + layout.lines_before + 1
        return np.fromiter((line for line, _ in _records(data, file, layout, strict=False)), np.int64)

    notes = preamble_notes(file, layout.rows, layout.header)
    if comments:
        notes.append(f"{file}: Passed over {comments:,} comment line(s).")
    table = tidy(Table(file, columns, lines, layout.lines_before or None, notes=notes, dot_may_group=dot_may_group))
    return without_numbering(with_spaces_as_tabs(table, known) if layout.delimiter == "\t" else table, known)


def _parse_regular(data: bytes, layout: Layout, *, numbers: bool) -> list[Column] | None:
    """None if the file needs the slower parser, whether to be read or to be refused."""
    quoted = b'"' in data
    literal = quoted and _quotes_hide_nothing(data, layout)
    if quoted and not literal and not _quotes_are_regular(data, layout.delimiter):
        return None
    names = layout.header.names

    def parse(floats: set[int]) -> list[pl.Series]:
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=layout.delimiter,
            quote_char='"' if quoted and not literal else None,
            skip_lines=layout.lines_before,
            schema={str(number): pl.Float64 if number in floats else pl.String for number in range(len(names))},
        )
        if literal:
            text = pl.col(pl.String)
            inside = text.str.extract(r'^ *"((?:[^"]|"")*)" *$').str.replace_all('""', '"', literal=True)
            frame = frame.with_columns(inside.fill_null(text))
        return frame.get_columns()

    as_text = cache(lambda: parse(set()))
    # Parsing decimals directly takes half the time. The text is still there if it turns out to matter.
    if floats := _decimal_columns(layout) if numbers else set():
        with suppress(pl.exceptions.PolarsError, OSError):
            return [
                Column(names[number], cells, partial(lambda n: as_text()[n], number) if number in floats else None)
                for number, cells in enumerate(parse(floats))
            ]
    with suppress(pl.exceptions.PolarsError, OSError):
        return list(map(Column, names, as_text(), strict=False))
    return None


def _quotes_are_regular(data: bytes, delimiter: str) -> bool:
    """Whether quotes only ever enclose whole cells. polars lets some stray ones swallow the rows after them."""
    cell = rf'(?<![^{delimiter}\n])"[^"]*+(?:""[^"]*+)*+"(?![^{delimiter}\r\n])'
    return re.fullmatch(rf'[^"]*+(?:{cell}[^"]*+)*+'.encode(), data) is not None


def _quotes_hide_nothing(data: bytes, layout: Layout) -> bool:
    """Whether each line of a TSV file is one whole row. Many such files hold free text whose quotes do not pair."""
    if layout.delimiter != "\t":
        return False
    tabs = {line.count(b"\t") for line in islice(io.BytesIO(data), layout.lines_before, None) if line.strip()}
    return tabs == {len(layout.header.names) - 1}


def _decimal_columns(layout: Layout) -> set[int]:
    rows = [row for row in layout.rows[layout.header.body :][:20] if len(row) == len(layout.header.names)]
    return {
        number
        for number, cells in enumerate(zip(*rows, strict=True))
        if all(map(_FLOAT.fullmatch, cells)) and not all(cell.lstrip("-").isdigit() for cell in cells)
    }


def _parse_irregular(data: bytes, file: str, layout: Layout) -> list[Column]:
    names = layout.header.names
    width = len(names)
    schema = {str(number): pl.String for number in range(width)}
    frames = [pl.DataFrame(schema=schema)]
    too_long: list[tuple[int, int]] = []
    records = _records(data, file, layout, strict=True)
    while batch := list(islice(records, _BATCH_CELLS // width)):
        too_long += [(line, len(row)) for line, row in batch if len(row) > width and "".join(row[width:]).strip()]
        rows = [row[:width] + [""] * (width - len(row)) for _, row in batch]
        frames.append(pl.DataFrame(rows, schema=schema, orient="row"))
    if too_long:
        remedy = f"Put quotes around a cell that holds {layout.delimiter!r}, or add the missing name to the header."
        if layout.delimiter.isspace():
            remedy += f" {ROW_NAMES_REMEDY}"
        problems = [
            Problem(f"has {count} cells, but the header has {width}", file, line, remedy=remedy)
            for line, count in too_long[:MAX_LISTED]
        ]
        if len(too_long) > MAX_LISTED:
            problems.append(Problem(f"and {len(too_long) - MAX_LISTED:,} more rows with too many cells", file))
        raise BadInput(problems)
    return [Column(name, cells.replace("", None)) for name, cells in zip(names, pl.concat(frames), strict=True)]


def _records(data: bytes, file: str, layout: Layout, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header, with the line on which it starts."""
    lines = map(bytes.decode, islice(io.BytesIO(data), layout.lines_before, None))
    if strict:
        padded_quote = re.compile(f'(?<=[^"]") +(?=[{layout.delimiter}\r\n]|$)')
        lines = (padded_quote.sub("", line) if '" ' in line else line for line in lines)  # type: ignore[assignment]
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=strict)
    line = layout.lines_before + 1
    try:
        for row in reader:
            yield line, row
            line = layout.lines_before + reader.line_num + 1
    except csv.Error as error:
        raise BadInput(Problem(f"has a quote out of place ({error})", file, line, remedy=_QUOTE_REMEDY)) from error
