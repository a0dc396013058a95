"""Counts the inversions of a sequence, one bit of its values at a time.

From the highest bit down, the values whose bit is 0 move ahead of the others (a wavelet matrix). Values that agree on
all higher bits then always form a run, in their original order, and each inversion is a one before a zero of the same
run at exactly one bit.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evalledger.verify.stats.numeric import Integers, run_starts, stable_order
from evalledger.verify.stats.prefixes import Lanes, Ordering, lane_dot, sum_in_blocks

_IN_CACHE = 1 << 15


def count_inversions(ranks: Integers) -> int:
    # The stable sorting permutation has as many inversions, and no ties, so the size of every run is known.
    return _of_permutation(stable_order(ranks))


def _of_permutation(values: Integers) -> int:
    bits = (len(values) - 1).bit_length()
    if len(values) > _IN_CACHE:
        half = 1 << (bits - 1)
        zeros, ones = _sides(values, bits - 1)
        count, low, high = int(zeros.sum(dtype=np.int64)) - math.comb(half, 2), values[zeros], values[ones] - half
        del zeros, ones
        return count + _of_permutation(low) + _of_permutation(high)
    count, values = 0, np.append(values, np.arange(len(values), 1 << bits)).astype(np.uint16)
    for bit in reversed(range(bits)):
        half, runs = 1 << bit, len(values) >> (bit + 1)
        zeros, ones = _sides(values, bit)
        # Each one before a zero of its run moves that zero a place from where it would stand if the run were sorted.
        count += int(zeros.sum(dtype=np.int64)) - 2 * half * half * math.comb(runs, 2) - runs * math.comb(half, 2)
        values = np.concatenate((values.take(zeros), values.take(ones)))
    return count


class Level(NamedTuple):
    """The inversions at one bit: each unit of `zeros` with those of `ones` from its `firsts` up to its `ends`."""

    zeros: Integers
    ones: Ordering
    firsts: Integers
    ends: Integers

    def weigh(self, lanes: Lanes) -> Integers:
        """How many of them each resample holds."""
        ones = self.ones.running(lanes)

        def pairs(block: slice) -> Integers:
            between = ones.of_first(self.ends[block]) - ones.of_first(self.firsts[block])
            return lane_dot(lanes.take(self.zeros[block], axis=0).astype(np.int64), between)

        return sum_in_blocks(len(self.zeros), lanes, pairs)


def levels(ranks: Integers, units: Integers) -> Iterator[Level]:
    for bit in reversed(range(int(ranks.max()).bit_length())):
        zeros, ones = _sides(ranks, bit)
        ones_before = np.zeros(len(ranks) + 1, dtype=np.int32)
        np.cumsum(ranks >> bit & 1, out=ones_before[1:])
        starts = run_starts(ranks >> (bit + 1))
        before_run = np.repeat(ones_before[starts], np.diff(starts, append=len(ranks)))
        yield Level(units[zeros], Ordering(units[ones]), before_run[zeros], ones_before[zeros])
        order = np.concatenate((zeros, ones))
        ranks, units = ranks[order], units[order]


def _sides(values: Integers, bit: int) -> tuple[Integers, Integers]:
    """The places at which the bit is 0, and at which it is 1."""
    is_one = values & (1 << bit) != 0
    return np.flatnonzero(~is_one), np.flatnonzero(is_one)
