"""Collects a table's problems and notes, so that the user hears of them all at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import polars as pl

from evalledger.ledger.inputs.tables.table import Rows, Table
from evalledger.schemas.errors import BadInput, Problem

MAX_LISTED = 20
LEAVE_EMPTY = " To give no prediction, leave the cell empty."


def shown(value: object) -> str:
    """A user's value, short and safe for a terminal."""
    text = "" if value is None else str(value)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def listed(values: Sequence[object] | pl.Series, limit: int = MAX_LISTED) -> str:
    more = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(shown, values[:limit])) + more


def where(flags: pl.Series) -> Rows:
    return flags.arg_true().to_numpy()


class Findings:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.problems: list[Problem] = []
        self.notes = list(table.notes)
        self._kept: Rows | None = None

    def only(self, rows: Rows) -> Findings:
        """The same findings, to go on with some of the table's rows."""
        part = Findings(self.table.take(rows))
        part.problems, part.notes, part._kept = self.problems, self.notes, rows
        return part

    def add(self, message: str, remedy: str | None = None) -> None:
        self.problems.append(Problem(message, self.table.file, remedy=remedy))

    def add_rows(self, rows: Rows, kind: str, describe: Callable[[int], str], remedy: str) -> None:
        """One problem for each of the first rows, and one that counts the rest as `kind`."""
        for row in map(int, rows[:MAX_LISTED]):
            if self._lines is None:
                message, line = f"{self.place(row)}: {describe(row)}", None
            else:
                message, line = describe(row), int(self._lines[row])
            self.problems.append(Problem(message, self.table.file, line, remedy=remedy))
        if len(rows) > MAX_LISTED:
            self.add(f"and {len(rows) - MAX_LISTED:,} more {kind}")

    def note(self, text: str) -> None:
        self.notes.append(f"{self.table.file}: {text}" if self.table.file else text)

    def place(self, row: int) -> str:
        if self._lines is not None:
            return f"line {self._lines[row]}"
        return f"row {1 + (row if self._kept is None else self._kept[row])}"

    @contextmanager
    def step(self) -> Iterator[None]:
        """A check whose failure must not hide those of the checks after it."""
        try:
            yield
        except BadInput as error:
            self.problems += error.problems

    def raise_any(self) -> None:
        if self.problems:
            raise BadInput(self.problems)

    @cached_property
    def _lines(self) -> Rows | None:
        return self.table.lines() if self.table.lines else None
