"""The Poisson bootstrap over a confusion matrix's cells, whose cost does not grow with the number of rows."""

import math
from collections.abc import Callable

import numpy as np

from evalledger.verify.common.parallel import threaded
from evalledger.verify.stats.draws import block_sizes, generator
from evalledger.verify.stats.numeric import Floats, Integers

_WORD_BITS = 32
_GUIDE_BITS = 9


def thresholds(mean: int) -> tuple[int, Integers]:
    """The least count that can be drawn, and the 32-bit words from which each next count is drawn.

    Only multiplication, division and addition in a fixed order go into it, which every CPU rounds alike.
    """
    reach = 8 * math.isqrt(mean) + 16
    least = max(0, mean - reach)
    below = np.cumprod(np.arange(mean, least, -1) / mean)[::-1]
    above = np.cumprod(mean / np.arange(mean + 1, mean + reach + 1))
    cumulative = np.cumsum(np.concatenate((below, [1.0], above)))
    return least, np.floor(cumulative / cumulative[-1] * 2.0**_WORD_BITS).astype(np.int64)


class PoissonCells:
    """The inverse distribution function of every cell at once. Cells with the same count share a table."""

    def __init__(self, counts: Integers) -> None:
        means, table_of_cell = np.unique(counts, return_inverse=True)
        leasts, tables = zip(*(thresholds(mean) for mean in means.tolist()), strict=True)
        # Table t is moved up by t * 2^32, so that one search serves them all.
        self._thresholds = np.concatenate([table + (t << _WORD_BITS) for t, table in enumerate(tables)])
        self._counts = np.concatenate([np.arange(len(t)) + least for least, t in zip(leasts, tables, strict=True)])
        self._offsets = table_of_cell.astype(np.int64) << _WORD_BITS
        # The leading bits of a word mostly decide the count. The guide holds it, or -1 where they do not.
        span = 1 << (_WORD_BITS - _GUIDE_BITS)
        firsts = np.arange(len(means) << _GUIDE_BITS, dtype=np.int64) * span
        lowest, highest = self._search(firsts), self._search(firsts + (span - 1))
        self._guide = np.where(lowest == highest, lowest, -1).astype(np.float64)

    def draw(self, words: Integers) -> Floats:
        keys = words + self._offsets
        counts = self._guide.take(keys >> (_WORD_BITS - _GUIDE_BITS))
        undecided = np.flatnonzero(counts < 0)
        counts.put(undecided, self._search(keys.take(undecided)))
        return counts

    def _search(self, keys: Integers) -> Integers:
        counts: Integers = self._counts[np.searchsorted(self._thresholds, keys, side="right")]
        return counts


def poisson_replicates(seed: str, samples: int, counts: Integers, statistic: Callable[[Floats], Floats]) -> Floats:
    cells, source = PoissonCells(counts), generator(seed)
    words = (
        source.integers(0, 1 << _WORD_BITS, (rows, len(counts)), dtype=np.uint32)
        for rows in block_sizes(samples, len(counts))
    )
    return np.concatenate(threaded(lambda block: statistic(cells.draw(block)), words, size=samples * len(counts)))
