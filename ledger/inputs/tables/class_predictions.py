"""Reads predictions of classes: labels, probabilities, or raw scores for one class of two."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.ledger.inputs.tables.columns import PREDICTED_LABEL, header_of
from evalledger.ledger.inputs.tables.findings import listed, shown
from evalledger.ledger.inputs.tables.labels import ClassIndex, read_codes
from evalledger.ledger.inputs.tables.numbers import UNWRAP, is_wrapped, parse_numbers
from evalledger.ledger.inputs.tables.prediction_table import Predicted, PredictionTable
from evalledger.ledger.inputs.tables.probabilities import (
    check_distributions,
    class_columns,
    numbers_the_classes,
    unlisted_classes,
)
from evalledger.ledger.inputs.tables.table import Column
from evalledger.verify.tasks.arrays import CODES, VALUES

_ROWS_SAMPLED = 200
_FEW_VALUES = 20


def read_classes(source: PredictionTable, classes: Sequence[str]) -> Predicted:
    table, options = source.table, source.options
    named = source.named() if options.prediction_column else None
    found = class_columns(table, classes, [source.ids, named])
    if not named and numbers_the_classes(table, classes) and (found or not source.named()):
        raise table.refusal(
            f"the columns 0 to {len(classes) - 1} look like positions, as pandas numbers them, and not like classes",
            f"Rename them after the classes ({listed(classes, 12)}) in the model's order, "
            "as with columns=model.classes_.",
        )
    if len(found) == 1 and _has_default_name(source, next(iter(found.values())), classes):
        found = {}
    column = None if found else source.only_column(PREDICTED_LABEL, _remedy(classes))
    if options.probability_of is not None and len(found) < 2:
        code = ClassIndex(classes).code(options.probability_of)
        if code < 0 or len(classes) != 2:
            raise table.refusal("--probability-of must name one of two classes", f"The classes are {listed(classes)}.")
        if found and code not in found:
            raise table.refusal("--probability-of names the other class than the header", "Drop one of the two.")
        if column and not _holds_labels(column, classes):
            found = {code: column}
    if found or column is None:
        return _probabilities(source, found, classes)

    if (wrapped := list(filter(is_wrapped, column.top()))) and ClassIndex(classes).code(wrapped[0]) < 0:
        raise table.refusal(f"the column {shown(column.name)} has cells such as {shown(wrapped[0])}", UNWRAP)
    need = source.wanted.probabilities_needed_by
    if len(classes) == 2 and _holds_scores(source, column, classes):
        if source.wanted.positive_class is None:
            remedy = f"Say which with --probability-of, or give a column named as the class: {listed(classes)}."
            raise table.refusal(f"does not say which class the numbers in {shown(column.name)} are for", remedy)
        return _probabilities(source, {classes.index(source.wanted.positive_class): column}, classes)
    if need and sorted(classes) == ["0", "1"] and _holds_labels(column, classes) and source.wanted.positive_class:
        return _probabilities(source, {classes.index("1"): column}, classes)
    if need:
        source.findings.add(f"has no probabilities by class, which {need} needs", _remedy(classes))
    blank = source.blank([column])
    codes = read_codes(column, classes, source.findings, skipped=blank)
    return Predicted("label.npy", CODES, codes, blank, {"labels": [column]})


def _remedy(classes: Sequence[str]) -> str:
    return (
        f"Give one column of probabilities for each class, named as the class: {listed(classes)}."
        " Or name the one column to read with --prediction-column."
    )


def _has_default_name(source: PredictionTable, column: Column, classes: Sequence[str]) -> bool:
    """Whether a lone column is headed by the number that pandas gives it, and not by a class."""
    if not column.name.isdigit() or source.named([column]) or (column.name == "1" and sorted(classes) == ["0", "1"]):
        return False
    if _holds_labels(column, classes) or (column.name == "0" and (source.options.probability_of or len(classes) > 2)):
        return True
    if column.name == "0":
        raise source.table.refusal(
            "the column '0' may hold probabilities of the class '0', or have the name that pandas gives any column",
            f"Say which of {listed(classes)} its numbers are for, with --probability-of.",
        )
    return False


def _distinct(column: Column) -> Column:
    """The values that are not blank, or those of the first rows if they are many."""
    values = column.cells.head(_ROWS_SAMPLED).unique()
    if len(values) <= _FEW_VALUES:
        values = column.cells.unique().sort().head(_ROWS_SAMPLED)
    return Column(column.name, values.filter(~Column(column.name, values).blank()))


def _holds_labels(column: Column, classes: Sequence[str]) -> bool:
    return -1 not in ClassIndex(classes).codes(_distinct(column).text())


def _holds_scores(source: PredictionTable, column: Column, classes: Sequence[str]) -> bool:
    """A stray whole number among labels is a wrong label, unless only the order of the numbers counts."""
    values = _distinct(column)
    if _holds_labels(values, classes):
        return False
    numbers = parse_numbers([values], source.table, source.options)[0][0].drop_nulls()
    is_fraction = bool((numbers != numbers.floor()).any())
    return 2 * len(numbers) > len(values.cells) and (is_fraction or source.wanted.takes_scores)


def _probabilities(source: PredictionTable, found: dict[int, Column], classes: Sequence[str]) -> Predicted:
    table, wanted, findings = source.table, source.wanted, source.findings
    absent = [name for code, name in enumerate(classes) if code not in found]
    if absent and len(classes) > 2:
        remedy = f"{header_of(table)}. Give every class a column, even if it is all zeros."
        raise table.refusal(f"has no column of probabilities for {listed(absent)}", remedy)
    columns = [found[code] for code in sorted(found)]
    matrix, blank = source.numbers(columns)
    if extra := unlisted_classes(table, source.options, [source.ids, *columns], matrix, wanted.probability_tolerance):
        remedy = f"Give probabilities of {listed(classes)} alone. An organiser can list more classes with --classes."
        raise table.refusal(f"has probabilities for {listed(extra)}, which the rules do not list as a class", remedy)
    what = "probabilities"
    if absent:
        name, scores = classes[min(found)], matrix[:, 0]
        if wanted.takes_scores and ((scores < 0) | (scores > 1)).any():
            scores = scores if name == wanted.positive_class else 0.0 - scores
            return Predicted("scores.npy", VALUES, scores, blank, {f"raw scores of {shown(name)}": columns})
        matrix = np.insert(matrix, classes.index(absent[0]), np.maximum(1 - scores, 0), axis=1)
        what = f"probabilities of {shown(name)}"
    elif not table.has_header:
        what = f"probabilities of {listed(classes, 12)}"
    check_distributions(matrix, wanted.probability_tolerance, findings)
    used = {what: columns}
    if (stated := source.named(columns)) is not None and not stated.blank().all():
        _check_agreement(source, stated, matrix, classes, blank)
        used["labels"] = [stated]
    return Predicted("probabilities.npy", VALUES, matrix, blank, used)


def _check_agreement(
    source: PredictionTable,
    stated: Column,
    matrix: NDArray[np.float64],
    classes: Sequence[str],
    blank: pl.Series | None,
) -> None:
    codes = read_codes(stated, classes, source.findings, skipped=blank)
    source.findings.add_rows(
        np.flatnonzero((codes >= 0) & (matrix[np.arange(len(codes)), codes] < matrix.max(axis=1))),
        "predictions that contradict their probabilities",
        lambda row: (
            f"the prediction {shown(classes[codes[row]])} contradicts the probabilities, "
            f"which favour {shown(classes[matrix[row].argmax()])}"
        ),
        "Remove either the prediction column or the probabilities.",
    )
    if tied := np.count_nonzero((codes >= 0) & (codes != matrix.argmax(axis=1))):
        source.findings.note(f"In {tied:,} row(s) the prediction ties with an earlier class, which is what counts.")
