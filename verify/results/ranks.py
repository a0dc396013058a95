"""Ranks, bands and rank ranges. Past `places`, higher is always better: the other metrics are negated."""

__lazy_modules__ = ["evalledger.verify.stats.paired", "evalledger.verify.stats.v1.paired"]

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from evalledger.schemas.report import Interval, Measurement
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.results.tolerance import has_fixed_scale
from evalledger.verify.stats.paired import Difference, Field
from evalledger.verify.stats.v1.paired import compare as compare_v1
from evalledger.verify.stats.v1.paired import connected_groups, simultaneous

TIE = 1e-11

Slack = Callable[[float], float]
"""How far another value may lie from this one and still tie with it."""


class Place(NamedTuple):
    rank: int
    band: int
    rank_range: tuple[int, int]


class Entrant(NamedTuple):
    tier: int
    """A lower tier ranks first, whatever the scores."""
    score: tuple[float, Interval | None] | None
    """None where the members of a tier cannot be compared, and so share a place."""
    measurement: Measurement | None


def tiered_places(rules: Rules, entrants: Sequence[Entrant]) -> list[Place]:
    """A place for each entrant, in the order given."""
    sign = 1 if rules.primary_metric is None or rules.primary_metric.higher_is_better else -1
    scores = [each.score or (0.0, None) for each in entrants]
    order = sorted(range(len(entrants)), key=lambda number: (entrants[number].tier, -sign * scores[number][0]))
    found: dict[int, Place] = {}
    last_band = 0
    for _, members in groupby(order, key=lambda number: entrants[number].tier):
        tier, above = list(members), len(found)
        measurements = [each for number in tier if (each := entrants[number].measurement)]
        within = places(rules, [scores[number] for number in tier], measurements)
        for number, (rank, band, (best, worst)) in zip(tier, within, strict=True):
            found[number] = Place(above + rank, last_band + band, (above + best, above + worst))
        last_band += max(place.band for place in within)
    return [found[number] for number in range(len(entrants))]


def places(
    rules: Rules, scores: Sequence[tuple[float, Interval | None]], measurements: Sequence[Measurement] = ()
) -> list[Place]:
    """Rank estimates with their intervals, sorted best first. With a measurement for each, bands are paired."""
    if not scores:
        return []
    sign = 1 if rules.primary_metric is None or rules.primary_metric.higher_is_better else -1
    estimates = [sign * estimate for estimate, _ in scores]
    ends = [(sign * end for end in interval or (estimate, estimate)) for estimate, interval in scores]
    intervals = [(low, high) for low, high in map(sorted, ends)]
    slack, count = slack_of(rules), len(scores)
    ranked, ranges = ranks(estimates, slack), rank_ranges(intervals, slack)
    if rules.rules_version > 1 and not any(interval for _, interval in scores):
        labels, ranges = [0] * count, [(1, count)] * count  # nothing says how much of any gap is chance
    else:
        labels = overlap_groups(intervals, slack)
    if len(measurements) == count > 1 and rules.rules_version == 1:
        labels = connected_groups(simultaneous(measurements).tolist())
    elif len(measurements) == count > 1:
        field = Field(measurements)
        labels = runs(count, lambda one, other: ranked[one] != ranked[other] and field.separated(one, other))
        ranges = [
            (max(best, bisect_left(labels, label) + 1), min(worst, bisect_right(labels, label)))
            for label, (best, worst) in zip(labels, ranges, strict=True)
        ]
    found = zip(ranked, bands(labels), ranges, strict=True)
    return [Place(rank, band, (min(best, rank), max(worst, rank))) for rank, band, (best, worst) in found]


def compare(rules: Rules, first: Measurement, second: Measurement) -> Difference:
    """The difference between two submissions, by the paired test that bands are drawn with."""
    if rules.rules_version == 1:
        return compare_v1(first, second)
    found = Field([first, second]).difference(0, 1)
    tied = found.estimate is not None and abs(found.estimate) <= slack_of(rules)(first.estimate or 0)
    separated = found.ci95 and not found.ci95[0] <= 0 <= found.ci95[1]
    return Difference(found.estimate, None, 1.0) if tied and separated else found


def slack_of(rules: Rules) -> Slack:
    if rules.rules_version == 1:
        return lambda value: TIE
    least = 1.0 if has_fixed_scale(rules) else 0.0
    return lambda value: TIE * max(least, abs(value))


def ranks(estimates: Sequence[float], slack: Slack) -> list[int]:
    """Competition ranks (8, 8, 10) of estimates sorted best first. A tie is measured from its best member."""
    result: list[int] = []
    for position, estimate in enumerate(estimates):
        tied = position and estimates[result[-1] - 1] - estimate <= slack(estimate)
        result.append(result[-1] if tied else position + 1)
    return result


def overlap_groups(intervals: Sequence[Interval], slack: Slack) -> list[int]:
    """A label for each interval, shared by those that overlap, directly or through others."""
    labels = [0] * len(intervals)
    label, reach = 0, float("-inf")
    for position in sorted(range(len(intervals)), key=intervals.__getitem__):
        low, high = intervals[position]
        label += low - reach > slack(low)
        labels[position], reach = label, max(reach, high)
    return labels


def runs(count: int, separated: Callable[[int, int], bool]) -> list[int]:
    """A rising label for each place. It changes only where all above are separated from all below."""
    labels: list[int] = []
    label, reach = 0, -1
    for place in range(count):
        label += place > reach
        labels.append(label)
        reach = max(reach, place)
        reach = next((other for other in range(count - 1, reach, -1) if not separated(place, other)), reach)
    return labels


def bands(labels: Sequence[int]) -> list[int]:
    """Number groups from 1, in the order of their best-ranked members."""
    numbers: dict[int, int] = {}
    return [numbers.setdefault(label, len(numbers) + 1) for label in labels]


def rank_ranges(intervals: Sequence[Interval], slack: Slack) -> list[tuple[int, int]]:
    """The best and worst rank that each could hold if every true value lay anywhere in its interval."""
    lows, highs = sorted(low for low, _ in intervals), sorted(high for _, high in intervals)
    count = len(intervals)
    return [
        (1 + count - bisect_right(lows, high + slack(high)), count - bisect_left(highs, low - slack(low)))
        for low, high in intervals
    ]
