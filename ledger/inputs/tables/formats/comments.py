"""Blanks the comment lines among a text table's rows. An id may start with `#` too."""

import csv
import re

from evalledger.ledger.inputs.tables.formats.layout import Layout
from evalledger.ledger.inputs.tables.known import Known

_CANDIDATE = re.compile(rb"\n( *#[^\r\n]*)")


def without_comments(data: bytes, layout: Layout, known: Known | None) -> tuple[bytes, int]:
    """The file with its line numbers unchanged, and how many comments it had."""
    if b"#" not in data:
        return data, 0
    lines: list[tuple[re.Match[bytes], list[str]]] = []
    at = quotes = breaks = 0
    for match in _CANDIDATE.finditer(data):
        quotes += data.count(b'"', at, match.start(1))
        breaks += data.count(b"\n", at, match.start(1))
        at = match.start(1)
        if quotes % 2 == 0:  # otherwise it goes on with a quoted cell
            at = match.end()
            if breaks >= layout.lines_before:
                lines.append((match, _cells(match[1], layout.delimiter)))
    place, width = layout.header.id_place, layout.header.merit.width
    if known and layout.header.merit.ids_found:
        ids = known.ids_among(cells[place] for _, cells in lines if len(cells) > place)
        comments = [match for match, cells in lines if len(cells) <= place or cells[place] not in ids]
    else:
        comments = [match for match, cells in lines if _is_comment(match[1], len(cells), width, layout.delimiter)]
    starts, ends = [0, *(match.end() for match in comments)], [*(match.start(1) for match in comments), len(data)]
    return b"".join(data[start:end] for start, end in zip(starts, ends, strict=True)), len(comments)


def _cells(line: bytes, delimiter: str) -> list[str]:
    return next(csv.reader([line.decode()], delimiter=delimiter, skipinitialspace=True))


def _is_comment(line: bytes, cells: int, width: int, delimiter: str) -> bool:
    """With no ids to go by, a line that would make a whole row is taken as one."""
    if re.match(rb" *#+(\s|$)", line):
        return cells != width or width == 1 or delimiter == " "
    return cells < width and not re.match(rb" *#\d", line)
