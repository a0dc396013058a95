"""Settles a table of truth."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.commitments.canonical import canonical_json
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.inputs.tables.answers import as_labels, as_numbers, require_answers
from evalledger.ledger.inputs.tables.cells import read_names
from evalledger.ledger.inputs.tables.columns import (
    LABEL,
    REGION,
    SPLIT,
    SUBTASK,
    VALUE,
    columns_like,
    find_column,
    header_of,
    named_column,
)
from evalledger.ledger.inputs.tables.findings import Findings, listed, shown
from evalledger.ledger.inputs.tables.ids import find_ids
from evalledger.ledger.inputs.tables.labels import read_codes
from evalledger.ledger.inputs.tables.loader import load_table
from evalledger.ledger.inputs.tables.numbers import read_numbers
from evalledger.ledger.inputs.tables.row_pairs import ABSENT, in_item_order, known_from, pair_rows, report_missing
from evalledger.ledger.inputs.tables.summary import summary
from evalledger.ledger.inputs.tables.table import Column, Rows
from evalledger.ledger.inputs.tables.usage import private_rows, unscored_rows
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.lifecycle.manifest import gives_feedback
from evalledger.verify.tasks.arrays import CODES, FLAGS, VALUES, encode_array
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.tables.task import Columns

MAX_PARTS = 10_000

_NO_SUBTASKS = (
    "--average macro takes the mean over subtasks, such as languages: name their column with --subtask-column. "
    "For a mean over classes, drop --average: a metric such as macro_f1 is one already."
)


class FoundRecords(Protocol):
    """Ids and answers that the reader of records has found in a table."""

    @property
    def ids(self) -> Column | None: ...

    @property
    def columns(self) -> list[Column]: ...

    def encoded(self, rows: Rows) -> bytes: ...


def settle_truth(
    source: TableSource,
    rules: Rules,
    items: Items,
    options: TableOptions,
    *,
    correction: bool = False,
    records: FoundRecords | None = None,
) -> Settled:
    """A correction may leave items out, which excludes them from every score."""
    known = known_from(rules, items, options)
    whole, wanted = load_table(source, options, known), known.columns
    findings = Findings(whole)
    ids = records.ids if records else find_ids(whole, options, known)
    rows: Rows = np.full(len(items), ABSENT)
    with findings.step():
        rows = pair_rows(ids, items, options, findings, reordered=wanted.items_reordered)
        if not correction:
            report_missing(rows, items, findings, "The first truth must cover every published id.")
    files: dict[str, bytes] = {}
    if (excluded := rows == ABSENT).any():
        files["excluded.npy"] = encode_array(excluded, FLAGS)
        findings.note(f"{excluded.sum():,} item(s) are left out, and will count in no score.")

    used: dict[str, list[Column]] = {}
    with findings.step():
        role, paired = LABEL if wanted.classes else VALUE, rows
        answers = records.columns if records else require_answers(whole, role, options, ids, wanted).columns
        used["answers" if records else "labels" if wanted.classes else "values"] = answers
        is_forecast, numeric = rules.prospective or wanted.levels is not None, not (wanted.classes or records)
        unscored = unscored_rows(whole, answers, options, wanted, is_forecast=is_forecast, numeric=numeric)
        if unscored is not None and rules.rules_version > 1:
            if unscored.all():
                raise whole.refusal("has no row to score", "Give at least one row an answer that counts.")
            kept = np.flatnonzero(~unscored.to_numpy())
            files["unscored.npy"] = encode_array(flags := in_item_order(unscored.to_numpy(), rows), FLAGS)
            rows = np.where(flags | excluded, ABSENT, np.searchsorted(kept, rows))
            findings, answers = findings.only(kept), [column.take(kept) for column in answers]
        if records:
            files[wanted.answers[0]] = records.encoded(np.where(rows == ABSENT, ABSENT, paired))
        else:
            files[wanted.answers[0]] = _answer_file(answers, rows, wanted, options, findings)

    table, counted = findings.table, len(findings.table)
    with findings.step():
        if wanted.group_by is not None:
            used["groups"] = [groups := named_column(table, wanted.group_by, "group_by")]
            files["group.npy"] = encode_array(_group_codes(read_names(groups, "group", findings), rows), CODES)
    with findings.step():
        if wanted.weight_column is not None:
            used["weights"] = [weights := named_column(table, wanted.weight_column, "--weight-column")]
            files["weight.npy"] = _weight_file(weights, rows, options, findings)
    parts = [("region", REGION, options.region_column), ("subtask", SUBTASK, wanted.subtask_column)]
    for kind, role, name in parts if rules.rules_version > 1 else parts[:1]:
        with findings.step():
            if role is SUBTASK and name == kind and not columns_like(table, name):
                raise table.refusal(f"has no column 'subtask'. {header_of(table)}", _NO_SUBTASKS)
            if column := find_column(table, role, name):
                used[f"{kind}s"] = [column]
                files |= _part_files(kind, column, rows, findings)
    with findings.step():
        if column := find_column(table, SPLIT, options.split_column):
            used["usage"] = [column]
            asked_for, feedback = options.split_column is not None, gives_feedback(rules)
            if rules.split == "none":
                findings.note(f"Took no split from the column {shown(column.name)}: the rules say that there is none.")
            elif (private := private_rows(column, findings, asked_for=asked_for, feedback=feedback)) is not None:
                files["private.npy"] = encode_array(in_item_order(private.to_numpy(), rows), FLAGS)
                counted = int(private.sum())
    findings.raise_any()

    classes = [f"classes {listed(wanted.classes, 8)}"] if wanted.classes else []
    pending = ", before a split is drawn" if rules.split == "required" and "private.npy" not in files else ""
    findings.note(summary(whole, ids, used, *classes, f"{counted:,} of {len(whole):,} rows count{pending}"))
    return Settled({**files}, whole.source, findings.notes)


def _answer_file(
    columns: Sequence[Column], rows: Rows, wanted: Columns, options: TableOptions, findings: Findings
) -> bytes:
    if wanted.classes:
        codes = read_codes(as_labels(columns, findings), wanted.classes, findings)
        return encode_array(in_item_order(codes, rows), CODES)
    if len(columns) > 1 and not wanted.targets:
        message = f"the values may be in any of {listed([column.name for column in columns])}, and the rules take one"
        raise findings.table.refusal(message, "Name it with --label-column.")
    values = read_numbers(list(map(as_numbers, columns)) if wanted.binary_targets else columns, options, findings)
    if wanted.binary_targets:
        findings.add_rows(
            np.flatnonzero(((values != 0) & (values != 1) & ~np.isnan(values)).any(axis=1)),
            "such rows",
            lambda _: "has a label that is neither 0 nor 1",
            "Write 0 or 1 under every label. If a value marks rows that do not count, name it with --unscored-label.",
        )
    return encode_array(in_item_order(values if wanted.targets else values[:, 0], rows), VALUES)


def _weight_file(column: Column, rows: Rows, options: TableOptions, findings: Findings) -> bytes:
    weights = read_numbers([column], options, findings)[:, 0]
    remedy = "Give each row a weight of 0 or more, and some row a weight above 0."
    findings.add_rows(np.flatnonzero(weights < 0), "such rows", lambda _: "the weight is negative", remedy)
    if not weights.any():
        findings.add("every weight is 0", remedy)
    return encode_array(in_item_order(weights, rows), VALUES)


def _group_codes(names: pl.Series, rows: Rows) -> NDArray[np.int32]:
    """Numbered by first appearance among the items, so that neither names nor the file's order leave a trace."""
    present = rows != ABSENT
    ordered = names.fill_null("").gather(rows[present])
    codes = np.zeros(len(rows), np.int32)
    codes[present] = _codes(ordered, ordered.unique(maintain_order=True))
    return codes


def _part_files(kind: str, column: Column, rows: Rows, findings: Findings) -> dict[str, bytes]:
    names = read_names(column, kind, findings).fill_null("")
    parts = names.unique().sort()
    if len(parts) > MAX_PARTS:
        message = f"the column {shown(column.name)} has {len(parts):,} {kind}s, over the limit of {MAX_PARTS:,}"
        raise findings.table.refusal(message, f"Merge {kind}s, or rename the column to have it passed over.")
    return {
        f"{kind}.npy": encode_array(in_item_order(_codes(names, parts), rows), CODES),
        f"{kind}s.json": canonical_json(parts.to_list()),
    }


def _codes(names: pl.Series, distinct: pl.Series) -> NDArray[np.int32]:
    return names.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).to_numpy()
