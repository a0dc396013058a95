"""A table of predictions while it is being read, and what is read from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.answers import free_columns
from evalledger.ledger.inputs.tables.columns import PREDICTION, Role, columns_like, find_column, header_of, without
from evalledger.ledger.inputs.tables.findings import Findings, listed, shown
from evalledger.ledger.inputs.tables.numbers import read_numbers
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.verify.tasks.tables.task import Columns


class Predicted(NamedTuple):
    """What a table predicts, in the order of its own rows."""

    file: str
    dtype: str
    values: NDArray[Any]
    blank: pl.Series | None
    """The rows left empty, if those are allowed."""
    used: dict[str, list[Column]]
    """The columns that were read, by what they hold."""


@dataclass(frozen=True, kw_only=True)
class PredictionTable:
    table: Table
    wanted: Columns
    options: TableOptions
    findings: Findings
    ids: Column | None
    allow_missing: bool

    def named(self, used: Sequence[Column] = ()) -> Column | None:
        """The column that the flag or its own name marks as the predictions, unless it is among `used`."""
        given = self.options.prediction_column
        if not self.table.has_header and not (given and columns_like(self.table, given)):
            return None
        column = find_column(self.table, PREDICTION, given, [self.ids, *used])
        return column if column and without([column], used) else None

    def only_column(self, as_truth: Role, remedy: str) -> Column:
        """The named column, or else the only one that can hold predictions."""
        if column := self.named():
            return column
        table, free = self.table, free_columns(self.table, self.options, self.ids, self.wanted)
        if len(free) == 1:
            return free[0]
        if table.is_array:
            raise table.refusal(f"has {len(table.columns)} columns", "Give one value for each item.")
        name = self.options.label_column or self.wanted.answer_column
        column = find_column(table, as_truth, name if name and columns_like(table, name) else None, [self.ids])
        if column is None:
            raise table.refusal("has no column of predictions", f"{header_of(table)}. {remedy}")
        # A model's output often keeps the truth beside it, and that would score perfectly.
        others = listed([each.name for each in without(free, [column])])
        message = f"the predictions may be in {shown(column.name)}, or that may be the truth, beside {others}"
        raise table.refusal(message, "Name their column with --prediction-column.")

    def numbers(self, columns: Sequence[Column]) -> tuple[NDArray[np.float64], pl.Series | None]:
        blank = self.blank(columns)
        return read_numbers(columns, self.options, self.findings, skipped=blank), blank

    def blank(self, columns: Sequence[Column]) -> pl.Series | None:
        return reduce(and_, (column.blank() for column in columns)) if self.allow_missing else None
