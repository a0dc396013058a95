"""ROC AUC and average precision of one column of scores, weighted or not, and their jackknife."""

import numpy as np

from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import Flags, Floats, Integers, ratio, run_starts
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
        self._order = np.argsort(scores)[::-1]
        descending, self._positive = scores.take(self._order), positive.take(self._order)
        self._weights = np.ones(len(scores)) if weights is None else weights.take(self._order)
        ascending, thresholds = descending[::-1], np.unique(descending[self._positive])
        edges = [len(scores) - np.searchsorted(ascending, thresholds, side) for side in ("left", "right")]
        begins = np.zeros(len(scores) + 1, dtype=bool)
        begins[np.concatenate(edges)] = True
        begins[0] = False
        self._step = np.cumsum(begins[:-1], dtype=np.intp)
        self._steps = int(self._step[-1]) + 1
        self._cell = 2 * self._step + self._positive
        self._negatives, self._positives = _by_side(self._cell, self._weights, self._steps)

    def areas(self) -> tuple[float, float]:
        wins = (self._negatives * _ahead(self._positives)).sum()
        auc = ratio(wins, self._positives.sum() * self._negatives.sum()).clip(0, 1)
        return float(auc), _average_precision(self._positives, self._negatives)

    def left_out(self, metric: str, blocks: Blocks) -> Floats:
        """The metric without each block in turn."""
        block = blocks.of_row.astype(np.uint8).take(self._order)
        by_block = np.argsort(block, kind="stable")
        negatives, positives = _by_side(2 * block.astype(np.intp) + self._positive, self._weights, blocks.count)
        remaining = without_each(np.stack((positives, negatives)))
        if metric == "roc_auc":
            wins = self._wins_without(block, by_block, positives)
            return ratio(wins, remaining[0] * remaining[1]).clip(0, 1)
        # Negatives count only at the next positives below them, which halves the steps.
        has_positives = self._positives > 0
        threshold = np.cumsum(has_positives) - has_positives
        cells, count = 2 * threshold[self._step] + self._positive, int(threshold[-1]) + 1
        whole, values = _by_side(cells, self._weights, count), []
        for rows in np.split(by_block, np.cumsum(blocks.sizes[:-1]).astype(np.intp)):
            rest = whole - _by_side(cells[rows], self._weights[rows], count)
            values.append(_average_precision(rest[1], rest[0]))
        return np.where(remaining[0] > 0, values, np.nan)

    def _wins_without(self, block: Integers, by_block: Integers, positives: Floats) -> Floats:
        """All the wins, less those in which a block has a row. Pairs within it are taken twice, so added back."""
        ahead, behind = _ahead(self._positives), _ahead(self._negatives[::-1])[::-1]
        shares = np.stack((ahead, behind), axis=1).take(self._cell) * self._weights
        involved = np.bincount(block, shares, len(positives))

        cells, block = self._cell.take(by_block), block.take(by_block)
        begins = np.zeros(len(cells), dtype=bool)
        begins[1:] = (cells[1:] >> 1 != cells[:-1] >> 1) | (block[1:] != block[:-1])
        runs = np.cumsum(begins, dtype=np.intp)
        begins[0] = True
        low, high = _by_side(2 * runs + (cells & 1), self._weights.take(by_block), int(runs[-1]) + 1)
        owner = block[begins]
        earlier = np.cumsum(positives) - positives
        within = np.bincount(owner, low * (_ahead(high) - earlier.take(owner)), len(positives))
        return np.asarray((self._negatives * ahead).sum() - involved + within)


def _by_side(cells: Integers, weights: Floats, count: int) -> Floats:
    """The weight of the negatives, and of the positives, in each of `count` places. A cell is 2 * place + side."""
    return np.asarray(np.bincount(cells, weights, 2 * count).reshape(-1, 2).T, dtype=np.float64)


def _ahead(weights: Floats) -> Floats:
    """The weight before each step, and half of its own."""
    return np.cumsum(weights) - weights / 2


def _average_precision(positives: Floats, negatives: Floats) -> float:
    found = np.cumsum(positives)
    flagged = np.maximum(found + np.cumsum(negatives), np.finfo(np.float64).tiny)
    return float(ratio((positives * (found / flagged)).sum(), positives.sum()).clip(0, 1))
