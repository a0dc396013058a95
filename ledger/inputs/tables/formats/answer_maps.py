"""Reads a JSON object or a Python mapping from each id to its answer."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.formats.header import ROWS_SEARCHED, named_by
from evalledger.ledger.inputs.tables.formats.memory import cell_text, table_of_columns
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.table import MAX_COLUMNS, Table
from evalledger.schemas.errors import BadInput, Problem

_MAX_EMPTY_SHARE = 100


def table_of_answers(
    document: Mapping[Any, Any], file: str | None, options: TableOptions, known: Known | None
) -> Table | None:
    """None if the keys are not ids. An answer is one value, a list of them, or an object with one for each column."""
    values = list(document.values())
    if not _is_keyed_by_id(document, options, known):
        inner = {key: value for key, value in document.items() if isinstance(value, Mapping) and value}
        if not inner or named_by(list(map(str, document)), options).ids:
            return None
        # Columns that are each keyed by id, as pandas writes them, or the answers in a wrapper.
        tables = {key: value for key, value in inner.items() if _is_keyed_by_id(value, options, known)}
        if len(tables) == 1 and any(isinstance(each, Mapping | list) for each in next(iter(tables.values())).values()):
            return table_of_answers(next(iter(tables.values())), file, options, known)
        ids = dict.fromkeys(key for cells in tables.values() for key in cells)
        _require_dense(len(ids) * len(tables), sum(map(len, tables.values())), file)
        columns = [(name, [cells.get(key) for key in ids]) for name, cells in tables.items()]
        return table_of_columns([("id", list(ids)), *columns], file) if tables else None
    if all(isinstance(value, Mapping) for value in values):
        names = dict.fromkeys(name for value in values for name in value if name != "id")
        _require_dense(len(names) * len(values), sum(map(len, values)), file)
        columns = [(name, [value.get(name) for value in values]) for name in names]
        return table_of_columns([("id", list(document)), *columns], file)
    rows = [value if isinstance(value, list | tuple) else [value] for value in values]
    if len(widths := set(map(len, rows))) > 1 or max(widths) > MAX_COLUMNS:
        raise BadInput(Problem("its answers differ in length, or are too long", file, remedy="Give each id the same."))
    columns = [(f"column {number}", list(cells)) for number, cells in enumerate(zip(*rows, strict=True), 2)]
    return replace(table_of_columns([("id", list(document)), *columns], file), has_header=False)


def _is_keyed_by_id(document: Mapping[Any, Any], options: TableOptions, known: Known | None) -> bool:
    keys = [cell_text(key) or "" for key in islice(document, ROWS_SEARCHED)]
    values = list(islice(document.values(), ROWS_SEARCHED))
    named = named_by(keys, options)
    if not keys or named.plain_id:
        return False
    plain = all(value is None or isinstance(value, str | int | float) for value in values)
    if known:
        return known.are_ids(keys) or (plain and not named.ids)
    return not (named.ids and named.answers) if plain else all(map(_is_row, values)) and not any(named)


def _is_row(value: object) -> bool:
    return isinstance(value, Mapping) and len(value) <= MAX_COLUMNS


def _require_dense(cells: int, values: int, file: str | None) -> None:
    if cells > _MAX_EMPTY_SHARE * values:
        raise BadInput(Problem("has too many different keys to be a table", file, remedy="Give each id the same."))
