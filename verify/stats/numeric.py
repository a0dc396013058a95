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
