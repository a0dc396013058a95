"""Paired bootstrap comparisons of submissions that were scored on the same resamples, for any task."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalledger.schemas.report import Measurement
from evalledger.verify.common.parallel import threaded
from evalledger.verify.stats.draws import linear_quantile, percentile_interval
from evalledger.verify.stats.numeric import Flags, Floats, plain, ratio, row_blocks
from evalledger.verify.stats.paired import Difference

_NOISE = 1e-11


def compare(a: Measurement, b: Measurement) -> Difference:
    """The interval is for this pair alone, and None unless both have replicates. See `simultaneous` for errors."""
    estimates, replicates = _stacked([a, b])
    return Difference(plain(estimates[0] - estimates[1]), percentile_interval(replicates[0] - replicates[1])[0])


def simultaneous(measurements: Sequence[Measurement]) -> Flags:
    """A symmetric matrix: whether the interval of each pair's difference excludes 0, at 95% for all pairs together.

    A measurement without replicates is separated from none. Raises `ValueError` if the resamples are not the same.
    """
    estimates, replicates = _stacked(measurements)
    count, samples = replicates.shape
    separated = np.zeros((count, count), dtype=bool)
    if count < 2 or not samples:
        return separated
    deviations = replicates - estimates[:, None]
    complete = not np.isnan(deviations).any()
    spreads = np.empty((count, count))

    def noise(first: int, others: slice) -> Floats:
        return np.asarray(np.maximum(np.abs(estimates[others]), max(1, abs(estimates[first]))) * _NOISE)

    def pairs(firsts: range) -> Iterator[tuple[int, slice]]:
        for first in firsts:
            for block in row_blocks(count - first - 1, samples):
                yield first, slice(first + 1 + block.start, first + 1 + block.stop)

    def greatest_deviations(firsts: range) -> Floats:
        """In each resample, the furthest that any of these pairs strays, in units of that pair's spread."""
        greatest = np.zeros(samples)
        for first, others in pairs(firsts):
            strays = np.abs(deviations[first] - deviations[others])
            defined = np.asarray(samples)
            if not complete:
                undefined = np.isnan(strays)
                strays[undefined], defined = 0, samples - undefined.sum(axis=1)
            with np.errstate(over="ignore"):
                spreads[first, others] = spread = np.sqrt(ratio(np.einsum("pb,pb->p", strays, strays), defined))
            # A difference that never varies would turn rounding errors into large deviations.
            strays *= (1 / np.where(spread > noise(first, others), spread, np.inf))[:, None]
            np.maximum(greatest, strays.max(axis=0), out=greatest)
        return greatest

    shares = (range(start, count, 8) for start in range(8))
    greatest = np.max(threaded(greatest_deviations, shares, size=count * count * samples), axis=0)
    critical = linear_quantile(np.sort(greatest), 0.95)
    for first in range(count):
        others = slice(first + 1, count)
        with np.errstate(invalid="ignore"):
            reach = critical * spreads[first, others] + noise(first, others)
        separated[first, others] = np.abs(estimates[first] - estimates[others]) > reach
    return separated | separated.T


def connected_groups(separated: Sequence[Sequence[bool]]) -> list[int]:
    """A label for each row, shared by those that are joined by a path of pairs not separated."""
    labels = [0] * len(separated)
    for start in range(len(separated)):
        pending = [] if labels[start] else [start]
        while pending:
            row = pending.pop()
            labels[row] = start + 1
            joined = [other for other, apart in enumerate(separated[row]) if not apart and not labels[other]]
            for other in joined:
                labels[other] = start + 1
            pending += joined
    return labels


def _stacked(measurements: Sequence[Measurement]) -> tuple[Floats, Floats]:
    """Estimates, and one row of replicates each. NaN stands for whatever is undefined or absent."""
    draws = {
        (each.metric, each.n, each.split, each.bootstrap.seed, len(each.replicates))
        for each in measurements
        if each.replicates is not None
    }
    if len(draws) > 1:
        raise ValueError("these measurements were not made on the same resamples")
    replicates = np.full((len(measurements), draws.pop()[-1] if draws else 0), np.nan)
    for row, each in zip(replicates, measurements, strict=True):
        if each.replicates is not None:
            row[:] = np.array(each.replicates, dtype=np.float64)
    return np.array([each.estimate for each in measurements], dtype=np.float64), replicates
