"""A classifier's answers beside the truth, and every metric of them by name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalledger.verify.scoring.numeric import Floats, Integers
from evalledger.verify.scoring.tables import confusion, curves
from evalledger.verify.scoring.tables.probabilities import (
    Probabilities,
    brier_losses,
    calibration_error,
    calibration_gaps,
    log_losses,
)
from evalledger.verify.scoring.tables.resampling import CategorySums, Resamples

POISSON_FROM_ROWS = 10_000

_LOSSES = {"log_loss": log_losses, "brier": brier_losses}


@dataclass(frozen=True)
class Classified:
    truth: Integers
    predicted: Integers
    """`classes` where there is no prediction."""
    classes: int
    probabilities: Probabilities | None
    shared_draws: bool
    """Whether all submissions must be scored on the same resamples."""

    @cached_property
    def matrix(self) -> confusion.Confusion:
        return confusion.Confusion(self.truth, self.predicted, self.classes)

    def subset(self, rows: Integers) -> Classified:
        probabilities = None if self.probabilities is None else self.probabilities.subset(rows)
        return Classified(self.truth[rows], self.predicted[rows], self.classes, probabilities, self.shared_draws)

    def counts_missing(self, metric: str) -> bool:
        return metric in confusion.METRICS

    def estimate(self, metric: str) -> float:
        if metric in confusion.METRICS:
            return self.matrix.estimate(metric)
        if metric in curves.METRICS:
            return self._curves[metric]
        if metric in _LOSSES:
            return float(_LOSSES[metric](self._scores, self.truth).mean())
        return calibration_error(*calibration_gaps(self._scores, self.truth, self.predicted))

    def replicates(self, metric: str, resamples: Resamples) -> tuple[str, Floats]:
        by_cells = resamples.n >= POISSON_FROM_ROWS and resamples.groups is None and not self.shared_draws
        if metric in confusion.METRICS and by_cells:
            return "poisson-cells", self.matrix.poisson_replicates(metric, resamples.seed, resamples.samples)
        return resamples.method, self._weighted(metric, resamples)

    def _weighted(self, metric: str, resamples: Resamples) -> Floats:
        if metric in confusion.METRICS:
            return self.matrix.replicates(metric, resamples)
        if metric in curves.METRICS:
            return curves.curve_replicates(metric, self._scores, self.truth, resamples)
        if metric in _LOSSES:
            return resamples.means(_LOSSES[metric](self._scores, self.truth))
        gaps = CategorySums(resamples, *calibration_gaps(self._scores, self.truth, self.predicted))
        return resamples.map(lambda w: np.abs(gaps(w)).sum(axis=1) / resamples.sizes(w), width=gaps.width)

    @cached_property
    def _curves(self) -> dict[str, float]:
        return curves.curve_metrics(self._scores, self.truth)

    @property
    def _scores(self) -> Probabilities:
        assert self.probabilities is not None
        return self.probabilities
