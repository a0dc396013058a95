"""Reads NumPy arrays, in memory or as `.npy` files."""

import io
import math
import tokenize
from typing import Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from evalledger.ledger.inputs.tables.formats.memory import column_of, table_of_columns
from evalledger.ledger.inputs.tables.table import MAX_COLUMNS, Table
from evalledger.schemas.errors import BadInput, Problem

_REMEDY = "Save an array of numbers or of text with numpy.save."


def read_npy(data: bytes, file: str) -> Table:
    """The header is held against the file's real size before anything is allocated."""
    stream = io.BytesIO(data)
    try:
        major, _ = npy_format.read_magic(stream)
        read_header = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
    except (ValueError, TypeError, SyntaxError, RecursionError, tokenize.TokenError) as error:
        raise BadInput(Problem("has a damaged .npy header", file, remedy=_REMEDY)) from error
    if dtype.hasobject:
        raise BadInput(Problem("holds pickled objects, which are never loaded", file, remedy=_REMEDY))
    size = len(data) - stream.tell()
    if not size or min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != size or dtype.subdtype:
        message = f"its header promises shape {shape} of {dtype}, but {size:,} bytes follow"
        raise BadInput(Problem(message, file, remedy=_REMEDY))
    array = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape, order="F" if fortran_order else "C")
    return table_of_array(array, file)


def table_of_array(array: NDArray[Any], file: str | None = None) -> Table:
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):  # type: ignore[no-untyped-call,unused-ignore]
        raise BadInput(
            Problem("the array has masked values", file, remedy="Give a table with ids, without those rows.")
        )
    if array.dtype.names and array.ndim == 1:
        return table_of_columns(((name, array[name]) for name in array.dtype.names), file)
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufUSOT" or math.prod(array.shape[1:]) > MAX_COLUMNS:
        message = f"an array of {array.dtype} and shape {array.shape} is not a table"
        raise BadInput(Problem(message, file, remedy="Give one value, or one row of probabilities, for each item."))
    parts = [array] if array.ndim == 1 else np.asarray(array).T
    return Table(file, [column_of(number, part) for number, part in enumerate(parts)], has_header=False, is_array=True)
