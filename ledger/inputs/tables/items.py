"""Reads a table of items before there are rules: its ids, its classes and the names of its columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.tables.answers import as_labels, find_answers, require_answers
from evalledger.ledger.inputs.tables.cells import read_names
from evalledger.ledger.inputs.tables.columns import LABEL, TRUTH, VALUE, columns_like, header_key, is_unnamed
from evalledger.ledger.inputs.tables.findings import Findings, listed, shown, where
from evalledger.ledger.inputs.tables.id_faults import DAMAGE_REMEDY, ROUNDED_ID, report_repeats
from evalledger.ledger.inputs.tables.ids import find_ids, position_ids
from evalledger.ledger.inputs.tables.labels import ClassIndex, find_classes, read_codes, sorted_classes
from evalledger.ledger.inputs.tables.leaks import Truth
from evalledger.ledger.inputs.tables.loader import load_table
from evalledger.ledger.inputs.tables.numbers import read_numbers
from evalledger.ledger.inputs.tables.row_pairs import index_of
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.ledger.inputs.tables.usage import unscored_rows
from evalledger.schemas.primitives import Digest
from evalledger.verify.tasks.interface import Task
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.tables.task import Columns, TableTask, TargetSettings

_SUMMARIES = frozenset(["total", "totals", "grandtotal", "sum", "mean", "average", "count"])
_COLUMN_SETTINGS = ("answer_column", "group_by", "weight_column", "subtask_column", "unscored_label", "targets")


@dataclass(frozen=True, kw_only=True)
class ItemList:
    items: Items
    classes: list[str] | None
    settings: dict[str, Any]
    """What else the rules should remember of the table, as manifest keys."""
    truth: Callable[[str | None], Truth]
    """What the table tells of the truth, given the column of groups. Only the leak checks need that."""
    holds_truth: bool
    """The table has labels or values too, so its digest is as secret as the truth."""
    source: Digest | None
    notes: list[str]


def read_items(
    source: TableSource,
    options: TableOptions,
    *,
    task: Task,
    classes: Sequence[str] | None = None,
    settings: Mapping[str, Any] = frozendict(),
) -> ItemList:
    """The ids of a table. Labels in it are checked against `classes`, or else give the classes.

    `settings` are the manifest's keys.
    """
    if stated := settings.get("id_columns"):
        options = replace(options, id_column=options.id_column or ",".join(stated))
    table, has_classes = load_table(source, options), isinstance(task, TableTask) and task.has_classes
    findings = Findings(table)
    id_column = find_ids(table, options)
    ids = position_ids(len(table)) if id_column is None else _read_ids(id_column, findings)
    in_order = ids.sort()
    if (in_order == in_order.shift(1)).any():
        report_repeats(ids, findings)

    found = list(classes) if has_classes and classes is not None else None
    wanted = replace(stated_columns(settings), classes=found)
    answers: list[Column] = []
    learnt: dict[str, Any] = {}
    if isinstance(task, TableTask):
        with findings.step():
            answers = _answers(table, options, id_column, task, wanted)
        learnt = _remembered(table, id_column, answers, task)
        learnt |= {} if ids.equals(in_order) else {"items_reordered": True}
    if has_classes and answers:
        is_forecast = bool(settings.get("prospective"))
        unscored = unscored_rows(table, answers, options, wanted, is_forecast=is_forecast, numeric=False)
        found = _classes(answers, found, unscored, findings)
    findings.raise_any()

    items = Items((in_order.str.join("\n").item() + "\n").encode())
    index_of(items, in_order)
    return ItemList(
        items=items,
        classes=found,
        settings=learnt,
        truth=partial(_truth_of, table, options, ids, answers, found),
        holds_truth=bool(answers) or any(TRUTH.knows(header_key(column.name)) for column in table.columns),
        source=table.source,
        notes=findings.notes,
    )


def require_labels(table: Table, options: TableOptions, settings: Mapping[str, Any]) -> None:
    """Refuse a truth in which no labels can be found, and say why."""
    wanted = stated_columns(settings)
    if len(columns := require_answers(table, LABEL, options, find_ids(table, options), wanted).columns) > 1:
        message = f"the labels may be in any of {listed([column.name for column in columns])}"
        raise table.refusal(message, "Name their column with --label-column.")


def stated_columns(settings: Mapping[str, Any]) -> Columns:
    """What manifest keys say about a truth's columns, before there are rules."""
    return Columns(**{key: settings[key] for key in _COLUMN_SETTINGS if key in settings})


def _answers(table: Table, options: TableOptions, ids: Column | None, task: TableTask, wanted: Columns) -> list[Column]:
    """A table of items need not hold the truth, so columns that nothing names must look like it."""
    found = find_answers(table, LABEL if task.has_classes else VALUE, options, ids, wanted)
    columns = found.columns
    if found.is_named or not columns:
        return columns
    if not task.has_classes:
        return columns if len(columns) > 1 and issubclass(task.settings, TargetSettings) else []
    if len(columns) > 1:
        return []
    codes = ClassIndex(wanted.classes or ()).codes(columns[0].top())
    return columns if not wanted.classes or 2 * codes.count(-1) < len(codes) else []


def _classes(
    answers: list[Column], declared: list[str] | None, unscored: pl.Series | None, findings: Findings
) -> list[str] | None:
    if unscored is not None:
        if not len(kept := where(~unscored)):
            return declared
        findings, answers = findings.only(kept), [column.take(kept) for column in answers]
    labels = as_labels(answers, findings)
    if declared is not None:
        read_codes(labels, declared, findings)
        return declared
    return sorted_classes(column.name for column in answers) if answers[1:] else find_classes(labels, findings)


def _remembered(table: Table, ids: Column | None, answers: list[Column], task: TableTask) -> dict[str, Any]:
    """The names that a later table could not be read by without being told."""
    names: dict[str, Any] = {}
    if not table.has_header:
        return names
    if ids is not None and header_key(ids.name) != "id" and not is_unnamed(ids.name):
        names["id_columns"] = [column.name for column in ids.parts or [ids]]
    if len(answers) == 1 and header_key(answers[0].name) != ("label" if task.has_classes else "value"):
        names["answer_column"] = answers[0].name
    elif len(answers) > 1 and issubclass(task.settings, TargetSettings):
        names["targets"] = [column.name for column in answers]
    return names


def _truth_of(
    table: Table,
    options: TableOptions,
    ids: pl.Series,
    columns: list[Column],
    classes: list[str] | None,
    group_by: str | None,
) -> Truth:
    order = ids.arg_sort().to_numpy()
    if not columns:
        return Truth(ids.gather(order), classes)
    # A cell that cannot be read is for sealing to report.
    unheard = Findings(table)
    if classes:
        answers: NDArray[Any] = read_codes(as_labels(columns, unheard), classes, unheard)
    else:
        answers = read_numbers(columns[:1], options, unheard)[:, 0]
    named = columns_like(table, group_by) if group_by else []
    groups = named[0].text().hash().to_numpy()[order] if named else None
    answers = answers[order]
    return Truth(ids.gather(order), classes, answers, groups).only(answers >= 0 if classes else ~np.isnan(answers))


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
