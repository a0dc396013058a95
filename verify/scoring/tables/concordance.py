"""Spearman's and Kendall's correlations, in O(n log n), of a table and of its resamples."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evalledger.verify.scoring.tables.moments import pearson
from evalledger.verify.scoring.tables.numeric import Floats, Integers, ratio, run_starts, stable_order
from evalledger.verify.scoring.tables.prefixes import Lanes, Ordering, Running, lane_dot, map_lanes, sum_in_blocks
from evalledger.verify.scoring.tables.resampling import Resamples

_KEPT_LEVEL_ROWS = 1 << 21


class Ranked:
    """A column, sorted. The rows `order[bounds[r]:bounds[r + 1]]` tie, and have the dense rank r."""

    def __init__(self, values: Floats | Integers) -> None:
        self.order = np.argsort(values).astype(np.int32)
        self.bounds = np.append(run_starts(values[self.order]), len(values)).astype(np.int32)
        self.ranks = np.empty(len(values), dtype=np.int32)
        self.ranks[self.order] = np.repeat(np.arange(len(self.bounds) - 1, dtype=np.int32), np.diff(self.bounds))

    @cached_property
    def doubled_midranks(self) -> Floats:
        return (self.bounds[:-1] + self.bounds[1:]).astype(np.float64)[self.ranks]


def spearman(x: Ranked, y: Ranked) -> float:
    return pearson(x.doubled_midranks, y.doubled_midranks)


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
    discordant = 0
    for level in _levels(y.ranks[order]):
        zeros = np.diff(level.zeros_before)
        discordant += int(level.zeros.sum(dtype=np.int64)) - len(level.zeros) * (len(level.zeros) - 1) // 2
        discordant -= int(zeros @ level.ones_before[:-1])
    sizes = [np.diff(each).astype(np.int64) for each in (x.bounds, y.bounds, bounds)]
    return float(_tau(len(order), [each @ each for each in sizes], discordant))


def kendall_replicates(x: Ranked, y: Ranked, resamples: Resamples) -> Floats:
    order, bounds = _jointly_sorted(x, y)
    by_x, by_y = Ordering(resamples.unit_of(order)), Ordering(resamples.unit_of(y.order))

    def weighed_levels() -> Iterator[_WeighedLevel]:
        units = resamples.unit_of(order)
        for level in _levels(y.ranks[order]):
            zeros, ones = units[level.zeros], units[level.ones]
            firsts = np.repeat(level.ones_before[:-1], np.diff(level.zeros_before)).astype(np.int32)
            yield _WeighedLevel(zeros, Ordering(ones), firsts, (level.zeros - np.arange(len(zeros))).astype(np.int32))
            units = np.concatenate((zeros, ones))

    kept = list(weighed_levels()) if resamples.n <= _KEPT_LEVEL_ROWS else None

    def statistic(lanes: Lanes) -> Floats:
        along_x, along_y = by_x.running(lanes), by_y.running(lanes)
        runs = ((along_x, x.bounds), (along_y, y.bounds), (along_x, bounds))
        ties = [_squared_ties(running, edges, lanes) for running, edges in runs]
        return _tau(along_x.total, ties, sum(level.discordant(lanes) for level in kept or weighed_levels()))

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


class _Level(NamedTuple):
    """One bit of a sequence in which the values that agree on all higher bits form runs, each in its original order.

    An inversion is a one before a zero of the same run, at exactly one level.
    """

    zeros: Integers
    ones: Integers
    zeros_before: Integers
    """For the start of each run, and for the end of the sequence."""
    ones_before: Integers


def _levels(ranks: Integers) -> Iterator[_Level]:
    """The wavelet matrix of dense ranks: from the highest bit down, move the zeros ahead of the ones."""
    bits = int(ranks.max()).bit_length()
    sizes = [np.bincount(ranks, minlength=1 << bits)]  # of the runs, by the bits they agree on
    while len(sizes) < bits:
        sizes.append(sizes[-1][::2] + sizes[-1][1::2])
    runs = np.zeros(1, dtype=np.intp)
    for bit in reversed(range(bits)):
        is_one = ranks & (1 << bit) != 0
        zeros, ones = np.flatnonzero(~is_one), np.flatnonzero(is_one)
        halves = (2 * runs, 2 * runs + 1)
        yield _Level(zeros, ones, *(np.append(0, np.cumsum(sizes[bit][half])) for half in halves))
        ranks, runs = np.concatenate((ranks[zeros], ranks[ones])), np.concatenate(halves)


class _WeighedLevel(NamedTuple):
    """Each zero is inverted with the ones from `firsts` up to `ends`."""

    zeros: Integers
    ones: Ordering
    firsts: Integers
    ends: Integers

    def discordant(self, lanes: Lanes) -> Integers:
        ones = self.ones.running(lanes)

        def pairs(block: slice) -> Integers:
            between = ones.of_first(self.ends[block]) - ones.of_first(self.firsts[block])
            return lane_dot(lanes.take(self.zeros[block], axis=0).astype(np.int64), between)

        return sum_in_blocks(len(self.zeros), lanes, pairs)


def _squared_ties(running: Running, bounds: Integers, lanes: Lanes) -> Integers:
    def squares(block: slice) -> Integers:
        sizes = np.diff(running.of_first(bounds[block.start : block.stop + 1]), axis=0)
        return lane_dot(sizes, sizes)

    return sum_in_blocks(len(bounds) - 1, lanes, squares)
