"""Computes every multilabel metric, by name, from a probability for each label and the truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalledger.verify.stats import sums
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import (
    CLIP,
    Flags,
    Floats,
    Integers,
    effective_rows,
    mean_of_defined,
    ratio,
    weigh,
    weighted_mean,
)
from evalledger.verify.tasks.multilabel.metrics import OVER_COLUMNS
from evalledger.verify.tasks.tables.means import OverColumns
from evalledger.verify.tasks.tables.paired import Paired
from evalledger.verify.tasks.tables.scored_label import ScoredLabel

THRESHOLD = 0.5


class Label(ScoredLabel):
    """One label's column, which also has `log_loss` and `f1`."""

    def estimate(self, metric: str) -> float:
        if metric == "f1":
            return float(_f1("macro_f1", self.totals[:, None])[0])
        return self._log_loss if metric == "log_loss" else super().estimate(metric)

    def trials(self, metric: str) -> float:
        return effective_rows(len(self.truth), self.weights) if metric == "log_loss" else super().trials(metric)

    def jackknife(self, metric: str, blocks: Blocks) -> sums.Jackknife:
        if metric == "log_loss":
            return sums.jackknife_of_mean(blocks, self._losses(), self.weights)
        return super().jackknife(metric, blocks)

    @cached_property
    def outcomes(self) -> tuple[Flags, Flags]:
        """The true positives, and the errors of either kind."""
        flagged = self.scores > THRESHOLD
        return flagged & self.truth, flagged ^ self.truth

    @cached_property
    def totals(self) -> Floats:
        weights = self.weights
        found = [np.count_nonzero(each) if weights is None else weights[each].sum() for each in self.outcomes]
        return np.array(found, dtype=np.float64)

    @cached_property
    def _log_loss(self) -> float:
        return weighted_mean(self._losses(), self.weights)

    def _losses(self) -> Floats:
        losses = self.scores.clip(CLIP, 1 - CLIP)
        positives = np.flatnonzero(self.truth)
        logarithms = np.log(losses[positives])
        np.log1p(np.negative(losses, out=losses), out=losses)
        losses[positives] = logarithms
        return np.negative(losses, out=losses)


@dataclass(frozen=True)
class Labelled(Paired):
    labels: list[Label]

    def subset(self, rows: Integers) -> Labelled:
        return Labelled([label.subset(rows) for label in self.labels])

    def weighted(self, weights: Floats) -> Labelled:
        return Labelled([label.weighted(weights) for label in self.labels])

    def counts_missing(self, metric: str) -> bool:
        return self.labels[0].missing_is_wrong

    def estimate(self, metric: str) -> float:
        if metric in OVER_COLUMNS:
            return self._mean.estimate(metric)
        if metric == "samples_f1":
            return weighted_mean(self._row_f1s(), self._weights)
        return float(_f1(metric, np.concatenate([label.totals for label in self.labels])[:, None])[0])

    def trials(self, metric: str) -> float:
        if metric in OVER_COLUMNS:
            return self._mean.trials(metric)
        rows = effective_rows(len(self.labels[0].truth), self._weights)
        if metric == "samples_f1":
            return rows
        if metric == "macro_f1":
            return self._mean.trials("average_precision")
        return min(rows, sum(label.trials("average_precision") for label in self.labels))

    def jackknife(self, metric: str, blocks: Blocks) -> sums.Jackknife:
        if metric in OVER_COLUMNS:
            return self._mean.jackknife(metric, blocks)
        if metric == "samples_f1":
            return sums.jackknife_of_mean(blocks, self._row_f1s(), self._weights)
        columns = (weigh(flags, self._weights) for label in self.labels for flags in label.outcomes)
        return sums.jackknife_of_sums(blocks, columns, lambda totals: _f1(metric, totals))

    @property
    def _weights(self) -> Floats | None:
        return self.labels[0].weights

    @property
    def _mean(self) -> OverColumns:
        return OverColumns(self.labels, len(self.labels[0].truth))

    def _row_f1s(self) -> Floats:
        hits, errors = np.zeros((2, len(self.labels[0].truth)), dtype=np.int16)
        for label in self.labels:
            hits += label.outcomes[0]
            errors += label.outcomes[1]
        return np.asarray(2.0 * hits / np.maximum(2.0 * hits + errors, 1))


def _f1(metric: str, totals: Floats) -> Floats:
    """`totals` has two rows for each label, as in `Label.outcomes`. A label with neither is left out."""
    hits, errors = totals[::2], totals[1::2]
    if metric == "micro_f1":
        hits, errors = hits.sum(axis=0, keepdims=True), errors.sum(axis=0, keepdims=True)
    return mean_of_defined(ratio(2 * hits, 2 * hits + errors).T)
