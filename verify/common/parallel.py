"""The thread pool: a parallel `map` that keeps its order. Hashing and NumPy release the GIL, so threads are enough."""

__lazy_modules__ = ["concurrent.futures"]

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context

MAX_WORKERS = 4  # each holds a whole submission, or a block of work, in memory
_WORTH_THREADS = 1 << 21

_pool: ContextVar[Executor | None] = ContextVar("pool")


@contextmanager
def using_pool(pool: Executor | None) -> Iterator[None]:
    """Run all parallel work inside the block on `pool`, or with None on the calling thread alone.

    Outside such a block each map starts threads of its own.
    """
    with _pool.set(pool):
        yield


def own_threads() -> int:
    """How many threads may be started here: one for each core, or 1, which is the caller's, inside `using_pool`."""
    return 1 if _pool in copy_context() else os.cpu_count() or 1


def in_parallel[T, R](
    work: Callable[[T], R], tasks: Iterable[T], *, workers: int = MAX_WORKERS, ahead: int = 2
) -> Iterator[R]:
    """`map` on up to `workers` threads, with at most `ahead` tasks or results held for each. Calls may be nested."""
    if isinstance(tasks, Sized):
        workers = min(workers, len(tasks))
    if (given := _pool.get(None)) is None:
        workers = min(workers, own_threads())
    if workers < 2:
        yield from map(work, tasks)
        return
    running: deque[tuple[Future[R], T]] = deque()

    def on_given_pool(task: T) -> R:
        with using_pool(given):  # a thread does not inherit its caller's context
            return work(task)

    def oldest() -> R:
        future, task = running.popleft()
        # Waiting for a task that has not begun would deadlock a pool whose threads are all waiting.
        return work(task) if given and future.cancel() else future.result()

    with nullcontext(given) if given else ThreadPoolExecutor(workers) as pool:
        try:
            for task in tasks:
                running.append((pool.submit(on_given_pool if given else work, task), task))
                if len(running) > ahead * workers:
                    yield oldest()
            while running:
                yield oldest()
        finally:
            wait([future for future, _ in running if not future.cancel()])


def threaded[T, R](function: Callable[[T], R], tasks: Iterable[T], *, size: int) -> list[R]:
    """`in_parallel` as a list, for blocks that may be large and made on demand.

    `size` is the number of values that the whole job goes through. A small job is not worth a thread.
    """
    return list(in_parallel(function, tasks, workers=MAX_WORKERS if size >= _WORTH_THREADS else 1, ahead=1))
