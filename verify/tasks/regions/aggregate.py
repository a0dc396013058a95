"""From one outcome per region to a measurement: the mean, its bootstrap interval, and the failures."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import UNSET

from evalledger.schemas.errors import Malformed
from evalledger.schemas.report import Bootstrap, Failure, Interval, Measurement
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.common.parallel import threaded
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.draws import generator, percentile_interval, resampled_indices
from evalledger.verify.stats.intervals import clustered_proportion
from evalledger.verify.stats.numeric import Floats, Integers
from evalledger.verify.stats.sums import pairing_of_terms

METHOD = "percentile bootstrap over held-out regions"

_PARTS = 1 << 20

Metrics = Mapping[str, float | None]


class Outcome(NamedTuple):
    kind: Literal["ok", "failed", "missing"]
    metrics: Metrics
    reason: str | None = None


def primary_of(rules: Rules) -> tuple[str, float]:
    """The name of the primary metric, and what a failed region scores under it."""
    metric = rules.primary_metric
    if metric is None or metric.failure_value is None:
        raise Malformed("a region benchmark needs a primary metric with a failure_value")
    return metric.name, metric.failure_value


def aggregate(rules: Rules, outcomes: Mapping[str, Outcome], also: Iterable[str]) -> Measurement:
    """`outcomes` has every region, in manifest order. The metrics in `also` are averaged if every region has them."""
    primary, failure_value = primary_of(rules)
    rows: list[dict[str, Any]] = []
    failures = []
    for region, (kind, metrics, reason) in outcomes.items():
        score = metrics[primary] if kind == "ok" else failure_value
        rows.append({"id": region, "kind": kind, "score_used": score, "metrics": metrics, "reason": reason})
        if kind != "ok":
            failures.append(Failure(region, kind, reason or ""))
    scores = [row["score_used"] for row in rows]
    means = {name: None if failures else _mean([row["metrics"][name] for row in rows]) for name in sorted(also)}
    means[primary] = _mean(scores)

    values = np.array(scores, dtype=np.float64)
    blocks = resampled_indices(rules.bootstrap_seed, len(values), rules.bootstrap_samples)
    replicates = np.concatenate(threaded(partial(_means, values), blocks, size=len(values) * rules.bootstrap_samples))
    replicates[np.isinf(replicates)] = np.nan
    interval, undefined = percentile_interval(replicates)
    measurement = Measurement(
        metric=primary,
        estimate=means[primary],
        ci95=interval if interval and all(map(math.isfinite, interval)) else None,
        n=len(rows),
        failures=failures,
        metrics=means,
        bootstrap=Bootstrap(METHOD, rules.bootstrap_samples, rules.bootstrap_seed, undefined),
        regions=rows,
    )
    if rules.rules_version > 1:
        _revise(measurement, rules, values)
    elif rules.comparison == "paired":
        measurement.replicates = [None if math.isnan(mean) else mean for mean in replicates.tolist()]
    return measurement


def bounded_mean_interval(scores: Floats, estimate: float, bounds: Interval) -> Interval | None:
    """Each end supposes one more region that scores its bound, so it holds though no rare disaster has been seen.

    That is the interval of a proportion in groups, with each region a group of very many rows.
    """
    low, high = min(bounds[0], float(scores.min())), max(bounds[1], float(scores.max()))
    if len(scores) < 2 or not math.isfinite(high - low):
        return None
    shares = clustered_proportion((scores - low) / (high - low) * _PARTS, np.full(len(scores), float(_PARTS)))
    return min(low + (high - low) * shares[0], estimate), max(low + (high - low) * shares[1], estimate)


def _revise(measurement: Measurement, rules: Rules, scores: Floats) -> None:
    """From version 2 on, one region gives no interval, and the paired test is that of tables."""
    estimate, interval = measurement.estimate, measurement.ci95
    if len(scores) < 2 or estimate is None:
        measurement.ci95 = None
    elif interval:
        measurement.ci95 = (min(interval[0], estimate), max(interval[1], estimate))
    if rules.comparison == "paired":
        blocks = Blocks(len(scores), None, generator(rules.bootstrap_seed).permutation)
        measurement.pairing = pairing_of_terms(blocks, scores / len(scores)) or UNSET


def _means(values: Floats, resamples: Integers) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(values.take(resamples, mode="wrap").mean(axis=1))


def _mean(values: Sequence[Any]) -> float | None:
    try:
        return None if None in values else math.fsum(values) / len(values)
    except OverflowError:
        return None
