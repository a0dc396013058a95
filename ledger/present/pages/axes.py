"""Plot geometry: axes with round ticks, curves and shades.

Places are percentages, so a drawing takes whatever width the screen gives it.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evalledger.schemas.report import Interval
from evalledger.verify.tasks.sections import Point

MAX_STEPS = 6

_LARGEST = 1e300  # leaves room to subtract and to round outward
_FINEST = 1e-9
_MANY = 10
_SHADES = (0.0, 0.02, 0.1, 0.3, 0.6)
_CHARACTERS_ON_A_PHONE = 36


class Axis(NamedTuple):
    low: float
    step: float
    steps: int

    @property
    def high(self) -> float:
        return self.low + self.step * self.steps

    def place(self, value: float) -> float:
        """From 0 to 100. What lies off the scale is put at its end."""
        return round(100 * (min(max(value, self.low), self.high) - self.low) / (self.high - self.low), 2)

    def beyond(self, value: float) -> int:
        """-1 or 1 for a value that is off the scale, else 0."""
        slack = self.step / 1000
        return (value > self.high + slack) - (value < self.low - slack)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        decimals = max(0, -math.floor(math.log10(self.step) + 1e-9))
        largest = max(abs(self.low), abs(self.high))
        digits = math.floor(math.log10(largest / self.step)) + 2
        style = f"z.{decimals}f" if 1e-4 <= largest < 1e6 else f"z.{digits}g"
        values = ((round(self.low / self.step) + n) * self.step for n in range(self.steps + 1))
        ticks = [(round(100 * n / self.steps, 2), format(value, style)) for n, value in enumerate(values)]
        stride = -(-sum(len(label) + 2 for _, label in ticks) // _CHARACTERS_ON_A_PHONE)
        return ticks[:: min(stride, self.steps)]


def axis_over(values: Iterable[float], *, finest: float = _FINEST) -> Axis:
    bounded = [min(max(value, -_LARGEST), _LARGEST) for value in values] or [0.0, 1.0]
    low, high = min(bounded), max(bounded)
    span = high - low or abs(high) / 10 or 1.0
    power = 10.0 ** math.floor(math.log10(max(span / MAX_STEPS, abs(high) * _FINEST, finest)))
    for factor in (1, 2, 5, 10, 20):
        step = factor * power
        first, last = math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6)
        if last - first <= MAX_STEPS:
            break
    return Axis(min(first, last - 1) * step if last else first * step, step, max(last - first, 1))


def axis_for_ranking(intervals: Sequence[Interval]) -> Axis:
    """`intervals` come best first. A few wild ones at the bottom are cut off, or they would flatten all the others."""
    bounds = [bound for interval in intervals for bound in interval]
    leading = bounds[: 2 * max(2, math.ceil(len(intervals) * 3 / 4))]
    spans = 0.25 if len(intervals) >= _MANY else 20
    if leading and (reach := spans * (max(leading) - min(leading))):
        low, high = min(leading) - reach, max(leading) + reach
        bounds = [bound for bound in bounds if low <= bound <= high]
    return axis_over(bounds)


def place_curve(points: list[Point]) -> dict[str, Axis | list[tuple[float, float]]]:
    """The two axes, and the places of the line, the baseline and the outline of its band, from the top left."""
    points = [Point(x=0, y=0, baseline=0, band=(0, 0)), *sorted(points, key=lambda each: each.x)]
    x = axis_over(each.x for each in points)
    y = axis_over([1, *(value for each in points for value in (each.y, *each.band))], finest=1)
    line, baseline, low, high = (
        [(x.place(each.x), round(100 - y.place(value), 2)) for each, value in zip(points, values, strict=True)]
        for values in zip(*((each.y, each.baseline, *each.band) for each in points), strict=True)
    )
    return {"x": x, "y": y, "line": line, "baseline": baseline, "band": low + high[::-1]}


def shade(count: int, total: int) -> int:
    """From 0 to 5, by the share of `total`."""
    return sum(count > share * total for share in _SHADES)
