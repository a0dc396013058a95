"""Metrics of the confusion matrix. It is kept as its non-empty cells, so many classes cost no more than few."""

from collections.abc import Callable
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
)
from evalledger.verify.stats.resamples import CategorySums, Resamples

MAX_MATRIX_CLASSES = 2_000  # past this, a report would be almost nothing but zeros


class Margins(NamedTuple):
    """Whole numbers, by class in the last axis. `predicted` has one more column, for rows with no prediction."""

    correct: Floats
    support: Floats
    predicted: Floats


def _accuracy(margins: Margins) -> Floats:
    return ratio(margins.correct.sum(axis=-1), margins.support.sum(axis=-1))


def _recalls(margins: Margins) -> Floats:
    return ratio(margins.correct, margins.support)


def _f1s(margins: Margins) -> Floats:
    return 2 * margins.correct / np.maximum(1, margins.support + margins.predicted[..., :-1])


def _mcc(margins: Margins) -> Floats:
    # In integers, as these differences of squares would cancel in floating point.
    correct, support, predicted = (counts.astype(np.int64) for counts in margins)
    n = support.sum(axis=-1)
    covariance = correct.sum(axis=-1) * n - np.vecdot(support, predicted[..., :-1])
    spreads = [(n * n - np.vecdot(counts, counts)).astype(np.float64) for counts in (support, predicted)]
    return ratio(covariance, np.sqrt(spreads[0] * spreads[1]))


METRICS: dict[str, Callable[[Margins], Floats]] = {
    "accuracy": _accuracy,
    "macro_f1": lambda margins: _f1s(margins).mean(axis=-1),
    "balanced_accuracy": lambda margins: mean_of_defined(_recalls(margins)),
    "mcc": _mcc,
}


class Confusion:
    """Of at least one row. A predicted class of `classes`, one past the last, stands for no prediction."""

    def __init__(self, truth: Integers, predicted: Integers, classes: int) -> None:
        self._truth, self._predicted, self._classes = truth, predicted, classes
        self._cell_of_row = truth * np.int32(classes + 1) + predicted
        cells, self.counts = np.unique(self._cell_of_row, return_counts=True)
        self._rows, self._columns = np.divmod(cells.astype(np.intp), classes + 1)
        self._diagonal = np.flatnonzero(self._rows == self._columns)
        self._row_starts = run_starts(self._rows)

    def estimate(self, metric: str) -> float:
        return float(METRICS[metric](self.observed)[0])

    def by_class(self, names: list[str]) -> dict[str, Any]:
        correct, support, predicted = margins = Margins(*(counts[0] for counts in self.observed))

        def named(values: Floats) -> dict[str, float | None]:
            return dict(zip(names, map(plain, values.tolist()), strict=True))

        return {
            "recall_per_class": named(_recalls(margins)),
            "precision_per_class": named(ratio(correct, predicted[:-1])),
            "f1_per_class": named(_f1s(margins)),
            "support_per_class": dict(zip(names, map(int, support.tolist()), strict=True)),
            "confusion_matrix": self._dense() if self._classes <= MAX_MATRIX_CLASSES else None,
        }

    def _dense(self) -> Any:
        matrix = np.zeros((self._classes, self._classes + 1), dtype=np.int32)
        matrix[self._rows, self._columns] = self.counts
        return matrix[:, :-1].tolist()

    def replicates(self, metric: str, resamples: Resamples) -> Floats:
        if metric == "accuracy":
            return resamples.means((self._truth == self._predicted).astype(np.float64))
        cells = CategorySums(resamples, self._cell_of_row)
        width = max(cells.width, self._classes)
        return resamples.map(lambda weights: METRICS[metric](self.margins(cells(weights))), width=width)

    @cached_property
    def observed(self) -> Margins:
        return self.margins(self.counts[None].astype(np.float64))

    def margins(self, counts: Floats) -> Margins:
        """`counts` has one row a resample and one column a cell."""
        correct, support = np.zeros((2, len(counts), self._classes))
        correct[:, self._rows[self._diagonal]] = counts[:, self._diagonal]
        support[:, self._rows[self._row_starts]] = np.add.reduceat(counts, self._row_starts, axis=1)
        size = len(counts) * (self._classes + 1)
        columns = self._columns + np.arange(0, size, self._classes + 1)[:, None]
        predicted = np.bincount(columns.ravel(), counts.ravel(), size).astype(np.float64, copy=False)
        return Margins(correct, support, predicted.reshape(len(counts), -1))
