"""Reads Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from evalledger.commitments.digests import chunks
from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.columns import header_key
from evalledger.ledger.inputs.tables.findings import listed, shown
from evalledger.ledger.inputs.tables.formats.header import ROWS_SEARCHED, Header, find_header, preamble_notes
from evalledger.ledger.inputs.tables.formats.memory import cell_text, column_of
from evalledger.ledger.inputs.tables.formats.numbering import without_numbering
from evalledger.ledger.inputs.tables.formats.tidy import tidy
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.table import Table
from evalledger.schemas.errors import BadInput, Problem

MAX_UNPACKED_BYTES = 2 << 30
MAX_CELLS = 100_000_000

_FILLED_CELL = re.compile(rb"""\br=["']([A-Z]{1,7})([0-9]{1,10})["'][^<>]{0,200}(?<!/)>""")


def read_workbook(data: bytes, file: str, options: TableOptions, known: Known | None) -> Table:
    try:
        if data.startswith(b"PK"):
            _check_size(data, file)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        grids = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for name in _sheet_names(workbook, file, options.sheet)
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        remedy = "Save or zip it again, with no password."
        raise BadInput(Problem(f"cannot be read as a workbook or a zip ({error})", file, remedy=remedy)) from error

    headers = {name: header for name, grid in grids.items() if (header := find_header(_top(grid), options, known))}
    tables = [name for name, header in headers.items() if header.merit.parts_named or header.merit.ids_found] or list(
        headers
    )
    if not tables:
        raise BadInput(Problem("holds no table", file, remedy="Give a header row, and one row for each item."))
    if len(tables) > 1:
        raise BadInput(Problem(f"has a table on each of {listed(tables)}", file, remedy="Choose one with --sheet."))
    table = without_numbering(_table_of_grid(grids[tables[0]], headers[tables[0]], file), known)
    if len(headers) > 1:
        table.notes.append(f"{file}: Read the sheet {shown(tables[0])}.")
    return table


def _check_size(data: bytes, file: str) -> None:
    """A sheet is loaded as a full grid, so one stray cell in a far corner could take all memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            message = f"unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB"
            raise BadInput(Problem(message, file, remedy="Save it as CSV."))
        for name in archive.namelist():
            height = width = 0
            with archive.open(name) as member:
                tail = b""
                for chunk in chunks(member) if "worksheets/" in name else ():
                    if cells := _FILLED_CELL.findall(tail + chunk):
                        letters, rows = map(set, zip(*cells, strict=True))
                        width = max(width, *map(_column_number, letters))
                        height = max(height, *map(int, rows))
                    tail = chunk[-256:]
            if height * width > MAX_CELLS:
                message = f"has a sheet of {height:,} rows by {width:,} columns, over the limit of {MAX_CELLS:,} cells"
                raise BadInput(Problem(message, file, remedy="Delete stray cells, or save it as CSV."))


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _sheet_names(workbook: CalamineWorkbook, file: str, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    found = [wanted] if wanted in names else [name for name in names if header_key(name) == header_key(wanted)]
    if not found:
        raise BadInput(Problem(f"has no sheet {shown(wanted)}", file, remedy=f"Its sheets are {listed(names)}."))
    return found


def _top(grid: list[list[Any]]) -> list[list[str]]:
    return [[cell_text(cell) or "" for cell in row] for row in islice(grid, ROWS_SEARCHED)]


def _table_of_grid(grid: list[list[Any]], header: Header, file: str) -> Table:
    body = grid[header.body :]
    columns = [
        column_of(name, [None if row[number] == "" else row[number] for row in body])
        for number, name in enumerate(header.names)
    ]
    lines = np.arange(len(body)) + header.body + 1
    notes = preamble_notes(file, _top(grid), header)
    return tidy(Table(file, columns, lambda: lines, header.body or None, notes=notes))
