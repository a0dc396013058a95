"""Spearman's and Kendall's correlations, in O(n log n), of a table and of its resamples."""

from functools import partial
from typing import Any

import numpy as np

from evalledger.verify.stats.numeric import Floats, Integers, ratio, run_starts, stable_order
from evalledger.verify.stats.prefixes import Lanes, Ordering, Running, lane_dot, map_lanes, sum_in_blocks
from evalledger.verify.stats.resamples import Resamples
from evalledger.verify.tasks.regression.inversions import count_inversions, levels
from evalledger.verify.tasks.regression.moments import pearson

_KEPT_LEVEL_ROWS = 1 << 21


class Ranked:
    """A column, sorted. The rows `order[bounds[r]:bounds[r + 1]]` tie, and have the dense rank r."""

    def __init__(self, values: Floats | Integers) -> None:
        self.order = np.argsort(values).astype(np.int32)
        self.bounds = np.append(run_starts(values[self.order]), len(values)).astype(np.int32)
        self.ranks = np.empty(len(values), dtype=np.int32)
        self.ranks[self.order] = np.repeat(np.arange(len(self.bounds) - 1, dtype=np.int32), np.diff(self.bounds))

    def doubled_midranks(self) -> Floats:
        return (self.bounds[:-1] + self.bounds[1:])[self.ranks].astype(np.float64)


def spearman(x: Ranked, y: Ranked) -> float:
    return pearson(x.doubled_midranks(), y.doubled_midranks())


def spearman_replicates(x: Ranked, y: Ranked, resamples: Resamples) -> Floats:
    units = resamples.unit_of(x.order)
    columns = [
        (Ordering(resamples.unit_of(c.order)), c.bounds[c.ranks[x.order]], c.bounds[c.ranks[x.order] + 1])
        for c in (x, y)
    ]

    def statistic(lanes: Lanes) -> Floats:
        sides = [(ordering.running(lanes), below, up_to) for ordering, below, up_to in columns]

        def products(block: slice) -> Floats:
            # Twice each row's midrank, less twice the mean rank: whole numbers, already centred.
            a, b = (
                (running.of_first(below[block]) + running.of_first(up_to[block]) - running.total).astype(np.float64)
                for running, below, up_to in sides
            )
            weights = lanes.take(units[block], axis=0).astype(np.float64)
            weighted = weights * a
            return np.stack((lane_dot(weighted, b), lane_dot(weighted, a), lane_dot(weights * b, b)))

        ab, aa, bb = sum_in_blocks(resamples.n, lanes, products)
        return ratio(ab, np.sqrt(aa * bb)).clip(-1, 1)

    return map_lanes(resamples, statistic, width=8 * resamples.n)


def kendall_tau(x: Ranked, y: Ranked) -> float:
    order, bounds = _jointly_sorted(x, y)
    discordant = count_inversions(y.ranks[order])
    sizes = (np.diff(each).astype(np.int64) for each in (x.bounds, y.bounds, bounds))
    return float(_tau(len(order), [each @ each for each in sizes], discordant))


def kendall_replicates(x: Ranked, y: Ranked, resamples: Resamples) -> Floats:
    order, bounds = _jointly_sorted(x, y)
    by_x, by_y = Ordering(resamples.unit_of(order)), Ordering(resamples.unit_of(y.order))
    bits = partial(levels, y.ranks[order], resamples.unit_of(order))
    kept = list(bits()) if resamples.n <= _KEPT_LEVEL_ROWS else None

    def statistic(lanes: Lanes) -> Floats:
        along_x, along_y = by_x.running(lanes), by_y.running(lanes)
        runs = ((along_x, x.bounds), (along_y, y.bounds), (along_x, bounds))
        ties = [_squared_ties(running, edges, lanes) for running, edges in runs]
        return _tau(along_x.total, ties, sum(level.weigh(lanes) for level in kept or bits()))

    return map_lanes(resamples, statistic, width=16 * resamples.n)


def _tau(n: Any, squared_ties: list[Any], discordant: Any) -> Floats:
    """Tau-b, from the sums of the squared sizes of the ties in x, in y and in both."""
    apart_in_x, apart_in_y, apart_in_either = ((n * n - squares) // 2 for squares in squared_ties)
    surplus = apart_in_x + apart_in_y - apart_in_either - 2 * discordant
    return ratio(surplus, np.sqrt(apart_in_x * 1.0 * apart_in_y)).clip(-1, 1)


def _jointly_sorted(x: Ranked, y: Ranked) -> tuple[Integers, Integers]:
    """The rows by x and then y, and the bounds of those that tie in both. A discordant pair is an inversion of y."""
    if len(x.bounds) > len(x.order):
        return x.order, x.bounds
    order = y.order[stable_order(x.ranks[y.order])]
    return order, np.append(run_starts(x.ranks[order].astype(np.int64) << 32 | y.ranks[order]), len(order))


def _squared_ties(running: Running, bounds: Integers, lanes: Lanes) -> Integers:
    def squares(block: slice) -> Integers:
        sizes = np.diff(running.of_first(bounds[block.start : block.stop + 1]), axis=0)
        return lane_dot(sizes, sizes)

    return sum_in_blocks(len(bounds) - 1, lanes, squares)
