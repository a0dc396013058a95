"""What a table says before there are any rules: its ids, its classes and its task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.tables.cells import read_names
from evalledger.ledger.inputs.tables.columns import LABEL, TRUTH, VALUE, columns_like, header_key
from evalledger.ledger.inputs.tables.findings import Findings, shown, where
from evalledger.ledger.inputs.tables.ids import DAMAGE_REMEDY, ROUNDED_ID, find_ids, position_ids, report_repeats
from evalledger.ledger.inputs.tables.labels import find_classes, read_codes
from evalledger.ledger.inputs.tables.leaks import Truth
from evalledger.ledger.inputs.tables.loader import load_table
from evalledger.ledger.inputs.tables.numbers import parse_numbers, read_numbers
from evalledger.ledger.inputs.tables.row_pairs import index_of
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.ledger.inputs.tables.truth import find_truth, require_truth
from evalledger.schemas.primitives import Digest
from evalledger.verify.tasks.interface import Task
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.tables.task import TableTask

_SUMMARIES = frozenset(["total", "totals", "grandtotal", "sum", "mean", "average", "count"])
_FEW_CLASSES = 20


@dataclass(frozen=True)
class ItemList:
    items: Items
    classes: list[str] | None
    truth: Callable[[str | None], Truth]
    """What the table tells of the truth, given the column of groups. Only the leak checks need that."""
    holds_truth: bool
    """The table has labels or values too, so its digest is as secret as the truth."""
    source: Digest | None
    notes: list[str]


def read_items(
    source: TableSource, options: TableOptions, *, task: Task, classes: Sequence[str] | None = None
) -> ItemList:
    """The ids of a table. Labels in it are checked against `classes`, or else give the classes."""
    table, has_classes = load_table(source, options), isinstance(task, TableTask) and task.has_classes
    findings = Findings(table)
    id_column = find_ids(table, options)
    ids = position_ids(len(table)) if id_column is None else _read_ids(id_column, findings)
    in_order = ids.sort()
    if (in_order == in_order.shift(1)).any():
        report_repeats(ids, findings)

    found = None if classes is None else list(classes)
    truth = None
    with findings.step():
        if isinstance(task, TableTask):
            truth = find_truth(table, LABEL if has_classes else VALUE, options, id_column)
    labels = truth if has_classes else None
    if labels is not None and found is None:
        found = find_classes(labels, findings)
    elif labels is not None and found is not None:
        read_codes(labels, found, findings)
    findings.raise_any()

    items = Items((in_order.str.join("\n").item() + "\n").encode())
    index_of(items, in_order)
    found = found if has_classes else None
    holds_truth = truth is not None or any(TRUTH.knows(header_key(column.name)) for column in table.columns)
    as_truth = partial(_truth_of, table, options, ids, truth, found)
    return ItemList(items, found, as_truth, holds_truth, table.source, findings.notes)


def guess_task(table: Table, options: TableOptions) -> Literal["classification", "regression"]:
    """The truth column's name decides, or else its content if that leaves no real doubt."""
    column = require_truth(table, TRUTH, options, find_ids(table, options))
    key = header_key(column.name)
    if VALUE.knows(key) and not LABEL.knows(key):
        return "regression"
    distinct = Column(column.name, column.cells.unique())
    numbers = parse_numbers([distinct], table, options)[0][0].drop_nans().drop_nulls()
    if 2 * len(numbers) <= len(distinct.cells):
        return "classification"
    whole = (numbers == numbers.floor()).all()
    few = len(numbers) <= min(_FEW_CLASSES, max(2, len(table) // 2))
    if LABEL.knows(key) and (key == "label" or not VALUE.knows(key)):
        if whole or few:
            return "classification"
    elif not whole:
        return "regression"
    elif few:
        return "classification"
    message = f"the numbers in column {shown(column.name)} may be classes or measurements"
    raise table.refusal(message, "Say which with --task classification or --task regression.")


def _truth_of(
    table: Table,
    options: TableOptions,
    ids: pl.Series,
    column: Column | None,
    classes: list[str] | None,
    group_by: str | None,
) -> Truth:
    order = ids.arg_sort().to_numpy()
    if column is None:
        return Truth(ids.gather(order), classes)
    # A cell that cannot be read is for sealing to report.
    unheard = Findings(table)
    answers = read_codes(column, classes, unheard) if classes else read_numbers([column], options, unheard)[:, 0]
    named = columns_like(table, group_by) if group_by else []
    groups = named[0].text().hash().to_numpy()[order] if named else None
    return Truth(ids.gather(order), classes, answers[order], groups).only(~np.isnan(answers[order]))


def _read_ids(column: Column, findings: Findings) -> pl.Series:
    ids = read_names(column, "id", findings)
    findings.add_rows(
        where(ids.str.contains(ROUNDED_ID)),
        "rounded ids",
        lambda row: f"the id {shown(ids[row])} looks rounded by a spreadsheet",
        DAMAGE_REMEDY,
    )
    last = ids[-1] or ""
    if len(ids) > 2 and header_key(last).rstrip(":") in _SUMMARIES and ids[:-1].str.contains("[0-9]").all():
        findings.add_rows(
            np.array([len(ids) - 1]),
            "",
            lambda _: f"{shown(last)} looks like a summary, not an item",
            "Delete the row.",
        )
    return ids
