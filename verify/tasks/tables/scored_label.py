"""One column of scores beside whether each row has the label: ROC AUC and average precision."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from evalledger.verify.stats import ranking
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import Flags, Floats, Integers, effective_rows, picked
from evalledger.verify.stats.sums import Jackknife
from evalledger.verify.tasks.tables.paired import Paired


@dataclass(frozen=True, kw_only=True)
class ScoredLabel(Paired):
    truth: Flags
    scores: Floats
    weights: Floats | None = None
    missing_is_wrong: bool = False
    """If so, `scores` have been through `with_worst`."""

    def subset(self, rows: Integers) -> Self:
        return replace(self, truth=self.truth[rows], scores=self.scores[rows], weights=picked(self.weights, rows))

    def weighted(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def counts_missing(self, metric: str) -> bool:
        return self.missing_is_wrong

    def estimate(self, metric: str) -> float:
        return self._areas[ranking.METRICS.index(metric)]

    def trials(self, metric: str) -> float:
        positives, negatives = self._sides
        if metric == "average_precision":
            return positives
        return 4 * positives * negatives / (positives + negatives)

    def jackknife(self, metric: str, blocks: Blocks) -> Jackknife:
        return Jackknife(ranking.Ranking(self.scores, self.truth, self.weights).left_out(metric, blocks))

    @cached_property
    def _sides(self) -> list[float]:
        sides = (self.truth, ~self.truth)
        return [effective_rows(int(np.count_nonzero(side)), picked(self.weights, side)) for side in sides]

    @cached_property
    def _areas(self) -> tuple[float, float]:
        if not self.truth.any():
            return math.nan, math.nan
        if self.weights is None:
            return ranking.areas(self.scores.copy(), np.flatnonzero(self.truth))
        return ranking.Ranking(self.scores, self.truth, self.weights).areas()


def with_worst(scores: Floats, truth: Flags, missing: Flags | None) -> Floats:
    """A missing row ranks below every answer if it has the label, and above every answer if not."""
    return scores if missing is None else np.where(missing, np.where(truth, -np.inf, np.inf), scores)
