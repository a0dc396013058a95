"""Array types, and the few operations that many metrics need."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalledger.verify.stats.draws import BLOCK

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
CLIP = 2.0**-52
"""How near to 0 or 1 a probability may come in a log loss."""


def ratio(numerator: Any, denominator: Any) -> Floats:
    """NaN, which stands for undefined, where the denominator is 0."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def mean_of_defined(values: Floats) -> Floats:
    """Along the last axis."""
    defined = ~np.isnan(values)
    return ratio(np.where(defined, values, 0).sum(axis=-1), defined.sum(axis=-1))


def plain(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


def run_starts(ascending: NDArray[Any]) -> Integers:
    """Where each run of equal values begins."""
    begins = np.ones(len(ascending), dtype=bool)
    np.not_equal(ascending[1:], ascending[:-1], out=begins[1:])
    return np.flatnonzero(begins)


def stable_order(codes: Integers) -> Integers:
    """A stable argsort of codes below 2^32, several times sooner: the position rides in the low bits of a sort."""
    keys = codes.astype(np.uint64) << 32
    keys |= np.arange(len(codes), dtype=np.uint32)
    keys.sort()
    return keys.astype(np.int32)


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    step = max(1, BLOCK // width)
    return (slice(start, start + step) for start in range(0, rows, step))


def rows_by_code(codes: Integers) -> dict[int, Integers]:
    """The rows of each code that occurs, both ascending."""
    order = stable_order(codes)
    starts = run_starts(codes[order])
    return dict(zip(codes[order[starts]].tolist(), np.split(order, starts[1:]), strict=False))


def picked(array: NDArray[Any] | None, rows: Integers | Flags) -> NDArray[Any] | None:
    return None if array is None else array[rows]


def weigh(values: NDArray[Any], weights: Floats | None) -> Floats:
    return values if weights is None else values * weights


def weighted_mean(values: NDArray[Any], weights: Floats | None) -> float:
    return float(values.mean() if weights is None else (values * weights).sum() / weights.sum())


def effective_rows(rows: int, weights: Floats | None) -> float:
    """Kish's effective sample size: how many equal rows would give as sure a mean."""
    if weights is None or not rows:
        return rows
    shares = weights / weights.max()
    return float(shares.sum() ** 2 / np.square(shares).sum())


def transposed(table: NDArray[Any]) -> NDArray[Any]:
    """A contiguous copy with one row a column, made in blocks that fit the processor's cache."""
    columns = np.empty(table.shape[::-1], dtype=table.dtype)
    for rows in row_blocks(len(table), 4 * table.shape[1]):
        columns[:, rows] = table[rows].T
    return columns
