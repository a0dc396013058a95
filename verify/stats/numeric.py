"""Array types, and the few operations that many metrics need."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalledger.verify.stats.draws import BLOCK

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

_MAX_THREADS = 4  # each holds a block of work in memory
_WORTH_THREADS = 1 << 21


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


def threaded[T, R](function: Callable[[T], R], tasks: Iterable[T], *, size: int) -> list[R]:
    """`function` of each task, in order. `size` is the number of values that the whole job goes through.

    A task is taken from `tasks` only when a thread is free for it, so they may be large and made on demand.
    """
    threads = min(_MAX_THREADS, os.cpu_count() or 1)
    if threads == 1 or size < _WORTH_THREADS:
        return [function(task) for task in tasks]
    pending, taking, stopped = enumerate(tasks), threading.Lock(), threading.Event()
    results: dict[int, R] = {}

    def work() -> None:
        try:
            while not stopped.is_set():
                with taking:
                    taken = next(pending, None)
                if taken is None:
                    return
                results[taken[0]] = function(taken[1])
        finally:
            stopped.set()  # an error or an interrupt ends the other threads too

    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(work) for _ in range(threads - 1)]
        work()
    for other in others:
        other.result()
    return [results[index] for index in range(len(results))]
