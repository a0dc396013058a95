"""Work on many submissions at once, on every core, holding only a few results at a time."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

_MAX_THREADS = 4  # each holds a block of work in memory
_WORTH_THREADS = 1 << 21
MAX_WORKERS = 4  # each holds a whole submission in memory


def in_parallel[T, R](work: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
    """`map`, in order. Hashing and NumPy release the interpreter's lock, so threads are enough."""
    workers = min(os.cpu_count() or 1, MAX_WORKERS, len(tasks))
    if workers < 2:
        yield from map(work, tasks)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[R]] = deque()
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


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
