"""Computes a metric's interval, and the input of its paired test, from numbers for each row.

`of_sums` serves any function of sums. `of_mean` and `of_proportion` are its two commonest cases, whose paired tests
can be sharper. `of_left_out` serves a metric that is not made of sums, such as one of ranks, and
`of_jackknife` one that is weighted or a mean of parts.
"""

import base64
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.report import Interval, Pairing
from evalledger.verify.stats.blocks import Blocks, Floats
from evalledger.verify.stats.intervals import UNBOUNDED, clopper_pearson, clustered_proportion, jackknife_interval
from evalledger.verify.stats.numeric import ratio, weigh

LEAST_ROWS = 50
LEAST_GROUPS = 10
MAX_OUTCOMES = 1 << 15  # as many bits take about the room of the blocks' sums


class Uncertainty(NamedTuple):
    method: str
    ci95: Interval | None
    pairing: Pairing | None
    blocks: int = 0
    """How many the interval was drawn from, and without how many of them the metric is undefined."""
    undefined: int = 0


class Jackknife(NamedTuple):
    left_out: Floats
    """The metric without each block."""
    terms: Floats | None = None
    """What each block adds to the metric, if that is a sum over blocks."""
    bias: float = 0.0
    """The most by which the estimate is too high, as far as that is known."""


def of_sums(
    blocks: Blocks, columns: Sequence[Floats], metric: Callable[[Floats], Floats], span: Interval = UNBOUNDED
) -> Uncertainty:
    """`metric` takes one row of sums for each column, and gives a value, or NaN, for each position in those rows."""
    sums = np.stack([blocks.sums(column) for column in columns])
    estimate = float(metric(sums.sum(axis=1, keepdims=True))[0])
    return of_left_out(blocks, estimate, lambda: metric(without_each(sums)), span)


def without_each(sums: Floats) -> Floats:
    """From rows of the blocks' sums, the sum of all other blocks."""
    # Adding the blocks before and after loses nothing, where taking a large block from the total would.
    others = np.zeros_like(sums)
    others[:, 1:] += np.cumsum(sums, axis=1)[:, :-1]
    others[:, :-1] += np.cumsum(sums[:, ::-1], axis=1)[:, -2::-1]
    return others


def jackknife_of_sums(blocks: Blocks, columns: Iterable[Floats], metric: Callable[[Floats], Floats]) -> Jackknife:
    return Jackknife(metric(without_each(np.stack([blocks.sums(column) for column in columns]))))


def jackknife_of_mean(blocks: Blocks, values: NDArray[Any], weights: Floats | None) -> Jackknife:
    sums = np.stack((blocks.sums(weigh(values, weights)), blocks.sizes if weights is None else blocks.sums(weights)))
    return Jackknife(ratio(*without_each(sums)), sums[0] / sums[1].sum())


def of_jackknife(
    blocks: Blocks, estimate: float, jackknife: Callable[[], Jackknife], span: Interval, most_trials: float
) -> Uncertainty:
    if blocks.count < 2 or not math.isfinite(estimate):
        return Uncertainty("none", None, None)
    left_out, terms, bias = jackknife()
    found = of_left_out(blocks, estimate, lambda: left_out, span, most_trials=most_trials)
    if terms is not None:
        found = found._replace(pairing=Pairing("sums", terms.tolist()))
    if found.ci95 and bias:
        found = found._replace(ci95=(max(span[0], found.ci95[0] - bias), found.ci95[1]))
    return found


def of_mean(blocks: Blocks, values: Floats, span: Interval = UNBOUNDED, *, root: bool = False) -> Uncertainty:
    """Of the mean of the values, or of its square root."""

    def mean(sums: Floats) -> Floats:
        means: Floats = sums[0] / sums[1]
        return np.sqrt(means) if root else means

    found = of_sums(blocks, [values, np.ones(blocks.rows)], mean, span)
    return found._replace(pairing=pairing_of_terms(blocks, values / blocks.rows, root=root))


def of_proportion(blocks: Blocks, hits: NDArray[np.bool_]) -> Uncertainty:
    if blocks.groups is None and blocks.rows <= MAX_OUTCOMES:
        pairing = Pairing("outcomes", base64.b64encode(np.packbits(hits).tobytes()).decode())
    else:
        pairing = Pairing("sums", (blocks.sums(hits) / blocks.rows).tolist())
    if blocks.groups is None:
        count = int(np.count_nonzero(hits))
        return Uncertainty("clopper-pearson", clopper_pearson(count, blocks.rows - count), pairing)
    if blocks.units < 2:
        return Uncertainty("none", None, pairing)
    counts, sizes = (np.bincount(blocks.groups, each).astype(np.float64) for each in (hits, None))
    return Uncertainty("clopper-pearson-groups", clustered_proportion(counts, sizes), pairing)


def of_left_out(
    blocks: Blocks,
    estimate: float,
    left_out: Callable[[], Floats],
    span: Interval = UNBOUNDED,
    *,
    most_trials: float = math.inf,
) -> Uncertainty:
    """`left_out` gives the metric without each block in turn. Where that is undefined it counts as 0."""
    if blocks.count < 2 or not math.isfinite(estimate):
        return Uncertainty("none", None, None)
    values = left_out()
    defined = np.isfinite(values)
    values, weights = np.where(defined, values, 0), blocks.sizes / blocks.rows
    with np.errstate(over="ignore", invalid="ignore"):
        influences = (1 - weights) * (estimate - values)
        parts = influences + weights * (estimate - influences.sum())
    pairing = Pairing("jackknife", parts.tolist()) if np.isfinite(parts).all() else None
    if blocks.rows < LEAST_ROWS or blocks.units < LEAST_GROUPS:
        return Uncertainty("none", None, pairing)
    units = min(most_trials, blocks.rows) * blocks.units / blocks.rows
    interval = jackknife_interval(estimate, values, span, units=units, most_trials=most_trials)
    method = "jackknife-items" if blocks.groups is None else "jackknife-groups"
    return Uncertainty(method, interval, pairing, blocks.count, int(np.count_nonzero(~defined)))


def pairing_of_terms(blocks: Blocks, terms: Floats, *, root: bool = False) -> Pairing | None:
    """For a metric that is the sum of the rows' terms, give or take a constant, or with `root` that sum's root."""
    sums = blocks.sums(terms)
    return Pairing("squares" if root else "sums", sums.tolist()) if np.isfinite(sums).all() else None
