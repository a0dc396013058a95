"""Computes every regression metric, by name, from one column of predictions and its truth."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from evalledger.schemas.report import Interval
from evalledger.verify.stats import sums
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import Floats, Integers, effective_rows, picked, weighted_mean
from evalledger.verify.stats.resamples import LeftOut, Resamples
from evalledger.verify.tasks.regression import concordance, moments
from evalledger.verify.tasks.tables.item_sums import ItemSums
from evalledger.verify.tasks.tables.paired import Paired

# Each metric's estimate and its replicates.
_OF_VALUES = {"r2": (moments.r2, moments.r2_replicates), "pearson": (moments.pearson, moments.pearson_replicates)}
_OF_RANKS = {
    "spearman": (concordance.spearman, concordance.spearman_replicates),
    "kendall_tau": (concordance.kendall_tau, concordance.kendall_replicates),
}
_NOT_LOSSES = (*_OF_VALUES, *_OF_RANKS)
_ROOTS = ("rmse", "rmsle")
_LEAST_DIVISOR = 2.0**-52


@dataclass(frozen=True)
class Column:
    values: Floats

    @cached_property
    def ranked(self) -> concordance.Ranked:
        return concordance.Ranked(self.values)


@dataclass(frozen=True)
class Regressed(Paired):
    truth: Column
    predicted: Column
    weights: Floats | None = None

    def subset(self, rows: Integers) -> Self:
        truth, predicted = (Column(column.values[rows]) for column in (self.truth, self.predicted))
        return replace(self, truth=truth, predicted=predicted, weights=picked(self.weights, rows))

    def weighted(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def estimate(self, metric: str) -> float:
        if metric == "rmsle" and min(self.truth.values.min(), self.predicted.values.min()) <= -1:
            return math.nan
        if metric not in _NOT_LOSSES:
            mean = weighted_mean(self._losses(metric), self.weights)
            return math.sqrt(mean) if metric in _ROOTS else mean
        if self.weights is not None:
            return self._moments.estimate(metric) if metric in _OF_VALUES else math.nan
        if metric in _OF_VALUES:
            return _OF_VALUES[metric][0](self.truth.values, self.predicted.values)
        return _OF_RANKS[metric][0](self.truth.ranked, self.predicted.ranked)

    def trials(self, metric: str) -> float:
        if metric in _NOT_LOSSES and not np.ptp(self.truth.values):
            return 0
        return effective_rows(len(self.truth.values), self.weights)

    def replicates(self, metric: str, resamples: Resamples) -> Floats:
        """Without weights."""
        if metric in _OF_VALUES:
            return _OF_VALUES[metric][1](self.truth.values, self.predicted.values, resamples)
        if metric in _OF_RANKS:
            return _OF_RANKS[metric][1](self.truth.ranked, self.predicted.ranked, resamples)
        means = resamples.means(self._losses(metric))
        return np.sqrt(means) if metric in _ROOTS else means

    def jackknife(self, metric: str, blocks: Blocks) -> sums.Jackknife:
        if metric not in _NOT_LOSSES:
            found = sums.jackknife_of_mean(blocks, self._losses(metric), self.weights)
            return sums.Jackknife(np.sqrt(found.left_out)) if metric in _ROOTS else found
        if self.weights is not None:
            return self._moments.jackknife(metric, blocks)
        return sums.Jackknife(self.replicates(metric, LeftOut(blocks)))

    def uncertainty(self, metric: str, estimate: float, span: Interval, blocks: Blocks) -> sums.Uncertainty:
        if self.weights is not None:
            return super().uncertainty(metric, estimate, span, blocks)
        if metric not in _NOT_LOSSES:
            return sums.of_mean(blocks, self._losses(metric), span, root=metric in _ROOTS)
        found = sums.of_left_out(blocks, estimate, lambda: self.replicates(metric, LeftOut(blocks)), span)
        if metric == "r2":
            terms = -moments.unexplained(self.truth.values, self.predicted.values)
            return found._replace(pairing=sums.pairing_of_terms(blocks, terms))
        return found

    @property
    def _moments(self) -> ItemSums:
        assert self.weights is not None
        terms, metrics = moments.weighted_terms(self.truth.values, self.predicted.values, self.weights)
        return ItemSums(terms=terms, metrics=metrics, weights=self.weights)

    def _losses(self, metric: str) -> Floats:
        truth, predicted = self.truth.values, self.predicted.values
        errors: Floats = np.abs(truth - predicted)
        if metric == "smape":
            sizes = np.abs(truth) + np.abs(predicted)
            np.divide(errors, sizes, out=errors, where=sizes > 0)
            return 200 * errors
        if metric == "mape":
            return errors / np.maximum(np.abs(truth), _LEAST_DIVISOR)
        if metric == "rmsle":  # one logarithm, since the difference of two would cancel for a close prediction
            errors = np.log1p(errors / (1 + np.minimum(truth, predicted)))
        return errors if metric == "mae" else errors * errors
