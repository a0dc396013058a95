"""The scorer of task `quantiles`."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from evalledger.schemas.report import Failure, Measurement
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.stats.numeric import Flags, Floats, ratio
from evalledger.verify.tasks.interface import Candidate, Files, Scored
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.quantiles.arrays import decode_quantiles
from evalledger.verify.tasks.quantiles.settings import METRICS, central_intervals
from evalledger.verify.tasks.tables.item_sums import ItemSums
from evalledger.verify.tasks.tables.rows import ScoredRows, phases
from evalledger.verify.tasks.tables.settled import read_truth, refuse_unknown
from evalledger.verify.tasks.tables.task import Columns


class QuantileScorer:
    def __init__(self, rules: Rules, columns: Columns, items: Items, truth: Files) -> None:
        self._rules, self._items, self._levels = rules, items, columns.levels or []
        table, self._layout = read_truth(rules, columns, truth, len(items))
        self._observed = table.values("value.npy")
        self._rows = phases(rules, METRICS, items, self._layout)

    def score(self, candidate: Candidate) -> Scored:
        """On the targets that it covers. The scored ones that it leaves out are its failures."""
        refuse_unknown(candidate.attachments, [])
        values, missing = decode_quantiles(candidate.predictions, len(self._items), len(self._levels))
        rows = self._rows[candidate.final]
        if missing is None:
            return Scored(self._measure(rows, values))
        uncounted = missing if self._layout.uncounted is None else missing | self._layout.uncounted
        layout = replace(self._layout, uncounted=uncounted)
        found = self._measure(ScoredRows(self._rules, METRICS, self._items, layout, final=candidate.final), values)
        found.failures = self._left_out(rows, missing)
        return Scored(found)

    def _measure(self, rows: ScoredRows, values: Floats) -> Measurement:
        observed, quantiles = rows.pick(self._observed), np.ascontiguousarray(rows.pick(values).T)
        total, by_level = np.zeros(rows.n), []
        for level, quantile in zip(self._levels, quantiles, strict=True):
            below = observed <= quantile
            losses = quantile - observed
            losses *= below - level
            total += losses
            if rows.n:
                pinball, coverage = (float(np.average(each, weights=rows.weights)) for each in (losses, below))
                by_level.append({"level": level, "pinball": pinball, "coverage": coverage})
        terms = {"pinball": total / len(self._levels), **dict(self._other_terms(observed, quantiles))}
        metrics = {"wis": _mean(1, times=2)} | {name: _mean(place) for place, name in enumerate(terms, 1)}
        paired = ItemSums(terms=[np.ones(rows.n), *terms.values()], metrics=metrics)
        measurement = rows.measure(paired if rows.n else None, None, list(metrics))
        measurement.metrics["by_level"] = by_level
        return measurement

    def _other_terms(self, observed: Floats, quantiles: Floats) -> Iterator[tuple[str, Floats]]:
        if 0.5 in self._levels:
            yield "ae_median", np.abs(quantiles[self._levels.index(0.5)] - observed)
        for name, (low, high) in central_intervals(self._levels).items():
            yield name, ((quantiles[low] <= observed) & (observed <= quantiles[high])).astype(np.float64)

    def _left_out(self, rows: ScoredRows, missing: Flags) -> list[Failure]:
        positions, ids = rows.pick(np.arange(len(missing)))[rows.pick(missing)], self._items.ids
        return [Failure(ids[position], "missing", "no forecast") for position in positions.tolist()]


def _mean(column: int, times: int = 1) -> Callable[[Floats], Floats]:
    return lambda sums: times * ratio(sums[column], sums[0])
