"""Settles a table of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.inputs.tables.columns import (
    PREDICTED_LABEL,
    PREDICTED_VALUE,
    PREDICTION,
    Role,
    columns_like,
    find_column,
    header_of,
    is_unnamed,
    without,
)
from evalledger.ledger.inputs.tables.findings import Findings, listed, shown
from evalledger.ledger.inputs.tables.ids import find_ids, for_predictions
from evalledger.ledger.inputs.tables.labels import read_codes
from evalledger.ledger.inputs.tables.loader import load_table
from evalledger.ledger.inputs.tables.numbers import read_numbers
from evalledger.ledger.inputs.tables.probabilities import check_distributions, class_columns
from evalledger.ledger.inputs.tables.row_pairs import ABSENT, in_item_order, pair_rows, report_missing
from evalledger.ledger.inputs.tables.table import Column, Rows, Table
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.arrays import CODES, FLAGS, VALUES, encode_array
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import columns_of
from evalledger.verify.tasks.tables.task import Columns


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
    table = load_table(source, options)
    findings = Findings(table)
    ids = None
    rows: Rows = np.zeros(0, np.int64)
    with findings.step():
        ids = find_ids(table, for_predictions(table, options))
        rows = pair_rows(ids, items, options, findings, row_order)
        if not allow_missing:
            report_missing(rows, items, findings, "Add them, or pass --allow-missing to have them count as failures.")
    with findings.step():
        reader = _Reader(
            table, wanted := columns_of(rules), options, findings, [] if ids is None else [ids], allow_missing
        )
        name, dtype, values, blank = reader.classes(wanted.classes) if wanted.classes else reader.values()
    findings.raise_any()

    if blank is not None:
        rows = np.where(blank.to_numpy()[rows], ABSENT, rows)
    values = in_item_order(values, rows)
    files = {name: encode_array(values, dtype)}
    if (missing := rows == ABSENT).any():
        files["missing.npy"] = encode_array(missing, FLAGS)
        findings.note(f"{missing.sum():,} item(s) have no prediction. They count as failures and bar ranking.")
    return Settled({**files}, table.source, findings.notes, has_failures=bool(missing.any()))


class _Answers(NamedTuple):
    """What a table predicts, in the order of its own rows."""

    file: str
    dtype: str
    values: NDArray[Any]
    blank: pl.Series | None
    """The rows left empty, if those are allowed."""


@dataclass(frozen=True)
class _Reader:
    table: Table
    wanted: Columns
    options: TableOptions
    findings: Findings
    taken: list[Column]
    allow_missing: bool

    def values(self) -> _Answers:
        column = self._only_answer(PREDICTED_VALUE, "Name theirs with --prediction-column.")
        blank = self._blank([column])
        values = read_numbers([column], self.options, self.findings, skipped=blank)
        return _Answers("value.npy", VALUES, values[:, 0], blank)

    def classes(self, classes: Sequence[str]) -> _Answers:
        named = [self._prediction()] if self.options.prediction_column and not self.table.is_array else []
        if found := class_columns(self.table, classes, [*self.taken, *named]):
            return self._probabilities(found, classes)
        remedy = f"Give one column of probabilities for each class, named as the class: {listed(classes)}."
        column = self._only_answer(PREDICTED_LABEL, f"{remedy} Or name the labels' with --prediction-column.")
        if need := self.wanted.probabilities_needed_by:
            self.findings.add(f"has no probabilities by class, which {need} needs", remedy)
        blank = self._blank([column])
        return _Answers("label.npy", CODES, read_codes(column, classes, self.findings, skipped=blank), blank)

    def _probabilities(self, found: dict[int, Column], classes: Sequence[str]) -> _Answers:
        absent = [name for code, name in enumerate(classes) if code not in found]
        if absent and len(classes) > 2:
            remedy = f"{header_of(self.table)}. Give every class a column, even if it is all zeros."
            raise self.table.refusal(f"has no column of probabilities for {listed(absent)}", remedy)
        columns = [found[code] for code in sorted(found)]
        blank = self._blank(columns)
        matrix = read_numbers(columns, self.options, self.findings, skipped=blank)
        if absent:
            matrix = np.insert(matrix, classes.index(absent[0]), np.maximum(1 - matrix[:, 0], 0), axis=1)
            self.findings.note(f"Took the probability of {shown(absent[0])} as 1 minus {shown(columns[0].name)}.")
        check_distributions(matrix, self.wanted.probability_tolerance, self.findings)
        if self.table.is_array:
            self.findings.note(f"Took the columns as the classes {listed(classes, 12)}.")
        elif (stated := self._prediction(columns)) is not None and not stated.blank().all():
            self._check_agreement(stated, matrix, classes, blank)
        return _Answers("probabilities.npy", VALUES, matrix, blank)

    def _check_agreement(
        self, stated: Column, matrix: NDArray[np.float64], classes: Sequence[str], blank: pl.Series | None
    ) -> None:
        codes = read_codes(stated, classes, self.findings, skipped=blank)
        self.findings.add_rows(
            np.flatnonzero((codes >= 0) & (matrix[np.arange(len(codes)), codes] < matrix.max(axis=1))),
            "predictions that contradict their probabilities",
            lambda row: (
                f"the prediction {shown(classes[codes[row]])} contradicts the probabilities, "
                f"which favour {shown(classes[matrix[row].argmax()])}"
            ),
            "Remove either the prediction column or the probabilities.",
        )
        if tied := np.count_nonzero((codes >= 0) & (codes != matrix.argmax(axis=1))):
            self.findings.note(f"In {tied:,} row(s) the prediction ties with an earlier class, which is what counts.")

    def _prediction(self, used: Sequence[Column] = ()) -> Column | None:
        return find_column(self.table, PREDICTION, self.options.prediction_column, [*self.taken, *used])

    def _only_answer(self, as_truth: Role, remedy: str) -> Column:
        if self.table.is_array:
            if len(self.table.columns) > 1:
                raise self.table.refusal(f"has {len(self.table.columns)} columns", "Give one value for each item.")
            return self.table.columns[0]
        if column := self._prediction():
            return column
        name = self.options.label_column
        column = find_column(
            self.table, as_truth, name if name and columns_like(self.table, name) else None, self.taken
        )
        if column is None:
            raise self.table.refusal("has no column of predictions", f"{header_of(self.table)}. {remedy}")
        # A model's output often keeps the truth beside it, and that would score perfectly.
        if others := [
            each.name for each in without(self.table.columns, [*self.taken, column]) if not is_unnamed(each.name)
        ]:
            message = (
                f"the predictions may be in {shown(column.name)}, or that may be the truth, beside {listed(others)}"
            )
            raise self.table.refusal(message, "Name their column with --prediction-column.")
        self.findings.note(f"Took the column {shown(column.name)} as the predictions.")
        return column

    def _blank(self, columns: Sequence[Column]) -> pl.Series | None:
        return reduce(and_, (column.blank() for column in columns)) if self.allow_missing else None
