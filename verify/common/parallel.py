"""Work on many submissions at once, on every core, holding only a few results at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence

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
