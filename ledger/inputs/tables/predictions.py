"""Settles a table of predictions."""

from collections.abc import Sequence

import numpy as np

from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.inputs.tables.answers import as_numbers
from evalledger.ledger.inputs.tables.class_predictions import read_classes
from evalledger.ledger.inputs.tables.columns import PREDICTED_VALUE, header_of
from evalledger.ledger.inputs.tables.findings import Findings, listed
from evalledger.ledger.inputs.tables.ids import find_ids
from evalledger.ledger.inputs.tables.loader import load_table
from evalledger.ledger.inputs.tables.prediction_table import Predicted, PredictionTable
from evalledger.ledger.inputs.tables.probabilities import class_columns
from evalledger.ledger.inputs.tables.row_pairs import (
    ABSENT,
    in_item_order,
    known_from,
    pair_rows,
    report_missing,
    report_other_order,
)
from evalledger.ledger.inputs.tables.summary import summary
from evalledger.ledger.inputs.tables.table import Rows, Table
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.arrays import FLAGS, VALUES, encode_array
from evalledger.verify.tasks.items import Items


def settle_predictions(
    source: TableSource,
    rules: Rules,
    items: Items,
    options: TableOptions,
    *,
    allow_missing: bool = False,
    row_order: Table | None = None,
) -> Settled:
    """Rows that pair by position follow the rows of `row_order`, or else the items."""
    known = known_from(rules, items, options)
    wanted = known.columns
    table = load_table(source, options, known)
    findings, allow_missing = Findings(table), allow_missing or wanted.allows_missing
    rows: Rows = np.zeros(0, np.int64)
    ids = find_ids(table, options, known)
    with findings.step():
        rows = pair_rows(ids, items, options, findings, row_order, reordered=wanted.items_reordered)
        if not allow_missing:
            remedy = "Add them, or pass --allow-missing to have them count as failures."
            doubt = f" {row_order.doubt}" if row_order is not None and row_order.doubt else ""
            report_missing(rows, items, findings, remedy + doubt)
    with findings.step():
        reading = PredictionTable(
            table=table, wanted=wanted, options=options, findings=findings, ids=ids, allow_missing=allow_missing
        )
        if wanted.classes:
            predicted = read_classes(reading, wanted.classes)
        else:
            predicted = _targets(reading, wanted.targets) if wanted.targets else _values(reading)
        if ids is None and row_order is not None and len(row_order) == len(table):
            report_other_order(row_order, [each for used in predicted.used.values() for each in used], findings)
    findings.raise_any()

    if predicted.blank is not None:
        rows = np.where(predicted.blank.to_numpy()[rows], ABSENT, rows)
    files = {predicted.file: encode_array(in_item_order(predicted.values, rows), predicted.dtype)}
    findings.note(summary(table, ids, predicted.used))
    if (missing := rows == ABSENT).any():
        files["missing.npy"] = encode_array(missing, FLAGS)
        outcome = "as wrong" if wanted.allows_missing else "as failures and bar ranking"
        findings.note(f"{missing.sum():,} item(s) have no prediction. They count {outcome}.")
    has_failures = bool(missing.any()) and not wanted.allows_missing
    return Settled({**files}, table.source, findings.notes, has_failures=has_failures)


def _values(source: PredictionTable) -> Predicted:
    column = source.only_column(PREDICTED_VALUE, "Name theirs with --prediction-column.")
    values, blank = source.numbers([column])
    return Predicted("value.npy", VALUES, values[:, 0], blank, {"values": [column]})


def _targets(source: PredictionTable, targets: Sequence[str]) -> Predicted:
    table = source.table
    found = class_columns(table, targets, [source.ids])
    if len(targets) == 1 and not found:
        found = {0: source.only_column(PREDICTED_VALUE, "Name theirs with --prediction-column.")}
    if absent := [name for place, name in enumerate(targets) if place not in found]:
        remedy = f"{header_of(table)}. Give one for each target. To score fewer, name the truth's with --label-column."
        raise table.refusal(f"has no column for the target(s) {listed(absent)}", remedy)
    columns = [found[place] for place in range(len(targets))]
    values, blank = source.numbers(list(map(as_numbers, columns)) if source.wanted.binary_targets else columns)
    if source.wanted.binary_targets and not (values.min() >= 0 and values.max() <= 1):
        source.findings.add_rows(
            np.flatnonzero(((values < 0) | (values > 1)).any(axis=1)),
            "rows that are not probabilities",
            lambda _: "has a number that is not between 0 and 1",
            "Give each label's probability. For logits, apply the sigmoid first.",
        )
    return Predicted("value.npy", VALUES, values, blank, {"values" if table.has_header else listed(targets): columns})
