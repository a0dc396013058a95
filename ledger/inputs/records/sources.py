"""Loads a source of records: a table, JSON, a file of lines, a scorer's own format, or Python values."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from evalledger.commitments.digests import digest_of
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.tables.columns import header_key
from evalledger.ledger.inputs.tables.formats.containers import file_in_folder, gunzip
from evalledger.ledger.inputs.tables.formats.memory import cell_text
from evalledger.ledger.inputs.tables.formats.records import parse_value
from evalledger.ledger.inputs.tables.formats.text import as_utf8
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.loader import load_table, read_file
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.verify.tasks.scorer.program import Program, Role, ScorerError

_TABLES = (".csv", ".tsv", ".tab", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods", ".npy", ".zip")
_JSON_LINES = (".jsonl", ".ndjson")
_MOST_FIELDS = 200


@dataclass(frozen=True, kw_only=True)
class Source:
    table: Table
    """Its plain fields as text, in which ids, groups and the like are looked for."""
    cells: Callable[[Column], list[Any]]
    """A column's values as the source has them."""
    whole: list[Any] | None = None
    """Each item's whole value, if the source gives one. The table's first column then has the ids, unless `by_line`."""
    is_final: bool = False
    """The whole values are the answers, whatever fields they have."""
    by_line: bool = False


def load_source(
    source: TableSource,
    role: Role,
    options: TableOptions,
    known: Known | None,
    program: Program | None,
    asked: list[str],
) -> Source:
    """`asked` are the names of columns that will be looked for, which may lead into an object, as `doc.answer` does."""
    file = None
    try:
        if isinstance(source, str | os.PathLike):
            file = file_in_folder(os.fspath(source)) if os.path.isdir(source) else os.fspath(source)
            reads = program is not None and "read" in program.contract.functions
            name = file.lower().removesuffix(".gz")
            if not name.endswith(_TABLES) or (program and reads and not program.contract.tables):
                digest = digest_of(data := read_file(file))
                data = gunzip(data, file) if data.startswith(b"\x1f\x8b") else data
                found = _read(program, data, role, file, asked) if program and reads else _parse(data, file, asked)
                return replace(found, table=replace(found.table, source=digest))
        elif isinstance(source, Mapping | list | tuple):
            return _of_document(source, None, asked)
        elif isinstance(source, pl.DataFrame):
            return _of_rows(source.to_dicts(), None, asked)
        elif hasattr(source, "iloc") and hasattr(source, "columns"):
            return _of_pandas(source, options)
    except UnicodeError as error:
        raise BadInput(Problem("holds text that is not valid Unicode", file, remedy="Save it as UTF-8.")) from error
    return Source(table=load_table(source, options, known), cells=_texts)


def _texts(column: Column) -> list[Any]:
    return column.text().fill_null("").to_list()


def _of_pandas(frame: Any, options: TableOptions) -> Source:
    def cells(column: Column) -> list[Any]:
        values = frame[column.name].tolist() if column.name in frame.columns else []
        return values if any(isinstance(each, list | dict | np.ndarray) for each in values) else _texts(column)

    return Source(table=load_table(frame, options), cells=cells)


def _read(program: Program, data: bytes, role: Role, file: str, asked: list[str]) -> Source:
    try:
        values = program.read(data, role)
    except ScorerError as error:
        raise BadInput(Problem(f"cannot be read: {error}", file)) from error
    # A value's keys are the scorer's own business, and may be data, so only those asked for by name become columns.
    names = set(map(header_key, asked))
    rows = [each if asked and isinstance(each, dict) else {} for each in values.values()]
    outer = names | {header_key(name.partition(".")[0]) for name in asked}
    keys = [key for key in dict.fromkeys(chain.from_iterable(rows)) if header_key(key) in outer]
    fields = _of_rows([{key: row[key] for key in keys if key in row} for row in rows], file, asked)
    columns = [each for each in fields.table.columns if header_key(each.name) in names - {"id"}]
    table = Table(file, [_column("id", values), *columns])
    return Source(table=table, cells=fields.cells, whole=list(values.values()), is_final=True)


def _parse(data: bytes, file: str, asked: list[str]) -> Source:
    notes: list[str] = []
    data, name = as_utf8(data, file, notes), file.lower().removesuffix(".gz")
    if name.endswith(".json"):
        try:
            found = _of_document(parse_value(data), file, asked)
        except Malformed as error:
            if not str(getattr(error.__cause__, "msg", "")).startswith("Extra data"):
                raise BadInput(Problem(str(error), file, getattr(error.__cause__, "lineno", None))) from error
            found = _of_json_lines(data, file, asked)
    elif name.endswith(_JSON_LINES):
        found = _of_json_lines(data, file, asked)
    else:
        lines = data.decode().removesuffix("\n").split("\n") if data else []
        found = _of_lines([line.removesuffix("\r") for line in lines], file, range(1, len(lines) + 1))
    return replace(found, table=replace(found.table, notes=notes))


def _of_json_lines(data: bytes, file: str, asked: list[str]) -> Source:
    rows, numbers = [], []
    for number, line in enumerate(data.split(b"\n"), 1):
        if line.strip():
            try:
                rows.append(parse_value(line))
            except Malformed as error:
                raise BadInput(Problem(str(error), file, number, remedy="Write one JSON value a line.")) from error
            numbers.append(number)
    found = _of_document(rows, file, asked)
    return replace(found, table=replace(found.table, lines=lambda: np.array(numbers)))


def _of_document(document: Any, file: str | None, asked: list[str]) -> Source:
    if isinstance(document, list | tuple):
        are_rows = document and all(isinstance(each, Mapping) for each in document)
        return _of_rows(document, file, asked) if are_rows else _of_lines(list(document), file, None)
    if not isinstance(document, Mapping):
        raise BadInput(
            Problem("holds no records", file, remedy="Give a list of objects, or an object of answers by id.")
        )
    names = {"id", *map(header_key, asked)}
    if all(map(_is_column, document.values())) and any(header_key(str(key)) in names for key in document):
        if len(set(map(len, document.values()))) > 1:
            raise BadInput(Problem("the columns differ in length", file))
        rows = zip(*document.values(), strict=True)
        return _of_rows([dict(zip(document, row, strict=True)) for row in rows], file, asked)
    return _of_values(document, file, asked)


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | Mapping)


def _of_values(values: Mapping[Any, Any], file: str | None, asked: list[str]) -> Source:
    whole = list(values.values())
    rows = whole if all(isinstance(each, Mapping) for each in whole) else [{}] * len(whole)
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    # An object with very many keys, such as a grade for each document, is a value and not a row.
    fields = _of_rows(rows if len(names) <= _MOST_FIELDS else [{}] * len(whole), file, asked)
    columns = [_column("id", values), *(each for each in fields.table.columns if header_key(each.name) != "id")]
    return Source(table=Table(file, columns), cells=fields.cells, whole=whole)


def _of_lines(values: list[Any], file: str | None, numbers: Sequence[int] | None) -> Source:
    _require_rows(values, file)
    table = Table(file, [_column("", [None] * len(values))], lines=numbers and (lambda: np.array(numbers)))  # type: ignore[arg-type]
    return Source(table=table, cells=_texts, whole=values, is_final=True, by_line=True)


def _of_rows(rows: Sequence[Mapping[Any, Any]], file: str | None, asked: list[str]) -> Source:
    _require_rows(rows, file)
    keys = {str(key): key for key in dict.fromkeys(chain.from_iterable(rows))}
    if len(keys) > _MOST_FIELDS:
        raise BadInput(Problem(f"its records have more than {_MOST_FIELDS} different fields", file))

    def cells(name: str) -> list[Any]:
        if name in keys:
            return [row.get(keys[name]) for row in rows]
        values: list[Any] = list(rows)
        for part in name.split("."):
            values = [each.get(part) if isinstance(each, Mapping) else None for each in values]
        return values

    inner = [
        name for name in dict.fromkeys(asked) if name not in keys and any(each is not None for each in cells(name))
    ]
    table = Table(file, [_column(name, cells(name)) for name in (*keys, *inner)])
    return Source(table=table, cells=lambda column: cells(column.name))


def _column(name: str, values: Iterable[Any]) -> Column:
    texts = [each if type(each) is str else None if _is_nested(each) else cell_text(each) for each in values]
    return Column(name, pl.Series(texts, dtype=pl.String))


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple | dict | np.ndarray)


def _require_rows(rows: Sequence[Any], file: str | None) -> None:
    if not rows:
        raise BadInput(Problem("holds no records", file, remedy="Give one for each item."))
