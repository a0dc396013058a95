"""Classification under version 1: rows that nearly sum to 1 count as given, and cells may be resampled."""

import numpy as np

from evalledger.verify.common.parallel import threaded
from evalledger.verify.stats.numeric import CLIP, Floats, Integers, mean_of_defined, ratio, row_blocks
from evalledger.verify.stats.resamples import CategorySums, Resamples
from evalledger.verify.stats.v1.poisson import poisson_replicates
from evalledger.verify.tasks.classification import confusion, curves
from evalledger.verify.tasks.classification.classified import Classified
from evalledger.verify.tasks.classification.probabilities import Probabilities
from evalledger.verify.tasks.classification.settings import OF_RANKS

POISSON_FROM_ROWS = 10_000


class ClassifiedAsGiven(Classified):
    formulas = confusion.V1_METRICS

    def estimate(self, metric: str) -> float:
        """Of two classes too, a rank metric is the mean over both."""
        return self._curves[metric] if metric in OF_RANKS else super().estimate(metric)

    def replicates(self, metric: str, resamples: Resamples) -> Floats:
        if metric == "accuracy":
            return resamples.means((self.truth == self.predicted).astype(np.float64))
        if metric in self.formulas:
            return self.matrix.replicates(metric, resamples)
        if metric in OF_RANKS:
            return curves.curve_replicates(metric, self.scores, self.truth, resamples)
        if metric != "ece":
            return resamples.means(self.losses(metric))
        gaps = CategorySums(resamples, *self.calibration)
        return resamples.map(lambda w: np.abs(gaps(w)).sum(axis=1) / resamples.sizes(w), width=gaps.width)

    def losses(self, metric: str) -> Floats:
        return (_log_losses if metric == "log_loss" else _brier_losses)(self.scores, self.truth)

    def confidences(self) -> Floats:
        return self.scores.of_class(self.predicted)

    def cell_replicates(self, metric: str, seed: str, samples: int) -> Floats | None:
        """None where rows must be resampled instead. Cells that the metric cannot tell apart are drawn as one."""
        if metric not in confusion.METRICS or len(self.truth) < POISSON_FROM_ROWS:
            return None
        matrix = self.matrix
        correct, support, _ = matrix.observed
        if metric == "accuracy":
            right = int(correct.sum())
            counts = np.array([right, len(self.truth) - right], dtype=np.int64)
            return poisson_replicates(seed, samples, counts, lambda drawn: ratio(drawn[:, 0], drawn.sum(axis=1)))
        if metric == "balanced_accuracy":
            counts = np.stack((correct, support - correct), axis=-1).ravel().astype(np.int64)
            return poisson_replicates(
                seed,
                samples,
                counts,
                lambda drawn: mean_of_defined(ratio(drawn[:, ::2], drawn[:, ::2] + drawn[:, 1::2])),
            )

        def in_blocks(drawn: Floats) -> Floats:
            """Few cells can belong to many classes, and then the margins are far wider than the counts."""
            blocks = row_blocks(len(drawn), self.classes)
            return np.concatenate([self.formulas[metric](matrix.margins(drawn[rows])) for rows in blocks])

        return poisson_replicates(seed, samples, matrix.counts, in_blocks)


def _log_losses(probabilities: Probabilities, truth: Integers) -> Floats:
    losses: Floats = -np.log(probabilities.of_class(truth).clip(CLIP, 1 - CLIP))
    return losses


def _brier_losses(probabilities: Probabilities, truth: Integers) -> Floats:
    def of_block(rows: slice) -> Floats:
        errors = probabilities.block(rows)
        errors.ravel()[np.arange(0, errors.size, errors.shape[1]) + truth[rows]] -= 1
        return np.asarray(np.einsum("ik,ik->i", errors, errors))

    n, classes = len(truth), probabilities.classes
    losses = np.concatenate(threaded(of_block, row_blocks(n, classes), size=n * classes))
    return losses / 2 if classes == 2 else losses
