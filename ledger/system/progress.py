"""How long work says how far it is. Nothing is shown unless a front end installs a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def progress(label: str, total: int | None = None, *, shown: bool = True) -> Iterator[Advance]:
    """Yields a function to call with each amount of work done."""
    show = display.get()
    if show is None or not shown:
        yield lambda _: None
    else:
        with show(label, total) as advance:
            yield advance
