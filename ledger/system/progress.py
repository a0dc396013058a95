"""Progress reporting for long work. Nothing is shown unless a front end installs a display."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

display: ContextVar[Display | None] = ContextVar("display", default=None)


def progress(label: str, total: int | None = None, *, shown: bool = True) -> AbstractContextManager[Advance]:
    """Yields a function to call with each amount of work done."""
    show = display.get()
    return show(label, total) if show and shown else nullcontext(lambda _: None)
