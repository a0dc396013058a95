"""Reads JSON Lines, and JSON that holds rows, columns or answers by id."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from evalledger.commitments.canonical import parse_json
from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.findings import MAX_LISTED
from evalledger.ledger.inputs.tables.formats.answer_maps import table_of_answers
from evalledger.ledger.inputs.tables.formats.header import named_by
from evalledger.ledger.inputs.tables.formats.memory import table_of_columns
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.table import MAX_COLUMNS, Table
from evalledger.schemas.errors import BadInput, Malformed, Problem

_REMEDY = 'Write each row as an object, such as {"id": "a", "prediction": "cat"}.'
_MAX_CELLS_PER_VALUE = 100
_STRING_OR_CONSTANT = re.compile(rb'"(?:[^"\\]|\\.)*+"?|NaN|-?Infinity')
_WHOLE_OBJECT = re.compile(rb"\s*\{.*\}\s*")
_CONSTANTS = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}


def read_json(data: bytes, file: str, options: TableOptions, known: Known | None) -> Table:
    lines = data.split(b"\n")
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    if len(numbers) > 1 and _WHOLE_OBJECT.fullmatch(lines[numbers[0] - 1]):
        return _read_lines([lines[number - 1] for number in numbers], numbers, file)
    del lines
    try:
        document = parse_value(data)
    except Malformed as error:
        line = getattr(error.__cause__, "lineno", None)
        raise BadInput(Problem(str(error), file, line, remedy=_REMEDY)) from error
    if isinstance(document, list) and document and not any(isinstance(each, dict | list) for each in document):
        return replace(table_of_columns([("column 1", document)], file), has_header=False)
    if isinstance(document, list):
        return _table_of_rows(document, file)
    if not isinstance(document, dict):
        raise BadInput(Problem("holds no rows", file, remedy=_REMEDY))
    if (answers := table_of_answers(document, file, options, known)) is not None:
        return answers
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(rows := [value for value in lists if value and isinstance(value[0], dict)]) == 1:
        return _table_of_rows(rows[0], file)
    if len(lists) == len(document) <= MAX_COLUMNS:
        return table_of_columns(document.items(), file)
    if all(isinstance(value, dict) for value in document.values()) and named_by(list(document), options).ids:
        keys = dict.fromkeys(next(iter(document.values())))  # pandas' default: each column keyed by the index
        if all(cells.keys() == keys.keys() for cells in document.values()):
            return table_of_columns(((name, [cells[key] for key in keys]) for name, cells in document.items()), file)
    return _table_of_rows([document], file)


def parse_value(data: bytes) -> Any:
    # Where there are no more colons than keys, no key is repeated, and the quick parser can be trusted.
    with suppress(msgspec.DecodeError, RecursionError):
        value = msgspec.json.decode(data)
        rows = value if isinstance(value, list) else [value]
        flat = data.count(b"[") == isinstance(value, list)
        if flat and data.count(b":") == sum(len(row) for row in rows if isinstance(row, dict)):
            return value
    # Python writes these although JSON has no such numbers. They are a fault only in a column that is used.
    if b"NaN" in data or b"Infinity" in data:
        data = _STRING_OR_CONSTANT.sub(lambda match: _CONSTANTS.get(match[0], match[0]), data)
    return parse_json(data)


def _read_lines(lines: list[bytes], numbers: list[int], file: str) -> Table:
    rows, problems = [], []
    for number, line in zip(numbers, lines, strict=True):
        try:
            rows.append(parse_value(line))
            if not isinstance(rows[-1], dict):
                raise Malformed("is not an object")
        except Malformed as error:
            problems.append(Problem(str(error), file, number, remedy=_REMEDY))
    if len(problems) > MAX_LISTED:
        problems[MAX_LISTED:] = [Problem(f"and {len(problems) - MAX_LISTED:,} more such lines", file)]
    if problems:
        raise BadInput(problems)
    return replace(_table_of_rows(rows, file), lines=lambda: np.array(numbers))


def _table_of_rows(rows: list[Any], file: str) -> Table:
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise BadInput(Problem("is not an object", file, path=f"$[{number}]", remedy=_REMEDY))
    return table_of_columns(_columns(rows, "", file), file)


def _columns(rows: list[dict[str, Any]], prefix: str, file: str) -> Iterator[tuple[str, list[Any]]]:
    """An object inside a row gives columns such as `probabilities.cat`."""
    names = dict.fromkeys(chain.from_iterable(rows))
    if len(names) > MAX_COLUMNS or (not prefix and len(names) * len(rows) > _MAX_CELLS_PER_VALUE * sum(map(len, rows))):
        raise BadInput(Problem("its rows have too many different keys to be a table", file, remedy=_REMEDY))
    for name in names:
        values = [row.get(name) for row in rows]
        if not prefix and all(isinstance(value, dict) for value in values):
            yield from _columns(values, f"{name}.", file)  # type: ignore[arg-type]
        else:
            yield prefix + name, values
