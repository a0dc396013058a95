"""Finds a truth's answers: one column under any name, one-hot columns, or a column for each target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.columns import (
    REGION,
    SPLIT,
    SUBTASK,
    VALUE,
    Role,
    columns_like,
    find_column,
    header_key,
    header_of,
    is_unnamed,
    named_column,
    names_in,
    without,
)
from evalledger.ledger.inputs.tables.findings import Findings
from evalledger.ledger.inputs.tables.ids import counts_rows
from evalledger.ledger.inputs.tables.numbers import holds_numbers
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.verify.tasks.tables.task import Columns

_NEVER_ONE_HOT = frozenset(["label", "target", "class", "value"])
_REMARKS = frozenset(["note", "notes", "comment", "comments", "remark", "remarks"])
_ASIDES = frozenset(["weight", "weights", "sampleweight", "fold", "group"])
_FLAGS = {"0": 0, "false": 0, "1": 1, "true": 1}


class Answers(NamedTuple):
    columns: list[Column]
    is_named: bool = True
    """False if they were taken only because no other column is left."""


def find_answers(table: Table, role: Role, options: TableOptions, ids: Column | None, wanted: Columns) -> Answers:
    """Several columns are one-hot labels or, for the role `VALUE`, targets. There may be none."""
    free = free_columns(table, options, ids, wanted)
    if not table.has_header and len(free) == len(wanted.targets or [None]):
        return Answers(free, is_named=ids is None)
    if table.is_array:
        raise table.refusal(f"has {len(table.columns)} columns", "An array of truth holds one value for each item.")
    if wanted.targets:
        return Answers([named_column(table, name, "the rule targets") for name in wanted.targets])
    if options.label_column:
        return Answers([named_column(table, name, role.flag) for name in names_in(table, options.label_column)])
    if wanted.answer_column and columns_like(table, wanted.answer_column):
        return Answers([named_column(table, wanted.answer_column, role.flag)])
    if not table.has_header:
        return Answers([])
    rest = [column for column in free if header_key(column.name) not in _ASIDES] or free
    if role is not VALUE and is_one_hot(rest) and _NEVER_ONE_HOT.isdisjoint(header_key(each.name) for each in rest):
        return Answers(rest)
    if column := find_column(table, role, taken=without(table.columns, free)):
        return Answers([column])
    # Predictions given in the truth's place would be scored against themselves.
    if any(header_key(column.name).startswith(("pred", "ypred", "yhat")) for column in free):
        return Answers([])
    if len(rest) > 1:
        rest = [column for column in rest if len(table) < 3 or not counts_rows(column)]
    is_wide = all(holds_numbers(as_numbers(column), table, options) for column in rest)
    return Answers(rest if len(rest) == 1 or is_wide else [], is_named=False)


def require_answers(table: Table, role: Role, options: TableOptions, ids: Column | None, wanted: Columns) -> Answers:
    if not (answers := find_answers(table, role, options, ids, wanted)).columns:
        names = " or ".join(map(repr, [wanted.answer_column] if wanted.answer_column else sorted(role.names[0])))
        raise table.refusal(f"has no column {names}", f"{header_of(table)}. Name the truth's with --label-column.")
    return answers


def free_columns(table: Table, options: TableOptions, ids: Column | None, wanted: Columns) -> list[Column]:
    """The columns that are not ids, an unnamed index, remarks, or what a truth says about its rows."""
    names = (wanted.group_by, wanted.weight_column, wanted.subtask_column, options.region_column, options.split_column)
    keys = {header_key(name) for name in names if name}
    free = [
        column
        for column in without(table.columns, [ids])
        if not is_unnamed(column.name) and (key := header_key(column.name)) not in keys
        if not any(role.knows(key) for role in (REGION, SPLIT, SUBTASK)) or column.name == wanted.answer_column
    ]
    return [column for column in free if header_key(column.name) not in _REMARKS] or free


def are_flags(columns: Sequence[Column]) -> bool:
    """Whether the first rows of these columns hold only 0 and 1, apart from rows marked -1 or left empty."""
    tops = (column.top().drop_nulls().str.strip_chars().str.to_lowercase() for column in columns)
    return all(len(top) and top.str.contains(r"^(true|false|(-?1|0)([.,]0+)?(e\+00)?)$").all() for top in tops)


def is_one_hot(columns: Sequence[Column], *, strictly: bool = False) -> bool:
    """Whether most rows have a 1 in just one of these columns. Strictly, every row that is filled in has."""
    if len(columns) < 2 or (strictly and not (is_one_hot(columns) and are_flags(columns))):
        return False
    matrix = _flag_matrix(columns if strictly else [Column(column.name, column.top()) for column in columns])
    ones = (matrix == 1).sum(axis=1)
    share = float(((ones == 1) & (matrix >= 0).all(axis=1)).mean())
    return bool(ones.max() == 1 and not (matrix == 0).all(axis=1).any()) if strictly else share > 0.5


def as_labels(columns: Sequence[Column], findings: Findings) -> Column:
    """One column as it is, or for one-hot columns the name of each row's."""
    if len(columns) == 1:
        return columns[0]
    matrix = _flag_matrix(columns)
    findings.add_rows(
        np.flatnonzero((matrix.sum(axis=1) != 1) | (matrix < 0).any(axis=1)),
        "rows that are not one-hot",
        lambda _: "does not have a 1 under one class and 0 under the others",
        "Name one column with --label-column. If an item can have several labels, use --task multilabel.",
    )
    names = pl.Series([column.name for column in columns])
    return Column("label", names.gather(matrix.argmax(axis=1)), parts=tuple(columns))


def as_numbers(column: Column) -> Column:
    """With 1 and 0 for `True` and `False`."""
    if column.cells.dtype != pl.String or not column.top().str.contains("(?i)true|false").any():
        return column
    return Column(column.name, column.cells.str.to_lowercase().replace(["true", "false"], ["1", "0"]))


def _flag_matrix(columns: Sequence[Column]) -> NDArray[np.int8]:
    """-1 where a cell is neither 0 nor 1."""
    cells = pl.DataFrame({str(number): column.text() for number, column in enumerate(columns)})
    flags = pl.all().str.strip_chars().str.to_lowercase().str.replace(r"([.,]0+)?(e\+00)?$", "")
    return cells.select(flags.replace_strict(_FLAGS, default=-1, return_dtype=pl.Int8)).to_numpy()
