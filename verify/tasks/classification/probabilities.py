"""Checks and rescales rows of class probabilities, and computes the metrics that are taken row by row."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evalledger.schemas.errors import Malformed
from evalledger.verify.common.parallel import threaded
from evalledger.verify.stats.numeric import CLIP, Flags, Floats, Integers, ratio, row_blocks

USED_AS_GIVEN = 1e-8
ECE_BINS = 15

_SLACK = 1e-9  # so that a row is never refused here after a reader that adds in another order accepted it


@dataclass(frozen=True)
class Probabilities:
    """Some rows of a table of probabilities. The table may be huge, so it is never copied whole."""

    given: Floats
    divisors: Floats
    """For each chosen row, its sum if it is rescaled, and otherwise 1."""
    chosen: Integers | None = None

    @classmethod
    def checked(cls, given: Floats, tolerance: float, missing: Flags | None) -> Probabilities:
        sums = np.empty(len(given))

        def add_up(rows: slice) -> None:
            block = given[rows]
            if not (block.min() >= 0 and block.max() <= 2):
                raise Malformed("probabilities.npy holds a value that is not a probability")
            sums[rows] = _sums_from_the_left(block)

        threaded(add_up, row_blocks(*given.shape), size=given.size)
        if missing is not None:
            sums[missing] = 1
        distances = np.abs(sums - 1)
        if distances.max(initial=0) > max(tolerance, USED_AS_GIVEN) + _SLACK:
            raise Malformed(f"probabilities.npy holds a row whose sum is further than {tolerance} from 1")
        sums[distances <= USED_AS_GIVEN] = 1
        return cls(given, sums)

    def __len__(self) -> int:
        return len(self.divisors)

    @property
    def classes(self) -> int:
        return int(self.given.shape[1])

    def subset(self, rows: Integers) -> Probabilities:
        return Probabilities(self.given, self.divisors[rows], rows if self.chosen is None else self.chosen[rows])

    def block(self, rows: slice | Integers) -> Floats:
        return self.as_given(rows) / self.divisors[rows, None]

    def columns(self, classes: slice) -> Floats:
        """One row a class."""
        table = self.given[:, classes]
        columns = np.empty((table.shape[1], len(self)))
        for rows in row_blocks(len(self), 8 * table.shape[1]):
            part = table[rows if self.chosen is None else self.chosen[rows]]
            np.divide(part.T, self.divisors[rows], out=columns[:, rows])
        return columns

    def of_class(self, classes: Integers) -> Floats:
        """Each row's probability of the class given for that row."""
        rows = np.arange(len(self)) if self.chosen is None else self.chosen.astype(np.intp)
        return np.asarray(self.given.take(rows * self.classes + classes) / self.divisors)

    def most_likely(self) -> Integers:
        """Taken before rescaling, which could round two different values to one."""
        blocks = row_blocks(len(self), self.classes)
        size = len(self) * self.classes
        return np.concatenate(
            threaded(lambda rows: self.as_given(rows).argmax(axis=1).astype(np.int32), blocks, size=size)
        )

    def as_given(self, rows: slice | Integers) -> Floats:
        return self.given[rows] if self.chosen is None else self.given.take(self.chosen[rows], axis=0)


def log_losses(probabilities: Probabilities, truth: Integers) -> Floats:
    def of_block(true: Floats, others: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            odds = np.einsum("ik->i", others) / true
        return np.asarray(np.log1p(odds).clip(-math.log1p(-CLIP), -math.log(CLIP)))

    return _by_row(of_block, probabilities, truth)


def brier_losses(probabilities: Probabilities, truth: Integers) -> Floats:
    def of_block(true: Floats, others: Floats) -> Floats:
        rest = np.einsum("ik->i", others)
        return ratio(np.einsum("ik,ik->i", others, others) + rest * rest, np.square(true + rest))

    losses = _by_row(of_block, probabilities, truth)
    return losses / 2 if probabilities.classes == 2 else losses


def places(probabilities: Probabilities, truth: Integers) -> Integers:
    """How many classes come before each row's true one. Of equal probabilities the later class comes first."""

    def of_block(rows: slice) -> Integers:
        block, true = probabilities.as_given(rows), truth[rows, None]
        own = np.take_along_axis(block, true, axis=1)
        ahead = (block > own) | ((block == own) & (np.arange(block.shape[1]) > true))
        return np.asarray(np.einsum("ik->i", ahead, dtype=np.int32))

    n, width = len(truth), probabilities.classes
    return np.concatenate(threaded(of_block, row_blocks(n, width), size=n * width))


def confidences(probabilities: Probabilities, predicted: Integers) -> Floats:
    return _by_row(lambda own, others: ratio(own, own + np.einsum("ik->i", others)), probabilities, predicted)


def _by_row(function: Callable[[Floats, Floats], Floats], probabilities: Probabilities, classes: Integers) -> Floats:
    """`function` of each row's value for its class, and of the row with 0 there.

    Working from the ratio of the two, nothing is gained by scaling a row, and nothing cancels near certainty.
    """

    def of_block(rows: slice) -> Floats:
        others = probabilities.block(rows)
        places = np.arange(0, others.size, others.shape[1]) + classes[rows]
        own = others.take(places)
        others.put(places, 0)
        return function(own, others)

    n, width = len(classes), probabilities.classes
    return np.concatenate(threaded(of_block, row_blocks(n, width), size=n * width))


def calibration_bins(probabilities: Probabilities, predicted: Integers) -> Integers:
    return np.minimum(np.ceil(probabilities.of_class(predicted) * ECE_BINS), ECE_BINS).astype(np.uint8)


def calibration_error(bins: Integers, gaps: Floats, total: float) -> float:
    # `bincount` adds from the left. Multiples of 2^-24 add exactly, and what remains is too small to drift.
    coarse = np.rint(gaps * 2.0**24) / 2.0**24
    sums = np.bincount(bins, coarse) + np.bincount(bins, gaps - coarse)
    return float(np.abs(sums).sum() / total)


def _sums_from_the_left(block: Floats) -> Floats:
    """The last bit of a sum decides which rescaled values tie, so the order of addition is not left to NumPy."""
    if block.shape[1] > 24:
        return np.cumsum(block, axis=1)[:, -1]
    sums: Floats = block[:, 0] + block[:, 1]
    for column in block.T[2:]:
        sums += column
    return sums
