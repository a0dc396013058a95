"""Metrics of the confusion matrix. It is kept as its non-empty cells, so many classes cost no more than few."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evalledger.verify.stats.numeric import (
    Floats,
    Integers,
    mean_of_defined,
    plain,
    ratio,
    run_starts,
    stable_order,
)
from evalledger.verify.stats.resamples import CategorySums, Resamples

MAX_MATRIX_CLASSES = 2_000  # past this, a report would be almost nothing but zeros


class Margins(NamedTuple):
    """Rows or weights, by class in the last axis. `predicted` has one more column, for rows with no prediction."""

    correct: Floats
    support: Floats
    predicted: Floats


def _accuracy(margins: Margins) -> Floats:
    return ratio(margins.correct.sum(axis=-1), margins.support.sum(axis=-1))


def _recalls(margins: Margins) -> Floats:
    return ratio(margins.correct, margins.support)


def _f1s(margins: Margins) -> Floats:
    """NaN for a class that is neither true nor predicted."""
    return ratio(2 * margins.correct, margins.support + margins.predicted[..., :-1])


def _surplus(margins: Margins) -> Floats:
    """By how much agreement exceeds chance, times n². Whole numbers are exact here, up to 9e7 rows."""
    correct, support, predicted = margins
    return np.asarray(correct.sum(axis=-1) * support.sum(axis=-1) - (support * predicted[..., :-1]).sum(axis=-1))


def _unlike(counts: Floats, others: Floats) -> Floats:
    """The pairs of a row from each that differ in class: exactly 0 if there is only one class."""
    rest = others.sum(axis=-1, keepdims=True) - others
    return np.asarray((counts * rest[..., : counts.shape[-1]]).sum(axis=-1))


def _mcc(margins: Margins) -> Floats:
    _, support, predicted = margins
    return ratio(_surplus(margins), np.sqrt(_unlike(support, support) * _unlike(predicted, predicted))).clip(-1, 1)


type Formula = Callable[[Margins], Floats]

METRICS: Mapping[str, Formula] = {
    "accuracy": _accuracy,
    "macro_f1": lambda margins: mean_of_defined(_f1s(margins)),
    "weighted_f1": lambda margins: ratio(
        (np.nan_to_num(_f1s(margins)) * margins.support).sum(axis=-1), margins.support.sum(axis=-1)
    ),
    "balanced_accuracy": lambda margins: mean_of_defined(_recalls(margins)),
    "mcc": _mcc,
    "kappa": lambda margins: ratio(_surplus(margins), _unlike(margins.support, margins.predicted)),
}
V1_METRICS: Mapping[str, Formula] = {**METRICS, "macro_f1": lambda margins: np.nan_to_num(_f1s(margins)).mean(axis=-1)}
"""In format 1 every declared class counts, also one that does not occur."""


class Confusion:
    """Of at least one row. A predicted class of `classes`, one past the last, stands for no prediction."""

    def __init__(
        self,
        truth: Integers,
        predicted: Integers,
        classes: int,
        weights: Floats | None = None,
        formulas: Mapping[str, Formula] = V1_METRICS,
    ) -> None:
        self._classes, self._weights, self._formulas = classes, weights, formulas
        self._cell_of_row = truth * np.int32(classes + 1) + predicted
        cells, self.counts = np.unique(self._cell_of_row, return_counts=True)
        self._rows, self._columns = np.divmod(cells.astype(np.intp), classes + 1)
        self._diagonal = np.flatnonzero(self._rows == self._columns)
        self._row_starts = run_starts(self._rows)

    def estimate(self, metric: str) -> float:
        return float(self._formulas[metric](self.observed)[0])

    def by_class(self, names: list[str]) -> dict[str, Any]:
        """The rates are weighted. The support and the matrix count rows."""
        correct, _, predicted = margins = Margins(*(counts[0] for counts in self.observed))
        support = np.bincount(self._rows, self.counts, self._classes)

        def named(values: Floats) -> dict[str, float | None]:
            return dict(zip(names, map(plain, values.tolist()), strict=True))

        return {
            "recall_per_class": named(_recalls(margins)),
            "precision_per_class": named(ratio(correct, predicted[:-1])),
            "f1_per_class": named(np.nan_to_num(_f1s(margins))),
            "support_per_class": dict(zip(names, map(int, support.tolist()), strict=True)),
            "confusion_matrix": self._dense() if self._classes <= MAX_MATRIX_CLASSES else None,
        }

    def _dense(self) -> Any:
        matrix = np.zeros((self._classes, self._classes + 1), dtype=np.int32)
        matrix[self._rows, self._columns] = self.counts
        return matrix[:, :-1].tolist()

    def replicates(self, metric: str, resamples: Resamples) -> Floats:
        cells = CategorySums(resamples, self._cell_of_row, self._weights)
        width = max(cells.width, self._classes)
        return resamples.map(lambda weights: self._formulas[metric](self.margins(cells(weights))), width=width)

    @cached_property
    def observed(self) -> Margins:
        if self._weights is None:
            return self.margins(self.counts[None].astype(np.float64))
        by_cell = self._weights[stable_order(self._cell_of_row)]
        return self.margins(np.add.reduceat(by_cell, np.cumsum(self.counts) - self.counts)[None])

    def margins(self, counts: Floats) -> Margins:
        """`counts` has one row a resample and one column a cell."""
        correct, support = np.zeros((2, len(counts), self._classes))
        correct[:, self._rows[self._diagonal]] = counts[:, self._diagonal]
        support[:, self._rows[self._row_starts]] = np.add.reduceat(counts, self._row_starts, axis=1)
        size = len(counts) * (self._classes + 1)
        columns = self._columns + np.arange(0, size, self._classes + 1)[:, None]
        predicted = np.bincount(columns.ravel(), counts.ravel(), size).astype(np.float64, copy=False)
        return Margins(correct, support, predicted.reshape(len(counts), -1))
