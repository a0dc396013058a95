"""ROC AUC and average precision of one column of scores, weighted or not, and their jackknife."""

import numpy as np

from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import Flags, Floats, Integers, picked, ratio, run_starts, weigh
from evalledger.verify.stats.sums import without_each

METRICS = ("roc_auc", "average_precision")


def areas(scores: Floats, rows: Integers) -> tuple[float, float]:
    """Both metrics, without weights. `rows` are the positives, at least one. It overwrites `scores`."""
    n, positives = len(scores), np.sort(scores[rows])
    # Scores below every positive's count only by their number. With many classes that spares much of the sort.
    lower = scores < positives[0]
    skipped = int(np.count_nonzero(lower))
    if skipped > n // 2:
        scores = scores[~lower]
    scores.sort()
    starts = run_starts(positives)
    thresholds, tied = positives[starts], np.diff(starts, append=len(rows))
    below, up_to = (np.searchsorted(scores, thresholds, side) + (n - len(scores)) for side in ("left", "right"))
    doubled_wins = int(tied.astype(np.int64) @ (below + up_to)) - len(rows) ** 2
    pairs = len(rows) * (n - len(rows))
    precisions = (len(rows) - starts) / (n - below)
    return doubled_wins / (2 * pairs) if pairs else np.nan, float((tied * precisions).sum() / len(rows))


class Ranking:
    """Rows from the highest score down, in steps. A step is the positives of one score, or a run of negatives.

    Negatives that tie with positives share their step. Neither metric can tell the rows of a step apart.
    """

    def __init__(self, scores: Floats, positive: Flags, weights: Floats | None) -> None:
        self._order, descending = _from_the_top(scores)
        self._positive = positive.take(self._order)
        self._weights = None if weights is None else weights.take(self._order)
        # A step begins with each new score that a positive has, and with the score after it.
        ties = np.append(run_starts(descending), len(scores))
        found = np.zeros(len(scores) + 1, dtype=np.int32)
        np.cumsum(self._positive, out=found[1:])
        is_threshold = np.diff(found.take(ties)) > 0
        begins = np.ones(len(ties), dtype=bool)
        np.logical_or(is_threshold[1:], is_threshold[:-1], out=begins[1:-1])
        bounds = ties[begins]
        self._steps = len(bounds) - 1
        self._cell = np.repeat(np.arange(0, 2 * self._steps, 2, dtype=np.intp), np.diff(bounds))
        self._cell += self._positive
        self._negatives, self._positives = _by_side(self._cell, self._weights, self._steps)

    def areas(self) -> tuple[float, float]:
        wins = (self._negatives * _ahead(self._positives)).sum()
        auc = ratio(wins, self._positives.sum() * self._negatives.sum()).clip(0, 1)
        return float(auc), _average_precision(self._positives, self._negatives)

    def left_out(self, metric: str, blocks: Blocks) -> Floats:
        """The metric without each block in turn."""
        block = blocks.of_row.astype(np.uint8).take(self._order)
        by_block = np.argsort(block, kind="stable")
        dealt = _Dealt(self._cell.take(by_block), picked(self._weights, by_block), blocks.sizes.astype(np.intp))
        positives, negatives = without_each(dealt.totals)
        if metric == "average_precision":
            return np.where(positives > 0, self._precisions_without(dealt), np.nan)
        # All the wins, less those in which a block has a row. Pairs within it are taken twice, so added back.
        ahead, behind = _ahead(self._positives), _ahead(self._negatives[::-1])[::-1]
        shares = weigh(np.stack((ahead, behind), axis=1).take(self._cell), self._weights)
        wins = (self._negatives * ahead).sum() - np.bincount(block, shares, blocks.count) + dealt.wins_within()
        return ratio(wins, positives * negatives).clip(0, 1)

    def _precisions_without(self, dealt: _Dealt) -> list[float]:
        # Negatives count only at the next positives below them, which halves the steps.
        has_positives = self._positives > 0
        threshold = np.cumsum(has_positives) - has_positives
        cells, count = 2 * threshold[dealt.cells >> 1] + (dealt.cells & 1), int(threshold[-1]) + 1
        whole, values = _by_side(cells, dealt.weights, count), []
        for rows in map(slice, dealt.ends - dealt.sizes, dealt.ends, strict=True):
            rest = whole - _by_side(cells[rows], None if dealt.weights is None else dealt.weights[rows], count)
            values.append(_average_precision(rest[1], rest[0]))
        return values


class _Dealt:
    """The rows of a ranking by block, and within a block from the highest score down."""

    def __init__(self, cells: Integers, weights: Floats | None, sizes: Integers) -> None:
        self.cells, self.weights, self.sizes, self.ends = cells, weights, sizes, np.cumsum(sizes)
        self._hits = np.flatnonzero(cells.astype(np.uint8) & 1)
        self._owners = np.searchsorted(self.ends, self._hits, "right")
        self._own = np.ones(len(self._hits)) if weights is None else weights[self._hits]
        self._rivals = np.ones(len(cells)) if weights is None else weights.copy()
        self._rivals[self._hits] = 0
        positives = np.bincount(self._owners, self._own, len(sizes))
        self.totals = np.stack((positives, np.add.reduceat(self._rivals, self.ends - sizes)))

    def wins_within(self) -> Floats:
        """For each block, the weight of its pairs of a positive and a lower negative, a tie counting half."""
        keys = np.repeat(np.arange(len(self.sizes), dtype=np.int64) << 32, self.sizes)
        keys |= self.cells >> 1
        running, own_keys = np.zeros(len(keys) + 1), keys[self._hits]
        np.cumsum(self._rivals, out=running[1:])
        passed = sum(running[np.searchsorted(keys, own_keys, side)] for side in ("left", "right")) / 2
        beaten = running[self.ends][self._owners] - passed
        return np.asarray(np.bincount(self._owners, self._own * beaten, len(self.sizes)), dtype=np.float64)


def _from_the_top(scores: Floats) -> tuple[Integers, Floats]:
    """The rows by descending score, and their scores. A sort of keys is several times as fast as `argsort`.

    A key is a score's leading bits with the row below them. The few scores that it cannot order are then put right.
    """
    bits, row_bits = scores.view(np.int64), (1 << (len(scores) - 1).bit_length()) - 1
    keys = ~bits if scores.min() >= 0 else np.where(bits < 0, bits & np.iinfo(np.int64).max, ~bits)
    keys &= ~row_bits
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= row_bits
    descending = scores.take(keys)
    if (descending[1:] <= descending[:-1]).all():
        return keys, descending
    mended = np.argsort(-descending, kind="stable")
    return keys.take(mended), descending.take(mended)


def _by_side(cells: Integers, weights: Floats | None, count: int) -> Floats:
    """The weight of the negatives, and of the positives, in each of `count` places. A cell is 2 * place + side."""
    return np.asarray(np.bincount(cells, weights, 2 * count).reshape(-1, 2).T, dtype=np.float64)


def _ahead(weights: Floats) -> Floats:
    """The weight before each step, and half of its own."""
    return np.cumsum(weights) - weights / 2


def _average_precision(positives: Floats, negatives: Floats) -> float:
    found = np.cumsum(positives)
    flagged = np.maximum(found + np.cumsum(negatives), np.finfo(np.float64).tiny)
    return float(ratio((positives * (found / flagged)).sum(), positives.sum()).clip(0, 1))
