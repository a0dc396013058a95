"""The paired test: a sign test in which each block's win or loss counts by its size.

On right and wrong answers it is McNemar's exact test.
"""

import base64
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.report import Interval, Measurement, Pairing
from evalledger.verify.stats.blocks import Floats
from evalledger.verify.stats.distributions import beta_cdf, t_critical
from evalledger.verify.stats.intervals import clopper_pearson

LEVEL = 0.05

_NOISE = 1e-11
_SURELY_APART = 9  # a squared z-score past which the test need not be worked out


class Difference(NamedTuple):
    """The first submission's metric less the second's. The interval excludes 0 just when `p_value` is below `LEVEL`."""

    estimate: float | None
    ci95: Interval | None
    p_value: float | None = None


class Field:
    """Submissions that were scored on the same rows. One without a `pairing` like the first is told apart from none."""

    def __init__(self, measurements: Sequence[Measurement]) -> None:
        self._measurements = measurements
        pairings = {place: each.pairing for place, each in enumerate(measurements) if isinstance(each.pairing, Pairing)}
        shapes = {place: (measurements[place].n, each.kind, len(each.parts)) for place, each in pairings.items()}
        shape = next(iter(shapes.values()), (0, "", 0))
        self._rows, self._kind, _ = shape
        self._parts = {place: _decoded(each) for place, each in pairings.items() if shapes[place] == shape}

    def separated(self, first: int, second: int) -> bool:
        if not (first in self._parts and second in self._parts):
            return False
        wins, losses = self._counts(first, second)
        return (wins - losses) ** 2 > _SURELY_APART * (wins + losses) or _sign_test(wins, losses) < LEVEL

    def difference(self, first: int, second: int) -> Difference:
        one, other = self._measurements[first].estimate, self._measurements[second].estimate
        if one is None or other is None or not math.isfinite(one - other):
            return Difference(None, None)
        estimate = one - other
        if not (first in self._parts and second in self._parts):
            return Difference(estimate, None)
        gaps, scale = self._gaps(first, second)
        p_value = _sign_test(*self._counts(first, second))
        if len(gaps) < 2 or not gaps.any():
            return Difference(estimate, None, p_value)
        scale /= one + other if self._kind == "squares" else 1
        low, high = (scale * end for end in _interval(gaps, self._tested(gaps), p_value < LEVEL))
        finite = math.isfinite(high - low)
        return Difference(estimate, (min(low, estimate), max(high, estimate)) if finite else None, p_value)

    def _counts(self, first: int, second: int) -> tuple[float, float]:
        if self._kind == "outcomes":
            one, other = self._parts[first], self._parts[second]
            wins, losses = (np.bitwise_count(bits).sum(dtype=np.int64) for bits in (one & ~other, other & ~one))
            return float(wins), float(losses)
        return _effective_counts(self._tested(self._gaps(first, second)[0]))

    def _gaps(self, first: int, second: int) -> tuple[Floats, float]:
        """What each block adds to the difference, in a unit that keeps them at most 2, and that unit."""
        one, other = self._parts[first], self._parts[second]
        if self._kind == "outcomes":
            one, other = (np.unpackbits(bits, count=self._rows).astype(np.float64) for bits in (one, other))
            return one - other, 1 / self._rows
        sizes = np.maximum(np.abs(one), np.abs(other))
        scale = float(sizes.max()) or 1.0
        gaps = one / scale - other / scale
        gaps[np.abs(gaps) <= _NOISE * (1 if self._kind == "jackknife" else sizes / scale)] = 0
        return gaps, scale

    def _tested(self, gaps: Floats) -> Floats:
        """A win that outweighs all losses proves no more by being vast, and must not drown the other wins.

        The jackknife's parts are approximate, and this would magnify their errors.
        """
        if self._kind == "jackknife" or not gaps.any():
            return gaps
        cap = max(min(gaps[gaps > 0].sum(), -gaps[gaps < 0].sum()), np.abs(gaps[gaps != 0]).min())
        return np.asarray(gaps.clip(-cap, cap))


def _decoded(pairing: Pairing) -> NDArray[Any]:
    if isinstance(pairing.parts, str):
        return np.frombuffer(base64.b64decode(pairing.parts), dtype=np.uint8)
    return np.array(pairing.parts, dtype=np.float64)


def _effective_counts(gaps: Floats) -> tuple[float, float]:
    """As many wins and losses of one size as would give the same sum and the same sum of squares."""
    if not gaps.any():
        return 0.0, 0.0
    gaps = gaps / np.abs(gaps).max()
    size = np.square(gaps).sum() / np.abs(gaps).sum()
    return float(gaps[gaps > 0].sum() / size), float(-gaps[gaps < 0].sum() / size)


def _sign_test(wins: float, losses: float) -> float:
    return min(1.0, 2 * beta_cdf(0.5, max(wins, losses), min(wins, losses) + 1)) if wins != losses else 1.0


def _interval(gaps: Floats, tested: Floats, significant: bool) -> Interval:
    """Student's interval for the sum, widened to the test's own. Where only Student's would hold 0, the test rules."""
    count, total, stake = len(gaps), float(gaps.sum()), float(np.abs(tested).sum())
    reach = t_critical(count - 1) * math.sqrt(count * float(gaps.var(ddof=1)))
    least, most = (stake * (2 * share - 1) for share in clopper_pearson(*_effective_counts(tested)))
    low, high = min(least, total - reach), max(most, total + reach)
    if significant and low <= 0 <= high:
        return (least, high) if total > 0 else (low, most)
    return low, high
