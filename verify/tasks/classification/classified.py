"""Computes every classification metric, by name, from a classifier's answers and the truth."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.report import Interval
from evalledger.verify.stats import sums
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import CLIP, Floats, Integers, effective_rows, picked, ratio, weigh, weighted_mean
from evalledger.verify.stats.resamples import LeftOut
from evalledger.verify.tasks.classification import confusion, curves, tallies
from evalledger.verify.tasks.classification import probabilities as rows_of
from evalledger.verify.tasks.classification.probabilities import Probabilities
from evalledger.verify.tasks.classification.settings import OF_LABELS, OF_POSITIVE, OF_RANKS, top_k
from evalledger.verify.tasks.tables.item_sums import ItemSums
from evalledger.verify.tasks.tables.means import OverColumns
from evalledger.verify.tasks.tables.paired import Paired
from evalledger.verify.tasks.tables.scored_label import ScoredLabel, with_worst

_LOSSES = {"log_loss": rows_of.log_losses, "brier": rows_of.brier_losses}
_OVER_CLASSES = ("macro_f1", "balanced_accuracy", *OF_RANKS)
_NEED_TWO_CLASSES = ("mcc", "kappa", "quadratic_kappa", "roc_auc")


@dataclass(frozen=True, kw_only=True)
class Classified(Paired):
    formulas: ClassVar[Mapping[str, confusion.Formula]] = confusion.METRICS

    truth: Integers
    predicted: Integers
    """`classes` where there is no prediction."""
    classes: int
    probabilities: Probabilities | None
    positive: int | None = None
    weights: Floats | None = None
    missing_is_wrong: bool = False

    def subset(self, rows: Integers) -> Self:
        return replace(
            self,
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            probabilities=None if self.probabilities is None else self.probabilities.subset(rows),
            weights=picked(self.weights, rows),
        )

    def weighted(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def counts_missing(self, metric: str) -> bool:
        return metric in OF_LABELS or (self.missing_is_wrong and metric != "ece")

    def estimate(self, metric: str) -> float:
        if metric == "average_precision" and self.classes == 2 and self.positive is None:
            return math.nan
        if metric in self.formulas:
            return self.matrix.estimate(metric)
        if (delegate := self._delegate(metric)) is not None:
            return delegate.estimate(metric)
        if metric in OF_RANKS:
            return self._curves[metric]
        if metric == "ece":
            total = len(self.truth) if self.weights is None else float(self.weights.sum())
            return rows_of.calibration_error(*self.calibration, total)
        return weighted_mean(self._by_row(metric), self.weights)

    def trials(self, metric: str) -> float:
        support = self._support[self._support > 0]
        if metric in _NEED_TWO_CLASSES and len(support) < 2:
            return 0
        if metric in OF_RANKS and self.classes == 2 and self.labels:
            return self.labels.trials(metric)
        if metric in _OVER_CLASSES:  # a mean is no surer than its rarest classes allow, even if they are all right
            return len(support) ** 2 / float((1 / support).sum())
        if metric in OF_POSITIVE:
            _, positive, flagged = self._of_positive.terms
            rows = {"recall": positive, "precision": flagged, "f1": positive + flagged}[metric] > 0
            return max(effective_rows(int(np.count_nonzero(rows)), picked(self.weights, rows)), metric != "recall")
        return effective_rows(len(self.truth), self.weights)

    def jackknife(self, metric: str, blocks: Blocks) -> sums.Jackknife:
        if metric in self.formulas and metric != "accuracy":
            return sums.Jackknife(self.matrix.replicates(metric, LeftOut(blocks)))
        if (delegate := self._delegate(metric)) is not None:
            return delegate.jackknife(metric, blocks)
        if metric in OF_RANKS:
            return sums.Jackknife(curves.curve_replicates(metric, self.scores, self.truth, LeftOut(blocks)))
        if metric == "ece":
            return self._calibration_jackknife(blocks)
        return sums.jackknife_of_mean(blocks, self._by_row(metric), self.weights)

    def uncertainty(self, metric: str, estimate: float, span: Interval, blocks: Blocks) -> sums.Uncertainty:
        if self.weights is None and (metric == "accuracy" or top_k(metric)):
            return sums.of_proportion(blocks, self._by_row(metric))
        if self.weights is None and metric in _LOSSES:
            return sums.of_mean(blocks, self._by_row(metric), span)
        most = math.inf if self.weights is None and metric in ("ece", "mcc") else self.trials(metric)
        return sums.of_jackknife(blocks, estimate, lambda: self.jackknife(metric, blocks), span, most)

    @property
    def scores(self) -> Probabilities:
        assert self.probabilities is not None
        return self.probabilities

    def losses(self, metric: str) -> Floats:
        return _LOSSES[metric](self.scores, self.truth)

    def confidences(self) -> Floats:
        return rows_of.confidences(self.scores, self.predicted)

    @cached_property
    def matrix(self) -> confusion.Confusion:
        return confusion.Confusion(self.truth, self.predicted, self.classes, self.weights, self.formulas)

    @cached_property
    def calibration(self) -> tuple[Integers, Floats]:
        """Each row's bin, and by how much its outcome exceeds its confidence, times its weight."""
        gaps = (self.truth == self.predicted) - self.confidences()
        return rows_of.calibration_bins(self.scores, self.predicted), weigh(gaps, self.weights)

    @cached_property
    def labels(self) -> Paired | None:
        """The columns that rank metrics are of. None where `curves` will do, which is quicker with many classes."""
        missing = self.predicted == self.classes
        if self.classes > 2 and self.weights is None and not missing.any():
            return None

        def column(code: int) -> ScoredLabel:
            truth, scores = self.truth == code, self.scores.columns(slice(code, code + 1))[0]
            return ScoredLabel(truth=truth, scores=with_worst(scores, truth, missing), weights=self.weights)

        if self.classes == 2:
            return column(1 if self.positive is None else self.positive)
        return OverColumns([column(code) for code in np.flatnonzero(self._support).tolist()], len(self.truth))

    def _delegate(self, metric: str) -> Paired | None:
        if metric == "quadratic_kappa":
            return replace(tallies.of_distances(self.truth, self.predicted, self.classes), weights=self.weights)
        return self._of_positive if metric in OF_POSITIVE else self.labels if metric in OF_RANKS else None

    def _by_row(self, metric: str) -> NDArray[Any]:
        """A missing row is as bad as a certain wrong answer."""
        if metric == "accuracy":
            return np.asarray(self.truth == self.predicted)
        answered = self.predicted != self.classes
        if k := top_k(metric):
            return np.asarray((self._places < k) & answered)
        worst = -math.log(CLIP) if metric == "log_loss" else 1 if self.classes == 2 else 2
        return np.where(answered, self.losses(metric), worst)

    def _calibration_jackknife(self, blocks: Blocks) -> sums.Jackknife:
        """The bias is about what a perfectly calibrated model would score."""
        bins, gaps = self.calibration
        cells = bins.astype(np.intp) * blocks.count + blocks.of_row
        by_block = np.bincount(cells, gaps, (int(bins.max()) + 1) * blocks.count).reshape(-1, blocks.count)
        sizes = blocks.sizes if self.weights is None else blocks.sums(self.weights)
        rest = sums.without_each(np.vstack((sizes, by_block)))
        noise = np.sqrt(2 / math.pi * np.square(by_block).sum(axis=1)).sum() / sizes.sum()
        return sums.Jackknife(ratio(np.abs(rest[1:]).sum(axis=0), rest[0]), bias=float(noise))

    @cached_property
    def _support(self) -> Floats:
        """The effective number of rows of each class."""
        counts = np.bincount(self.truth, self.weights).astype(np.float64)
        if self.weights is None:
            return counts
        return np.nan_to_num(ratio(1, np.bincount(self.truth, np.square(self.weights / counts[self.truth]))))

    @cached_property
    def _of_positive(self) -> ItemSums:
        assert self.positive is not None
        found = tallies.of_positive(self.truth, self.predicted, self.classes, self.positive)
        return replace(found, weights=self.weights)

    @cached_property
    def _places(self) -> Integers:
        return rows_of.places(self.scores, self.truth)

    @cached_property
    def _curves(self) -> dict[str, float]:
        return curves.curve_metrics(self.scores, self.truth)
