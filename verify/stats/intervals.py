"""95% intervals: Clopper-Pearson for a proportion, and the jackknife for any other metric."""

import math

import numpy as np

from evalledger.schemas.report import Interval
from evalledger.verify.stats.blocks import Floats
from evalledger.verify.stats.distributions import beta_quantile, t_critical

UNBOUNDED: Interval = (-math.inf, math.inf)

_TAIL = 0.025
_NORMAL = 1.959963984540054
_NOISE = 1e-9  # a standard error below this share of the metric's scale may be nothing but rounding
_MOST_TRIALS = 1e9


def clopper_pearson(hits: float, misses: float) -> Interval:
    """The counts need not be whole."""
    return beta_quantile(_TAIL, hits, misses + 1), 1 - beta_quantile(_TAIL, misses, hits + 1)


def clustered_proportion(hits: Floats, sizes: Floats) -> Interval:
    """From each group's counts. With one row a group this is `clopper_pearson`.

    That interval supposes, for its lower end, one more row that is a miss. This supposes one more group of misses.
    """
    rows, groups = float(sizes.sum()), len(sizes)
    extra = float((sizes * sizes).sum()) / rows

    def lower(counts: Floats) -> float:
        mean = float(counts.sum()) / (rows + extra)
        if not mean:
            return 0.0
        squares = float(np.square(counts - mean * sizes).sum()) + (mean * extra) ** 2
        variance = squares / (rows + extra) ** 2 * (groups + 1) / (groups + 2)
        trials = min(mean * (1 - mean) / variance - 1, rows + 1)
        return beta_quantile(_TAIL, mean * trials, (1 - mean) * trials)

    return lower(hits), 1 - lower(sizes - hits)


def jackknife_interval(
    estimate: float, left_out: Floats, span: Interval, *, units: float, most_trials: float = math.inf
) -> Interval | None:
    """`left_out` is the metric without each block, and `span` the values that it can take.

    A metric with two bounds is treated as a proportion of at most `most_trials` trials, or of `units` if no block
    moves it. Any other has no interval then. One with a single bound is treated on the logarithmic scale.
    """
    low, high = span
    error, critical = standard_error(left_out)
    steady = error <= _NOISE * max(abs(value) for value in (estimate, *span) if math.isfinite(value))
    if math.isfinite(high - low):
        share, error = min(max((estimate - low) / (high - low), 0), 1), error / (high - low)
        trials = units if steady else max(share * (1 - share), error) * (_NORMAL / (critical * error)) ** 2
        trials = min(trials, most_trials, _MOST_TRIALS)
        ends = [low + (high - low) * end for end in clopper_pearson(share * trials, (1 - share) * trials)]
    elif steady:
        return None
    elif span == UNBOUNDED:
        ends = [estimate - critical * error, estimate + critical * error]
    else:
        bound, away = (low, 1) if math.isfinite(low) else (high, -1)
        distance = abs(estimate - bound)
        scale = max(distance, error)
        stretch = critical * error / scale
        ends = [bound + away * distance * math.exp(-stretch), estimate + away * scale * math.expm1(stretch)]
    return (min(*ends, estimate), max(*ends, estimate)) if all(map(math.isfinite, ends)) else None


def standard_error(left_out: Floats) -> tuple[float, float]:
    """The jackknife's, and the multiple of it that holds 95%. That grows when a few blocks make most of the error."""
    count, scale = len(left_out), float(np.abs(left_out).max()) or 1.0
    scaled = left_out / scale
    squares = np.square(scaled - scaled.mean())
    total = float(squares.sum())
    if not total:
        return 0.0, _NORMAL
    kurtosis = count * float(np.square(squares / total).sum())
    degrees = 2 * (count - 1) / (kurtosis + 1)
    return scale * math.sqrt(total * (count - 1) / count), t_critical(degrees)
