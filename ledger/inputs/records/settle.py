"""Settles the truth and the predictions of a task whose answers are records."""

import math
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.records.fields import Records, load_records
from evalledger.ledger.inputs.records.sparse import pair_known_rows
from evalledger.ledger.inputs.records.trial import try_on_truth
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.inputs.tables.columns import columns_like, named_column
from evalledger.ledger.inputs.tables.findings import Findings, shown
from evalledger.ledger.inputs.tables.row_pairs import (
    ABSENT,
    known_from,
    pair_rows,
    report_missing,
    report_other_order,
)
from evalledger.ledger.inputs.tables.summary import summary
from evalledger.ledger.inputs.tables.table import Rows
from evalledger.ledger.inputs.tables.truth import settle_truth
from evalledger.ledger.scorers.runners import writer_runner
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.arrays import FLAGS, encode_array
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import task_of
from evalledger.verify.tasks.scorer.program import Program, ScorerError
from evalledger.verify.tasks.scorer.records import RecordTask
from evalledger.verify.tasks.tables.settled import MAX_MAGNITUDE
from evalledger.verify.tasks.tables.task import ANSWERS, VALUES_FILE

_WORDS = {"true": 1.0, "false": 0.0}


def record_task(rules: Rules, options: TableOptions) -> RecordTask:
    task = task_of(rules).with_runners(options.runners or writer_runner)
    assert isinstance(task, RecordTask)
    return task


def settle_record_truth(
    source: TableSource | Records,
    rules: Rules,
    items: Items,
    options: TableOptions,
    *,
    correction: bool = False,
    trial: bool = True,
) -> Settled:
    """With `trial`, a scorer that cannot take this truth is found out before the truth is sealed."""
    known, program = known_from(rules, items, options), record_task(rules, options).program(rules)
    records = load_records(source, "truth", options, known.columns, program, known=known)
    if program:
        records.require_answers("truth")
    settled = settle_truth(records.table, rules, items, options, correction=correction, records=records)
    notes = try_on_truth(program, items, settled.files, records.table.file) if program and trial else []
    return replace(settled, notes=settled.notes + notes)


def settle_record_predictions(
    source: TableSource,
    rules: Rules,
    items: Items,
    options: TableOptions,
    *,
    allow_missing: bool = False,
    truth: Records | None = None,
    needs_values: bool = False,
) -> Settled:
    """Rows that pair by position follow those of `truth`, or else the items. No message depends on an answer of it."""
    task, known = record_task(rules, options), known_from(rules, items, options)
    program, names, wanted = task.program(rules), task.value_names(rules), known.columns
    records = load_records(source, "predictions", options, wanted, program, known=known, aside=names)
    table, findings = records.table, Findings(records.table)
    allow_missing |= wanted.allows_missing
    rows: Rows = np.zeros(0, np.int64)
    with findings.step():
        order = truth.table if truth is not None and truth.ids is not None else None
        if program and program.contract.sparse and records.ids is not None:
            rows = pair_known_rows(records.ids, items, options, findings)
        else:
            rows = pair_rows(records.ids, items, options, findings, order, reordered=wanted.items_reordered)
        if not allow_missing:
            report_missing(rows, items, findings, "Add them, or pass --allow-missing to have them count as failures.")
        if records.ids is None and truth is not None and not (records.source.by_line or truth.source.by_line):
            report_other_order(truth.table, records.columns, findings)
    values = None
    with findings.step():
        if names and (needs_values or all(columns_like(table, name) for name in names)):
            values = _values(records, names, findings, allow_blank=allow_missing)
        else:
            records.require_answers("predictions")
    findings.raise_any()

    files, missing = {ANSWERS: records.encoded(rows)}, rows == ABSENT
    if program:
        _check(program, files[ANSWERS], rows, items, findings)
    used = {"answers": records.columns}
    if values is not None:
        files[VALUES_FILE] = msgspec.json.encode([None if row == ABSENT else values[row] for row in rows.tolist()])
        used["values"] = [named_column(table, name, "the rules") for name in names]
    if records.columns or values is not None:
        findings.note(summary(table, records.ids, used))
    given = [records.answers[row] for row in rows[~missing].tolist()] if records.answers else []
    if blank := sum(isinstance(each, str) and not each.strip() for each in given):
        findings.note(f"{blank:,} answer(s) are empty, and are scored as they are.")
    if missing.any():
        files["missing.npy"] = encode_array(missing, FLAGS)
        outcome = "as empty answers" if wanted.allows_missing else "as failures and bar ranking"
        findings.note(f"{missing.sum():,} item(s) have no prediction. They count {outcome}.")
    has_failures = (bool(missing.any()) or None in (values or ())) and not wanted.allows_missing
    return Settled({**files}, table.source, findings.notes, has_failures=has_failures)


def settled_values(source: TableSource, rules: Rules, items: Items) -> bytes:
    """A judge's values for one submission, as the attachment of its report."""
    values = settle_record_predictions(source, rules, items, TableOptions(), needs_values=True).files[VALUES_FILE]
    assert isinstance(values, bytes)
    return values


def _check(program: Program, data: bytes, rows: Rows, items: Items, findings: Findings) -> None:
    """Runs the scorer's `check`, which sees no truth, so that all it says may be shown."""
    if "check" not in program.contract.functions:
        return
    answers, places = msgspec.json.decode(data), np.flatnonzero(rows != ABSENT).tolist()
    try:
        errors = program.check(answers[at] for at in places)
    except ScorerError as error:
        errors = [error]
    by_row = {int(rows[places[each.index or 0]]): (items.ids[places[each.index or 0]], each) for each in errors}
    findings.add_rows(
        np.array(sorted(by_row), dtype=np.int64),
        "answers that the scorer does not accept",
        lambda row: f"the item {shown(by_row[row][0])}: {by_row[row][1]}",
        "Correct the answer.",
    )
    findings.raise_any()


def _values(records: Records, names: list[str], findings: Findings, *, allow_blank: bool) -> list[list[float] | None]:
    columns = [named_column(records.table, name, "--metric or --values") for name in names]
    rows = [list(map(_number, row)) for row in zip(*map(records.source.cells, columns), strict=True)]
    blank = [any(each is None for each in row) for row in rows]
    unfit = [not all(each is None or abs(each) <= MAX_MAGNITUDE for each in row) for row in rows]
    findings.add_rows(np.flatnonzero(unfit), "such rows", lambda _: "a value is not a finite number", "Correct it.")
    if not allow_blank:
        remedy = "Fill it in. With --allow-missing it bars ranking, and under the rule --missing wrong it counts as 0."
        findings.add_rows(np.flatnonzero(blank), "such rows", lambda _: "a value is missing", remedy)
    return [None if is_blank else row for row, is_blank in zip(rows, blank, strict=True)]  # type: ignore[misc]


def _number(cell: Any) -> float | None:
    """None for an empty cell, and NaN for one that is no number."""
    if isinstance(cell, str):
        cell = _WORDS.get(word := cell.strip().lower(), word or None)
    try:
        return None if cell is None else float(cell)
    except TypeError, ValueError, OverflowError:
        return math.nan
