"""A table as it was read, before any column has a meaning."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.manifest import MAX_CLASSES
from evalledger.schemas.primitives import Digest

MAX_COLUMNS = 2 * MAX_CLASSES
_ROWS_SAMPLED = 100

Rows = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Column:
    name: str
    cells: pl.Series
    """Text, or numbers if the source holds them as such. An empty cell is null."""
    written: Callable[[], pl.Series] | None = None
    """Gives the text of a column that was parsed straight to numbers."""
    numbers: pl.Series | None = None
    """In a column of both text and numbers, the numbers."""
    parts: tuple[Column, ...] = ()
    """The columns that this one was made from, as a key of several is."""

    def text(self) -> pl.Series:
        if self.written:
            return self.written().rechunk()
        if self.cells.dtype.is_float():
            return self.cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return self.cells.cast(pl.String).rechunk()

    def top(self) -> pl.Series:
        """The text of the first rows, which is enough to tell what kind of column this is."""
        return Column(self.name, self.cells.head(_ROWS_SAMPLED)).text()

    def blank(self) -> pl.Series:
        if self.cells.dtype == pl.String:
            return (self.cells.str.strip_chars_start() == "").fill_null(True)
        return self.cells.is_null()

    def take(self, rows: Rows) -> Column:
        return Column(
            self.name,
            self.cells.gather(rows),
            (lambda: self.text().gather(rows)) if self.written else None,
            None if self.numbers is None else self.numbers.gather(rows),
        )


@dataclass(frozen=True)
class Table:
    file: str | None
    columns: list[Column]
    lines: Callable[[], Rows] | None = None
    """Works out the line on which each row starts. Only an error needs that."""
    header_line: int | None = None
    source: Digest | None = None
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    """Without one, the columns are named `column 1` and so on."""
    is_array: bool = False
    """The columns have no names, and the rows no ids."""
    dot_may_group: bool = False
    """The file comes from a place where `1.234` can mean a thousand and more."""
    doubt: str | None = None
    """Says how a first row that may be a header was read."""

    def __len__(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    def take(self, rows: Rows) -> Table:
        lines = self.lines
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, lines=lines and (lambda: lines()[rows]))

    def refusal(self, message: str, remedy: str | None = None) -> BadInput:
        """The error for a fault in the table's columns."""
        return BadInput(Problem(message, self.file, self.header_line, remedy=remedy))
