"""Ranks, bands and rank ranges. Here higher is always better: callers negate the other metrics."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from evalledger.schemas.report import Interval

TIE = 1e-11


def ranks(estimates: Sequence[float]) -> list[int]:
    """Competition ranks (8, 8, 10) of estimates sorted best first. A tie is measured from its best member."""
    result: list[int] = []
    for position, estimate in enumerate(estimates):
        tied = position and estimates[result[-1] - 1] - estimate <= TIE
        result.append(result[-1] if tied else position + 1)
    return result


def overlap_groups(intervals: Sequence[Interval]) -> list[int]:
    """A label for each interval, shared by those that overlap, directly or through others."""
    labels = [0] * len(intervals)
    label, reach = 0, float("-inf")
    for position in sorted(range(len(intervals)), key=intervals.__getitem__):
        low, high = intervals[position]
        label += low - reach > TIE
        labels[position], reach = label, max(reach, high)
    return labels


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


def bands(labels: Sequence[int]) -> list[int]:
    """Number groups from 1, in the order of their best-ranked members."""
    numbers: dict[int, int] = {}
    return [numbers.setdefault(label, len(numbers) + 1) for label in labels]


def rank_ranges(intervals: Sequence[Interval]) -> list[tuple[int, int]]:
    """The best and worst rank that each could hold if every true value lay anywhere in its interval."""
    lows, highs = sorted(low for low, _ in intervals), sorted(high for _, high in intervals)
    count = len(intervals)
    return [
        (1 + count - bisect_right(lows, high + TIE), count - bisect_left(highs, low - TIE)) for low, high in intervals
    ]
