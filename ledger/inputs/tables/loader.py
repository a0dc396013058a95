"""Loads a file, a folder or a data frame as a `Table`. A file's first bytes say what it is."""

import io
import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl

from evalledger.commitments.digests import digest_of
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.tables.formats.answer_maps import table_of_answers
from evalledger.ledger.inputs.tables.formats.containers import (
    MAX_FILE_BYTES,
    file_in_folder,
    gunzip,
    is_plain_zip,
    unzip,
)
from evalledger.ledger.inputs.tables.formats.delimited import read_delimited
from evalledger.ledger.inputs.tables.formats.memory import table_of_columns, table_of_pandas, table_of_polars
from evalledger.ledger.inputs.tables.formats.npy import read_npy, table_of_array
from evalledger.ledger.inputs.tables.formats.records import read_json
from evalledger.ledger.inputs.tables.formats.text import as_utf8
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.table import Table
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.manifest import MAX_ITEMS
lazy from evalledger.ledger.inputs.tables.formats.workbooks import read_workbook

_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')


def load_table(source: TableSource, options: TableOptions, known: Known | None = None) -> Table:
    """Read a source once. Every function that takes a source also takes the result."""
    if isinstance(source, Table):
        return source
    try:
        table = _load(source, known.hints(options) if known else options, known)
    except UnicodeError as error:
        file = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        raise BadInput(Problem("holds text that is not valid Unicode", file, remedy="Save it as UTF-8.")) from error
    if not len(table):
        raise table.refusal("the table has no rows", "Give a header row, and one row for each item.")
    if len(table) > MAX_ITEMS:
        raise table.refusal(f"the table has more than the limit of {MAX_ITEMS:,} rows")
    return table


def _load(source: TableSource, options: TableOptions, known: Known | None) -> Table:
    if isinstance(source, str | os.PathLike):
        file = file_in_folder(os.fspath(source)) if os.path.isdir(source) else os.fspath(source)
        data = read_file(file)
        with ThreadPoolExecutor(1) as pool:
            digest = pool.submit(digest_of, data)
            return replace(_parse(data, file, options, known), source=digest.result())
    if isinstance(source, pl.DataFrame):
        return table_of_polars(source)
    if isinstance(source, Mapping):
        answers = table_of_answers(source, None, options, known)
        return table_of_columns(source.items()) if answers is None else answers
    if hasattr(source, "columns") and hasattr(source, "iloc"):
        return table_of_pandas(source)
    if hasattr(source, "to_frame") and hasattr(source, "iloc") and source.index.name is not None:  # type: ignore[union-attr]
        return table_of_pandas(source.to_frame("prediction" if source.name is None else source.name))  # type: ignore[union-attr]
    if hasattr(source, "__array__"):
        return table_of_array(np.asanyarray(source))
    remedy = "Give a path, a data frame, a mapping of names to columns, or a NumPy array."
    raise BadInput(Problem(f"a {type(source).__name__} is not a table", remedy=remedy))


def read_file(file: str) -> bytes:
    try:
        with open(file, "rb") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_FILE_BYTES:
                raise BadInput(Problem(f"is larger than the limit of {MAX_FILE_BYTES >> 30} GiB", file))
            return stream.read()
    except OSError as error:
        raise BadInput(Problem(f"cannot be read: {error.strerror}", file, remedy="Check the path.")) from error


def _parse(data: bytes, file: str, options: TableOptions, known: Known | None) -> Table:
    if is_plain_zip(data):
        data, file = unzip(data, file)
    if data.startswith(b"\x1f\x8b"):
        data = gunzip(data, file)
    if data.startswith(b"\x93NUMPY"):
        return read_npy(data, file)
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data):
        return _read_parquet(io.BytesIO(data), file)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(data, file, options, known)
    notes: list[str] = []
    data = as_utf8(data, file, notes)
    is_json = _JSON_START.match(data) or file.lower().endswith((".json", ".jsonl", ".ndjson"))
    table = (read_json if is_json else read_delimited)(data, file, options, known)
    return replace(table, notes=notes + table.notes)


def _read_parquet(stream: IO[bytes], file: str) -> Table:
    try:
        if pl.scan_parquet(stream).select(pl.len()).collect().item() > MAX_ITEMS:
            raise BadInput(Problem(f"has more than the limit of {MAX_ITEMS:,} rows", file))
        stream.seek(0)
        return table_of_polars(pl.read_parquet(stream), file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise BadInput(Problem("is a damaged Parquet file", file, remedy="Write it again.")) from error
