"""Finds the header, if there is one, among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.columns import ID, PREDICTION, TRUTH, ends_in_id, header_key
from evalledger.ledger.inputs.tables.known import Known

ROWS_SEARCHED = 100

_PREAMBLE_ROWS = 10
_COLUMNS_SEARCHED = 20
_NEVER_DATA = frozenset(["id", "label", "value", "prediction", "target"])
_COMMENT = re.compile(r"\s*#(?!\d)")
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?")
_DIGIT = re.compile(r"\d")

type _Rows = dict[int, list[str]]
"""Rows that are not blank, by number, trimmed and without their empty last cells."""


class Merit(NamedTuple):
    """Compares readings of one file."""

    ids_found: int
    parts_named: int
    rows_fit: bool
    width: int


class Header(NamedTuple):
    merit: Merit
    body: int
    """The number of rows before the first row of data."""
    names: list[str]
    """All empty if there is no header."""
    id_place: int = 0
    """The column in which published ids were found."""


class Named(NamedTuple):
    ids: bool
    answers: bool
    plain_id: bool


def named_by(cells: Sequence[str], options: TableOptions) -> Named:
    """What these cells would name, if they were a header."""
    keys = [header_key(cell) for cell in cells]
    given_id, given = _keys(options.id_column), _keys(options.label_column) | _keys(options.prediction_column)
    ids = any(key in given_id or ID.knows(key) for key in keys) or any(map(ends_in_id, cells))
    answers = any(key in given or TRUTH.knows(key) or PREDICTION.knows(key) for key in keys)
    return Named(ids, answers, "id" in keys)


def find_header(grid: Sequence[Sequence[str]], options: TableOptions, known: Known | None = None) -> Header | None:
    """The row above the data that names the most, or else the first of the usual width. None if all are blank."""
    rows = {number: cells for number, row in enumerate(grid) if (cells := _trimmed(row))}
    if not rows:
        return None
    plain = [row for row in rows.values() if not _COMMENT.match(row[0])] or list(rows.values())
    usual = Counter(map(len, reversed(plain))).most_common(1)[0][0]
    place, found = _published_ids(rows, usual, known) if known and usual > 1 else (0, [])
    above = {number: row for number, row in rows.items() if not found or number < found[0]}
    titles = {number: names for number, row in above.items() if (names := _as_names(row, usual, options))}
    full = [number for number, names in titles.items() if len(names) >= usual]
    best = _most_named(titles, full, usual, options)
    start = found[0] if found else min(rows)
    if full and not (best is not None and named_by(titles[best], options).ids):
        below = [row for number, row in rows.items() if number > full[0] and not _COMMENT.match(row[0])]
        first = rows[full[0]]
        if (not found or _DIGIT.search(first[place])) and _is_data(first, below, options, known):
            best, start = None, full[0]
    if best is None:
        width = max(usual, len(grid[start]))
        return Header(Merit(len(found), 0, usual > 1, usual), start, [""] * width, place)
    names = titles[best]
    if found and is_numbering(names):
        names = [""] * len(names)
    merit = Merit(len(found), sum(named_by(names, options)), len(names) == usual > 1, len(names))
    return Header(merit, best + 1, names + [""] * (len(grid[best]) - len(rows[best])), place)


def preamble_notes(file: str, grid: Sequence[Sequence[str]], header: Header) -> list[str]:
    skipped = sum(bool(_trimmed(row)) for row in grid[: header.body - any(header.names)])
    return [f"{file}: Passed over {skipped} line(s) of text above the table."] if skipped else []


def _most_named(titles: _Rows, full: list[int], usual: int, options: TableOptions) -> int | None:
    parts = {number: sum(named_by(names, options)) for number, names in titles.items()}
    # After a few full rows the data has begun, unless a blank row shows that they were a preamble.
    last = max(full[: _PREAMBLE_ROWS if usual > 1 else 1] or titles, default=0)
    candidates = [n for n in titles if n <= last or n - 1 not in titles or len(titles[n]) > len(titles[n - 1])]
    best = max(candidates, key=lambda number: (parts[number], len(titles[number]) >= usual, -number), default=None)
    if best is None or not parts[best] or (len(titles[best]) < usual and parts[best] < 2):
        return full[0] if full else None
    return best


def _published_ids(rows: _Rows, usual: int, known: Known) -> tuple[int, list[int]]:
    """The column with the most published ids and the rows that have one, if most rows do."""
    ids = known.ids_among(chain.from_iterable(row[:_COLUMNS_SEARCHED] for row in rows.values()))
    # Labels and counts can be ids too, but they repeat.
    distinct = [
        {row[place] for row in rows.values() if len(row) > place} & ids
        for place in range(min(usual, _COLUMNS_SEARCHED))
    ]
    place = max(range(len(distinct)), key=lambda place: len(distinct[place]))
    found = [number for number, row in rows.items() if len(row) > max(place, 1) and row[place] in ids]
    full = sum(len(row) >= usual and not _COMMENT.match(row[0]) for row in rows.values())
    if not found or 2 * len(distinct[place]) <= full:
        return 0, []
    first = rows[found[0]]
    is_header = is_numbering(first) and any(rows[n][place] == first[place] for n in found[1:])
    return place, found[1:] if is_header or header_key(first[place]) == "id" else found


def is_numbering(row: list[str]) -> bool:
    """Whether this is how pandas heads columns that have no names."""
    return row == list(map(str, range(len(row))))


def _as_names(row: list[str], usual: int, options: TableOptions) -> list[str] | None:
    """A comment can be the header if it has the table's width, and is no sentence."""
    if not _COMMENT.match(row[0]) or (row[0] == "#" and len(row) == usual):
        return row
    names = row[1:] if row[0] == "#" else [row[0].lstrip("# "), *row[1:]]
    if usual == 1:
        return None if re.match(r"#+(\s|$)", row[0]) else row
    is_sentence = any(" " in name for name in names) and not any(named_by(names, options))
    return names if len(names) == usual and not is_sentence else None


def _is_data(first: list[str], below: list[list[str]], options: TableOptions, known: Known | None) -> bool:
    """Whether a first row that names no ids is like the rows below it."""
    columns = [[row[place] for row in below if len(row) > place] for place in range(min(len(first), _COLUMNS_SEARCHED))]
    pairs = list(zip(first, columns, strict=False))
    keys = set(map(header_key, first))
    if not first[0] or first[0].startswith("# ") or keys & (_NEVER_DATA | _keys(options.label_column)):
        return False
    if len(first) == 1 and known and (known.is_class(first[0]) or all(map(known.is_class, columns[0] or [""]))):
        return known.is_class(first[0])
    if any(_heads(cell, cells) for cell, cells in pairs):
        return False
    recurs = any(cell in cells for cell, cells in pairs)
    if len(first) == 1:
        return recurs or not named_by(first, options).answers
    if known and all(map(known.is_class, first)) and len(set(first)) == len(known.columns.classes or ()):
        return False
    return recurs or all(_NUMBER.fullmatch(cell) for cell in first[1:])


def _heads(first: str, below: list[str]) -> bool:
    """A word above cells that all hold digits is their header."""
    return bool(below) and not _DIGIT.search(first) and all(map(_DIGIT.search, below))


def _keys(given: str | None) -> set[str]:
    """A number may be a column's place, and would match the data."""
    return {header_key(name) for name in (given, *given.split(",")) if not name.isdigit()} if given else set()


def _trimmed(row: Sequence[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
