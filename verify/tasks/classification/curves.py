"""ROC AUC and average precision, each class against the rest. Equal scores form one threshold."""

from collections.abc import Callable

import numpy as np

from evalledger.verify.common.parallel import threaded
from evalledger.verify.stats.numeric import Floats, Integers, mean_of_defined, ratio
from evalledger.verify.stats.prefixes import Lanes, Ordering, lane_dot, map_lanes, sum_in_blocks
from evalledger.verify.stats.ranking import METRICS, areas
from evalledger.verify.stats.resamples import Resamples
from evalledger.verify.tasks.classification.probabilities import Probabilities

_SLAB_VALUES = 1 << 21


def curve_metrics(probabilities: Probabilities, truth: Integers) -> dict[str, float]:
    by_class = np.array(_for_each_class(areas, probabilities, truth))
    return dict(zip(METRICS, mean_of_defined(by_class.T.copy()).tolist(), strict=True))


def curve_replicates(metric: str, probabilities: Probabilities, truth: Integers, resamples: Resamples) -> Floats:
    curves = _for_each_class(lambda scores, rows: _Curve(scores, rows, resamples), probabilities, truth)
    area = _Curve.roc_auc if metric == "roc_auc" else _Curve.average_precision

    def statistic(lanes: Lanes) -> Floats:
        n = resamples.sizes(lanes[:-1].T)
        return mean_of_defined(np.stack([area(curve, lanes, n) for curve in curves], axis=-1))

    return map_lanes(resamples, statistic, width=len(truth) * len(curves))


def _for_each_class[T](
    function: Callable[[Floats, Integers], T], probabilities: Probabilities, truth: Integers
) -> list[T]:
    """For each class that occurs, `function` of its scores, which it may overwrite, and of its rows."""
    occurs = np.bincount(truth, minlength=probabilities.classes) > 0
    # Neighbouring columns share cache lines, so they are fetched together.
    step = max(1, min(32, _SLAB_VALUES // len(truth)))

    def of_slab(first: int) -> list[T]:
        columns = enumerate(probabilities.columns(slice(first, first + step)), first)
        return [function(scores, np.flatnonzero(truth == code)) for code, scores in columns if occurs[code]]

    firsts = [first for first in range(0, probabilities.classes, step) if occurs[first : first + step].any()]
    return [result for slab in threaded(of_slab, firsts, size=len(truth) * len(firsts) * step) for result in slab]


class _Curve:
    """One class, sorted once from the highest score down, to be weighed in every resample."""

    def __init__(self, scores: Floats, rows: Integers, resamples: Resamples) -> None:
        keys = -scores
        rows = rows[np.argsort(keys[rows])]
        positives = keys[rows]
        rivals = keys <= positives[-1]
        rivals[rows] = False
        others = np.flatnonzero(rivals)
        others = others[np.argsort(keys[others])]
        negatives = keys[others]
        self._units = resamples.unit_of(rows)
        self._positives, self._negatives = Ordering(self._units), Ordering(resamples.unit_of(others))
        self._above = np.searchsorted(negatives, positives, "left").astype(np.int32)
        self._down_to = np.searchsorted(negatives, positives, "right").astype(np.int32)
        self._found = np.searchsorted(positives, positives, "right").astype(np.int32)
        self._has_ties = bool((self._above != self._down_to).any())

    def roc_auc(self, lanes: Lanes, n: Integers) -> Floats:
        negatives = self._negatives.running(lanes)

        def sums(block: slice) -> Integers:
            weights = lanes.take(self._units[block], axis=0).astype(np.int64)
            losses = lane_dot(weights, negatives.of_first(self._above[block]))
            with_ties = lane_dot(weights, negatives.of_first(self._down_to[block])) if self._has_ties else losses
            return np.stack((np.einsum("ir->r", weights), losses + with_ties))

        positives, doubled_losses = sum_in_blocks(len(self._units), lanes, sums)
        doubled_pairs = 2 * positives * (n - positives)
        return ratio(doubled_pairs - doubled_losses, doubled_pairs)

    def average_precision(self, lanes: Lanes, n: Integers) -> Floats:
        positives, negatives = self._positives.running(lanes), self._negatives.running(lanes)

        def precisions(block: slice) -> Floats:
            found = positives.of_first(self._found[block])
            flagged = np.maximum(found + negatives.of_first(self._down_to[block]), 1)
            return lane_dot(lanes.take(self._units[block], axis=0).astype(np.float64), found / flagged)

        return ratio(sum_in_blocks(len(self._units), lanes, precisions), positives.total)
