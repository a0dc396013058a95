"""Reads data frames, mappings and plain Python values."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.schemas.errors import BadInput, Problem

_EXACT_WHOLE = 1e15


def cell_text(value: object) -> str | None:
    """A value as the text that stands for it. A whole float has no `.0`: workbooks have no other integers."""
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return None
        return str(int(value)) if float(value).is_integer() and abs(float(value)) < _EXACT_WHOLE else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is None else str(value)


def column_of(name: object, values: Any) -> Column:
    title = cell_text(name) or ""
    if isinstance(values, pl.Series):
        if values.dtype.is_float() or values.dtype.is_integer() or values.dtype == pl.String:
            return Column(title, values)
        if values.dtype in (pl.Categorical, pl.Enum) or values.dtype.is_decimal():
            return Column(title, values.cast(pl.String))
        if values.dtype.is_nested():  # such as the images in a data set: never used, and costly to convert
            return Column(f"{title} (nested)", pl.Series(dtype=pl.String).extend_constant(None, len(values)))
        return _column_of_values(title, values.to_list())
    if hasattr(values, "isna") and not (isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf"):
        values = values.astype(object).where(~values.isna(), None).tolist()
    if hasattr(values, "__array__"):
        values = np.asarray(values)
        if values.ndim == 1 and values.dtype.kind in "iuf":
            dtype = np.float64 if values.dtype.kind == "f" else values.dtype.newbyteorder("=")
            return Column(title, pl.Series(values.astype(dtype, copy=False)))
        values = values.tolist()
    if isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Iterable):
        raise BadInput(Problem(f"the column {title!r} is not a sequence", remedy="Give one value for each row."))
    return _column_of_values(title, list(values))


def table_of_columns(pairs: Iterable[tuple[object, Any]], file: str | None = None) -> Table:
    columns = [column_of(name, values) for name, values in pairs]
    if len({len(column.cells) for column in columns}) > 1:
        lengths = ", ".join(f"{column.name!r} has {len(column.cells)}" for column in columns[:20])
        raise BadInput(Problem(f"the columns differ in length: {lengths}", file))
    return Table(file, columns)


def table_of_polars(frame: pl.DataFrame, file: str | None = None) -> Table:
    return table_of_columns(((series.name, series) for series in frame), file)


def table_of_pandas(frame: Any) -> Table:
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    index = [(level.name, level.to_series()) for level in levels if level.name not in frame.columns]
    return table_of_columns([*index, *frame.items()])


def _column_of_values(name: str, values: Sequence[Any]) -> Column:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return Column(name, pl.Series(values, dtype=pl.String))
    if all(issubclass(kind, float) for kind in kinds):
        return Column(name, pl.Series(values, dtype=pl.Float64))
    text = pl.Series(list(map(cell_text, values)), dtype=pl.String)
    if not any(issubclass(kind, float | np.floating) for kind in kinds):
        return Column(name, text)
    numbers = [float(value) if isinstance(value, float | np.floating) else None for value in values]
    return Column(name, text, numbers=pl.Series(numbers, dtype=pl.Float64))
