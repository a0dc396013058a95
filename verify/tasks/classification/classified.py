"""A classifier's answers beside the truth, and every metric of them by name."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from evalledger.schemas.report import Interval
from evalledger.verify.stats import sums
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import Floats, Integers
from evalledger.verify.stats.resamples import CategorySums, LeftOut, Resamples
from evalledger.verify.tasks.classification import confusion, curves
from evalledger.verify.tasks.classification.probabilities import (
    Probabilities,
    brier_losses,
    calibration_bins,
    calibration_error,
    confidences,
    log_losses,
)

_LOSSES = {"log_loss": log_losses, "brier": brier_losses}


@dataclass(frozen=True)
class Classified:
    truth: Integers
    predicted: Integers
    """`classes` where there is no prediction."""
    classes: int
    probabilities: Probabilities | None

    @cached_property
    def matrix(self) -> confusion.Confusion:
        return confusion.Confusion(self.truth, self.predicted, self.classes)

    @property
    def scores(self) -> Probabilities:
        assert self.probabilities is not None
        return self.probabilities

    def subset(self, rows: Integers) -> Self:
        probabilities = None if self.probabilities is None else self.probabilities.subset(rows)
        return type(self)(self.truth[rows], self.predicted[rows], self.classes, probabilities)

    def counts_missing(self, metric: str) -> bool:
        return metric in confusion.METRICS

    def losses(self, metric: str) -> Floats:
        return _LOSSES[metric](self.scores, self.truth)

    def confidences(self) -> Floats:
        return confidences(self.scores, self.predicted)

    def estimate(self, metric: str) -> float:
        if metric in confusion.METRICS:
            return self.matrix.estimate(metric)
        if metric in curves.METRICS:
            return self._curves[metric]
        if metric in _LOSSES:
            return float(self.losses(metric).mean())
        return calibration_error(*self._calibration)

    def replicates(self, metric: str, resamples: Resamples) -> Floats:
        if metric in confusion.METRICS:
            return self.matrix.replicates(metric, resamples)
        if metric in curves.METRICS:
            return curves.curve_replicates(metric, self.scores, self.truth, resamples)
        if metric in _LOSSES:
            return resamples.means(self.losses(metric))
        gaps = CategorySums(resamples, *self._calibration)
        return resamples.map(lambda w: np.abs(gaps(w)).sum(axis=1) / resamples.sizes(w), width=gaps.width)

    def uncertainty(self, metric: str, estimate: float, span: Interval, blocks: Blocks) -> sums.Uncertainty:
        if metric == "accuracy":
            return sums.of_proportion(blocks, self.truth == self.predicted)
        if metric in _LOSSES:
            return sums.of_mean(blocks, self.losses(metric), span)
        # A mean over classes is no surer than its rarest classes allow, even if they happen to be all right.
        support = self.matrix.observed.support
        by_class = int(np.count_nonzero(support)) ** 2 / float((1 / support[support > 0]).sum())
        most = math.inf if metric in ("ece", "mcc") else by_class
        found = sums.of_left_out(
            blocks, estimate, lambda: self.replicates(metric, LeftOut(blocks)), span, most_trials=most
        )
        if metric == "ece" and found.ci95:
            return found._replace(ci95=(max(0.0, found.ci95[0] - self._calibration_noise(blocks)), found.ci95[1]))
        return found

    def _calibration_noise(self, blocks: Blocks) -> float:
        """About what a perfectly calibrated model would score, and so the most by which `ece` is biased upward."""
        bins, gaps = self._calibration
        cells = bins.astype(np.intp) * blocks.count + blocks.of_row
        by_block = np.bincount(cells, gaps, (int(bins.max()) + 1) * blocks.count).reshape(-1, blocks.count)
        return float(np.sqrt(2 / math.pi * np.square(by_block).sum(axis=1)).sum() / blocks.rows)

    @cached_property
    def _calibration(self) -> tuple[Integers, Floats]:
        """Each row's bin, and by how much its outcome exceeds its confidence."""
        return calibration_bins(self.scores, self.predicted), (self.truth == self.predicted) - self.confidences()

    @cached_property
    def _curves(self) -> dict[str, float]:
        return curves.curve_metrics(self.scores, self.truth)
