"""The scorer of task `regression`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalledger.schemas.report import Interval
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.stats import sums
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import Flags, Floats, Integers
from evalledger.verify.stats.resamples import LeftOut, Resamples
from evalledger.verify.tasks.interface import (
    Candidate,
    Files,
    Scored,
    settings_of,
)
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regression import concordance, moments
from evalledger.verify.tasks.regression.metrics import METRICS
from evalledger.verify.tasks.tables.rows import phases
from evalledger.verify.tasks.tables.settled import SettledTable, read_truth, refuse_unknown
from evalledger.verify.tasks.tables.task import TargetSettings, common_columns

# Each metric's estimate and its replicates.
_OF_VALUES = {"r2": (moments.r2, moments.r2_replicates), "pearson": (moments.pearson, moments.pearson_replicates)}
_OF_RANKS = {
    "spearman": (concordance.spearman, concordance.spearman_replicates),
    "kendall_tau": (concordance.kendall_tau, concordance.kendall_replicates),
}


@dataclass(frozen=True)
class _Column:
    values: Floats

    @cached_property
    def ranked(self) -> concordance.Ranked:
        return concordance.Ranked(self.values)


@dataclass(frozen=True)
class _Regressed:
    truth: _Column
    predicted: _Column

    def subset(self, rows: Integers) -> _Regressed:
        return _Regressed(_Column(self.truth.values[rows]), _Column(self.predicted.values[rows]))

    def counts_missing(self, metric: str) -> bool:
        return False

    def estimate(self, metric: str) -> float:
        if metric in _OF_VALUES:
            return _OF_VALUES[metric][0](self.truth.values, self.predicted.values)
        if metric in _OF_RANKS:
            return _OF_RANKS[metric][0](self.truth.ranked, self.predicted.ranked)
        mean = self._losses(metric).mean()
        return float(np.sqrt(mean) if metric == "rmse" else mean)

    def replicates(self, metric: str, resamples: Resamples) -> Floats:
        if metric in _OF_VALUES:
            return _OF_VALUES[metric][1](self.truth.values, self.predicted.values, resamples)
        if metric in _OF_RANKS:
            return _OF_RANKS[metric][1](self.truth.ranked, self.predicted.ranked, resamples)
        means = resamples.means(self._losses(metric))
        return np.sqrt(means) if metric == "rmse" else means

    def uncertainty(self, metric: str, estimate: float, span: Interval, blocks: Blocks) -> sums.Uncertainty:
        if metric not in _OF_VALUES | _OF_RANKS:
            return sums.of_mean(blocks, self._losses(metric), span, root=metric == "rmse")
        found = sums.of_left_out(blocks, estimate, lambda: self.replicates(metric, LeftOut(blocks)), span)
        if metric == "r2":
            terms = -moments.unexplained(self.truth.values, self.predicted.values)
            return found._replace(pairing=sums.pairing_of_terms(blocks, terms))
        return found

    def _losses(self, metric: str) -> Floats:
        errors: Floats = np.abs(self.truth.values - self.predicted.values)
        if metric == "smape":
            sizes = np.abs(self.truth.values) + np.abs(self.predicted.values)
            np.divide(errors, sizes, out=errors, where=sizes > 0)
            return 200 * errors
        return errors * errors if metric == "rmse" else errors


class RegressionScorer:
    def __init__(self, rules: Rules, items: Items, truth: Files) -> None:
        self._items = items
        table, layout = read_truth(rules, common_columns(settings_of(rules, TargetSettings)), truth, len(items))
        values = table.values("value.npy")
        self._rows = phases(rules, METRICS, items, layout)
        self._truth = {rows: _Column(rows.pick(values)) for rows in self._rows.values()}

    def score(self, candidate: Candidate) -> Scored:
        refuse_unknown(candidate.attachments, [])
        values, missing = read_predictions(self._items, candidate.predictions)
        rows = self._rows[candidate.final]
        regressed = _Regressed(self._truth[rows], _Column(rows.pick(values))) if rows.n else None
        return Scored(rows.measure(regressed, missing, list(METRICS)))


def read_predictions(items: Items, files: Files) -> tuple[Floats, Flags | None]:
    table = SettledTable(files, len(items), ["value.npy"], absent="missing.npy")
    return table.values("value.npy"), table.absent
