"""Pearson's correlation and R², free of cancellation, overflow and underflow."""

import math
from collections.abc import Callable

import numpy as np

from evalledger.verify.stats.numeric import Floats, Integers, ratio, weighted_mean
from evalledger.verify.stats.resamples import Resamples, Weights

_LEAST_VARIANCE = 1e-100  # of values scaled to about 1

type Formula = Callable[[Floats], Floats]


def pearson(truth: Floats, predicted: Floats) -> float:
    (x, _), (y, _) = _deviations(truth), _deviations(predicted)
    return float(ratio((x * y).sum(), np.sqrt((x * x).sum() * (y * y).sum())).clip(-1, 1))


def r2(truth: Floats, predicted: Floats) -> float:
    deviations, exponent = _deviations(truth)
    errors, error_exponent = _scaled(truth - predicted)
    return float(_explained((errors * errors).sum(), (deviations * deviations).sum(), error_exponent - exponent))


def unexplained(truth: Floats, predicted: Floats) -> Floats:
    """What each row takes from an R² of 1."""
    deviations, exponent = _deviations(truth)
    errors, error_exponent = _scaled(truth - predicted)
    return np.ldexp(errors * errors / (deviations * deviations).sum(), 2 * (error_exponent - exponent))


def pearson_replicates(truth: Floats, predicted: Floats, resamples: Resamples) -> Floats:
    (x, _), (y, _) = _about_median(truth), _about_median(predicted)
    if not y.any():
        return np.full(resamples.samples, np.nan)

    def from_means(means: Floats) -> Floats:
        mx, my, mxx, myy, mxy = means
        return ratio(mxy - mx * my, np.sqrt(_variance(mx, mxx) * _variance(my, myy))).clip(-1, 1)

    return _replicates(
        [x, y, x * x, y * y, x * y], from_means, lambda rows: pearson(truth[rows], predicted[rows]), resamples
    )


def r2_replicates(truth: Floats, predicted: Floats, resamples: Resamples) -> Floats:
    x, exponent = _about_median(truth)
    errors, error_exponent = _scaled(truth - predicted)
    # Errors far smaller than the largest may have been squared to nothing. That matters only if the largest is vast.
    least_error = _LEAST_VARIANCE if error_exponent > exponent + 200 else 0

    def from_means(means: Floats) -> Floats:
        mx, mxx, mse = means
        return _explained(np.where(mse >= least_error, mse, np.nan), _variance(mx, mxx), error_exponent - exponent)

    return _replicates(
        [x, x * x, errors * errors], from_means, lambda rows: r2(truth[rows], predicted[rows]), resamples
    )


def weighted_terms(truth: Floats, predicted: Floats, weights: Floats) -> tuple[list[Floats], dict[str, Formula]]:
    """Both metrics as functions of weighted sums. The terms are centred, so the sums of all rows do not cancel."""
    (x, exponent), (y, _) = _deviations(truth, weights), _deviations(predicted, weights)
    errors, error_exponent = _scaled(truth - predicted)

    def spread(total: Floats, first: Floats, second: Floats) -> Floats:
        squares = second - first * ratio(first, total)
        return np.where(squares > 1e-9 * second, squares, np.nan)

    def correlation(sums: Floats) -> Floats:
        n, sx, sy, sxx, syy, sxy, _ = sums
        return ratio(sxy - sx * ratio(sy, n), np.sqrt(spread(n, sx, sxx)) * np.sqrt(spread(n, sy, syy))).clip(-1, 1)

    def explained(sums: Floats) -> Floats:
        return _explained(sums[6], spread(sums[0], sums[1], sums[3]), error_exponent - exponent)

    return [np.ones(len(x)), x, y, x * x, y * y, x * y, errors * errors], {"pearson": correlation, "r2": explained}


def _replicates(
    columns: list[Floats],
    from_means: Callable[[Floats], Floats],
    of_rows: Callable[[Integers], float],
    resamples: Resamples,
) -> Floats:
    """From weighted means where those are accurate, and from the resample's own rows where `from_means` gives NaN."""
    sums = resamples.by_unit(columns)

    def statistic(weights: Weights) -> Floats:
        values = from_means(resamples.averages(weights, sums).T)
        known: dict[bytes, float] = {}  # a table of a few rows draws the same resample again and again
        for index in np.flatnonzero(np.isnan(values)):
            if (key := weights[index].tobytes()) not in known:
                rows = np.arange(resamples.n)
                known[key] = of_rows(np.repeat(rows, weights[index][resamples.unit_of(rows)]))
            values[index] = known[key]
        return values

    return resamples.map(statistic, width=resamples.units)


def _variance(mean: Floats, mean_square: Floats) -> Floats:
    """NaN where the subtraction would lose more than three bits, as in every constant resample."""
    variance = mean_square - mean * mean
    return np.where((variance > mean_square / 8) & (variance > _LEAST_VARIANCE), variance, np.nan)


def _explained(error: Floats | np.float64, variance: Floats | np.float64, exponent: int) -> Floats:
    with np.errstate(over="ignore"):
        value = 1 - np.ldexp(ratio(error, variance), 2 * exponent)
    return np.where(np.isfinite(value), value, np.nan)


def _deviations(values: Floats, weights: Floats | None = None) -> tuple[Floats, int]:
    # Subtracting one of the values first is exact for close ones, and makes a constant column exactly 0.
    shifted, exponent = _scaled(values - values[0])
    return shifted - weighted_mean(shifted, weights), exponent


def _about_median(values: Floats) -> tuple[Floats, int]:
    """The median lies within a standard deviation of the mean, and hardly moves when a resample omits an outlier."""
    return _scaled(values - np.partition(values, len(values) // 2)[len(values) // 2])


def _scaled(values: Floats) -> tuple[Floats, int]:
    """Values below 1 in magnitude, and the power of two that was taken out."""
    exponent = max(-1000, math.frexp(max(values.max(), -values.min()))[1])
    return values * math.ldexp(1, -exponent), exponent
