"""Whether an input is a forecast, told without reading a large file twice."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from evalledger.ledger.inputs.forecasts.headers import may_be_quantiles, names_quantiles
from evalledger.ledger.inputs.forecasts.rounds import load_rounds
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.tables.formats.delimited import read_delimited
from evalledger.ledger.inputs.tables.formats.memory import table_of_polars
from evalledger.ledger.inputs.tables.table import Table
from evalledger.schemas.errors import BadInput
from evalledger.verify.tasks.quantiles.task import Quantiles

_HEAD_BYTES = 1 << 16
_HEAD_ROWS = 100


def are_forecasts(first: TableSource, settings: Mapping[str, Any], options: TableOptions) -> bool:
    """The settings decide, or else the header of the first model's file."""
    if task := settings.get("task"):
        return bool(task == Quantiles.name)
    metric = settings.get("primary_metric")
    if "levels" in settings or (isinstance(metric, Mapping) and metric.get("name") in Quantiles.metrics):
        return True
    return _head_shows(names_quantiles, first, options)


def may_be_forecasts(source: TableSource, options: TableOptions) -> bool:
    """Whether a file that cannot be read for another task has a header that a forecast could have."""
    return _head_shows(may_be_quantiles, source, options)


def _head_shows(test: Callable[[Table, TableOptions], bool], source: TableSource, options: TableOptions) -> bool:
    try:
        return (head := _head(source, options)) is not None and test(head, options)
    except BadInput, OSError, UnicodeError, pl.exceptions.PolarsError, pl.exceptions.PanicException:
        return False  # whoever reads it in full can say what is wrong


def _head(source: TableSource, options: TableOptions) -> Table | None:
    if not isinstance(source, str | os.PathLike):
        names = source if isinstance(source, Mapping) else getattr(source, "columns", ())
        return next(load_rounds(source, options)) if any(map(_may_be_level, names)) else None
    path = Path(source)
    if not path.is_dir() and not path.is_file():
        return None  # a pipe can be read only once
    if path.is_dir() or path.suffix.lower() == ".zip" or path.stat().st_size <= _HEAD_BYTES:
        return next(load_rounds(source, options))
    with path.open("rb") as stream:
        if (head := stream.read(_HEAD_BYTES)).startswith(b"PAR1"):
            return table_of_polars(pl.read_parquet(path, n_rows=_HEAD_ROWS, glob=False))
    return read_delimited(head[: head.rfind(b"\n") + 1].removeprefix(b"\xef\xbb\xbf"), str(path), options)


def _may_be_level(name: Any) -> bool:
    return str(getattr(name, "name", name)).lower().startswith(("q", "output", "0."))
