"""The exception families. Every error that the package raises on purpose is an `EvalLedgerError`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class EvalLedgerError(Exception):
    """Base class. `code` is stable, and scripts may rely on it."""

    code = "error"


class Problem(NamedTuple):
    """One fault in a user's input: what is wrong, where, and what to do about it."""

    message: str
    file: str | None = None
    line: int | None = None
    path: str | None = None  # a JSON path, for faults in a JSON document
    remedy: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.path) if part is not None)
        text = f"{place}: {self.message}" if place else self.message
        return f"{text.rstrip('.')}. {self.remedy}" if self.remedy else text


def listed(values: Sequence[object], limit: int = 10) -> str:
    """The first few values for a message, as in "a, b and 3 more"."""
    return ", ".join(map(str, values[:limit])) + (f" and {len(values) - limit:,} more" if values[limit:] else "")


class BadInput(EvalLedgerError):
    """The caller's files or arguments cannot be used. Nothing was written. Exit status 2."""

    code = "bad-input"

    def __init__(self, problems: str | Problem | Iterable[Problem]) -> None:
        if isinstance(problems, str):
            problems = Problem(problems)
        self.problems = [problems] if isinstance(problems, Problem) else list(problems)
        super().__init__("\n".join(map(str, self.problems)))


class Unconfirmed(BadInput):
    """The action cannot be undone, and may not be what was meant. Nothing was written."""

    def __init__(self, consequence: str, question: str, instead: str) -> None:
        super().__init__(Problem(consequence, remedy=f"{instead} To go ahead, pass --yes (in Python, yes=True)."))
        self.consequence, self.question = consequence, question


class Refused(EvalLedgerError):
    """A rule forbids the action, or a party it needs did not play its part. Exit status 1."""

    def __init__(self, code: str, message: str, remedy: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.remedy = remedy


class Malformed(EvalLedgerError):
    """Bytes that claim to be in one of our formats, or a standard's, are not. An audit reports FAIL."""

    code = "malformed"


class Unsupported(EvalLedgerError):
    """This installation cannot judge the input: a newer format, a missing extra. An audit reports INCOMPLETE."""

    code = "unsupported"


class CannotRun(Unsupported):
    """A benchmark's scorer file cannot be run here, so its scores are neither confirmed nor refuted."""

    code = "scorer-not-run"
