"""From whatever the user hands in to a `Table`. A file's first bytes say what it is."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl

from evalledger.commitments.digests import digest_of
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.tables.formats.delimited import read_delimited
from evalledger.ledger.inputs.tables.formats.memory import table_of_columns, table_of_pandas, table_of_polars
from evalledger.ledger.inputs.tables.formats.npy import read_npy, table_of_array
from evalledger.ledger.inputs.tables.formats.records import read_json
from evalledger.ledger.inputs.tables.formats.text import as_utf8
from evalledger.ledger.inputs.tables.table import Table
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.manifest import MAX_ITEMS
lazy from evalledger.ledger.inputs.tables.formats.workbooks import read_workbook

MAX_FILE_BYTES = 16 << 30
MAX_GZIP_RATIO = 200
_ALWAYS_UNPACKED = 64 << 20
_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')


def load_table(source: TableSource, options: TableOptions) -> Table:
    """Read a source once. Every function that takes a source also takes the result."""
    if isinstance(source, Table):
        return source
    try:
        table = _load(source, options)
    except UnicodeError as error:
        file = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        raise BadInput(Problem("holds text that is not valid Unicode", file, remedy="Save it as UTF-8.")) from error
    if not len(table):
        raise table.refusal("the table has no rows", "Give a header row, and one row for each item.")
    if len(table) > MAX_ITEMS:
        raise table.refusal(f"the table has more than the limit of {MAX_ITEMS:,} rows")
    return table


def _load(source: TableSource, options: TableOptions) -> Table:
    if isinstance(source, str | os.PathLike):
        file = os.fspath(source)
        data = _read_file(file)
        with ThreadPoolExecutor(1) as pool:
            digest = pool.submit(digest_of, data)
            return replace(_parse(data, file, options), source=digest.result())
    if isinstance(source, pl.DataFrame):
        return table_of_polars(source)
    if isinstance(source, Mapping):
        return table_of_columns(source.items())
    if hasattr(source, "columns") and hasattr(source, "iloc"):
        return table_of_pandas(source)
    if hasattr(source, "to_frame") and hasattr(source, "iloc") and source.index.name is not None:  # type: ignore[union-attr]
        return table_of_pandas(source.to_frame("prediction" if source.name is None else source.name))  # type: ignore[union-attr]
    if hasattr(source, "__array__"):
        return table_of_array(np.asanyarray(source))
    remedy = "Give a path, a data frame, a mapping of names to columns, or a NumPy array."
    raise BadInput(Problem(f"a {type(source).__name__} is not a table", remedy=remedy))


def _read_file(file: str) -> bytes:
    if os.path.isdir(file):
        raise BadInput(Problem("is a folder", file, remedy="Give the table's own file."))
    try:
        with open(file, "rb") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_FILE_BYTES:
                raise BadInput(Problem(f"is larger than the limit of {MAX_FILE_BYTES >> 30} GiB", file))
            return stream.read()
    except OSError as error:
        raise BadInput(Problem(f"cannot be read: {error.strerror}", file, remedy="Check the path.")) from error


def _parse(data: bytes, file: str, options: TableOptions) -> Table:
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data, file)
    if data.startswith(b"\x93NUMPY"):
        return read_npy(data, file)
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data):
        return _read_parquet(io.BytesIO(data), file)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(data, file, options)
    notes: list[str] = []
    data = as_utf8(data, file, notes)
    is_json = _JSON_START.match(data) or file.lower().endswith((".json", ".jsonl", ".ndjson"))
    table = read_json(data, file) if is_json else read_delimited(data, file, options)
    return replace(table, notes=notes + table.notes)


def _gunzip(data: bytes, file: str) -> bytes:
    limit = min(MAX_FILE_BYTES, max(_ALWAYS_UNPACKED, MAX_GZIP_RATIO * len(data)))
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while unpacked.tell() <= limit and unpacked.write(stream.read(1 << 20)):
                pass
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(Problem(f"is a damaged gzip file ({error})", file, remedy="Compress it again.")) from error
    if unpacked.tell() > limit:
        raise BadInput(Problem(f"unpacks to more than {limit:,} bytes", file, remedy="Unpack it first."))
    return unpacked.getvalue()


def _read_parquet(stream: IO[bytes], file: str) -> Table:
    try:
        if pl.scan_parquet(stream).select(pl.len()).collect().item() > MAX_ITEMS:
            raise BadInput(Problem(f"has more than the limit of {MAX_ITEMS:,} rows", file))
        stream.seek(0)
        return table_of_polars(pl.read_parquet(stream), file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise BadInput(Problem("is a damaged Parquet file", file, remedy="Write it again.")) from error
