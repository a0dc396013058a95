"""The orders in which anyone can put a benchmark's ids: by sorting them, or as something public lists them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from evalledger.commitments.digests import digest_of_file
from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.cells import cleaned
from evalledger.ledger.inputs.tables.loader import load_table
from evalledger.ledger.inputs.tables.row_pairs import look_up, natural_keys
from evalledger.ledger.inputs.tables.table import Rows
from evalledger.schemas.errors import BadInput
from evalledger.schemas.primitives import ListedFile
from evalledger.verify.common.json_input import parse_document

type Listing = tuple[str, pl.Series]
"""Where some text is listed, and that text, of which any part may be ids."""
type Order = tuple[str, Rows]
"""An order's name, and places among the sorted ids."""

_ROWS_SAMPLED = 100_000
_ROWS_PROBED = 1_000
_TABLES_READ = 20
_MAX_TABLE_BYTES = 1 << 30
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")


def seeded() -> np.random.Generator:
    """The same draws each time, from a seed that no one will have shuffled their own data with."""
    return np.random.default_rng(0x1D5_0F_7E57)


def sample_rows(count: int, most: int = _ROWS_SAMPLED) -> Rows:
    """Up to `most` rows, ascending. They are random, since a stride could fall in step with the answers."""
    return np.arange(count) if count <= most else np.sort(seeded().choice(count, most, replace=False))


def id_orders(ids: pl.Series) -> Iterator[Order]:
    """The sorted ids, and a sample of them in natural order and by their first and last number."""
    yield "in sorted order", np.arange(len(ids))
    rows = sample_rows(len(ids))
    some = ids.gather(rows)
    first, last = (some.str.extract(pattern).cast(pl.Float64) for pattern in ("([0-9]+)", "([0-9]+)[^0-9]*$"))
    for keys in (natural_keys(some), first, last):
        keyed = pl.DataFrame({"key": keys, "row": rows}).drop_nulls()
        yield "in numeric order", keyed.sort("key", maintain_order=True)["row"].to_numpy()


def listed_orders(ids: pl.Series, listings: Iterable[Listing]) -> Iterator[Order]:
    """The ids in each listing, by first appearance."""
    for name, listed in listings:
        probe = listed.gather(sample_rows(len(listed), _ROWS_PROBED)).drop_nulls()
        if (ids.gather(ids.search_sorted(probe).clip(upper_bound=len(ids) - 1)) == probe).any():
            yield name, look_up(listed, ids).drop_nulls().unique(maintain_order=True).to_numpy().astype(np.int64)


def public_listings(
    manifest: bytes | None, file_lists: Iterable[Sequence[ListedFile]], project: Path
) -> Iterator[Listing]:
    """A published manifest's `items`, the paths of frozen files, and the columns of the frozen tables at hand."""
    if manifest is not None:
        items = parse_document(manifest).get("items")
        if isinstance(items, list):
            yield "as the manifest lists them", pl.Series(items, dtype=pl.String)
    for files in file_lists:
        names = pl.Series([file.path.rpartition("/")[2] for file in files], dtype=pl.String)
        for listed in (names, names.str.replace(r"\.[^.]*$", "")):
            yield "in the order of the frozen files' paths", listed
        yield from _frozen_columns(files, (project, Path.cwd()))


def _frozen_columns(files: Sequence[ListedFile], roots: Sequence[Path]) -> Iterator[Listing]:
    """Only its hash is published, but a frozen file is one that participants are given."""
    tables = [file for file in files if file.path.lower().removesuffix(".gz").endswith(_TABLE_SUFFIXES)]
    tables = [file for file in tables if file.size <= _MAX_TABLE_BYTES]
    # Where each item is a file of its own, the index lies above them, or is larger.
    for file in sorted(tables, key=lambda file: (file.path.count("/"), -file.size))[:_TABLES_READ]:
        copies = (root / file.path for root in roots)
        try:
            copy = next(
                (path for path in copies if path.is_file() and digest_of_file(path).sha256 == file.sha256), None
            )
            columns = load_table(copy, TableOptions()).columns if copy else ()
        except BadInput, OSError:
            continue  # any file may be frozen, and need not be a table
        for column in columns:
            if column.cells.dtype == pl.String or column.cells.dtype.is_numeric():
                yield f"as the frozen file {file.path} lists them", cleaned(column.text())
