"""From one outcome per region to a measurement: the mean, its bootstrap interval, and the failures."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from evalledger.schemas.errors import Malformed
from evalledger.schemas.manifest import Rules
from evalledger.schemas.report import Bootstrap, Failure, Measurement
from evalledger.verify.scoring.draws import percentile_interval, resampled_indices
from evalledger.verify.scoring.numeric import Floats, Integers, threaded

METHOD = "percentile bootstrap over held-out regions"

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
    paired = rules.comparison == "paired"
    return Measurement(
        metric=primary,
        estimate=means[primary],
        ci95=interval if interval and all(map(math.isfinite, interval)) else None,
        n=len(rows),
        failures=failures,
        metrics=means,
        bootstrap=Bootstrap(METHOD, rules.bootstrap_samples, rules.bootstrap_seed, undefined),
        regions=rows,
        replicates=[None if math.isnan(mean) else mean for mean in replicates.tolist()] if paired else None,
    )


def _means(values: Floats, resamples: Integers) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(values.take(resamples, mode="wrap").mean(axis=1))


def _mean(values: Sequence[Any]) -> float | None:
    try:
        return None if None in values else math.fsum(values) / len(values)
    except OverflowError:
        return None
