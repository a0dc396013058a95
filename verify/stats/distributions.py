"""The beta distribution and Student's t, without SciPy and accurate for parameters up to 1e9."""

import math
from itertools import count


def beta_cdf(x: float, a: float, b: float) -> float:
    if not 0 < x < 1:
        return float(x >= 1)
    if x < (a + 1) / (a + b + 2):
        return _kernel(x, a, b) * _fraction(x, a, b) / a
    return 1 - _kernel(x, a, b) * _fraction(1 - x, b, a) / b


def beta_quantile(share: float, a: float, b: float) -> float:
    """Of a low `share`, to within about 1e-15. Newton's method, with bisection where that leaves the bracket."""
    if a < 1e-6 * min(b, 1):
        return 0.0
    mean = a / (a + b)
    low, high, x = 0.0, 1.0, max(mean - 2 * math.sqrt(mean * (1 - mean) / (a + b + 1)), mean / 8)
    for _ in range(200):
        excess, density = beta_cdf(x, a, b) - share, _kernel(x, a, b) / (x * (1 - x))
        low, high = (low, x) if excess > 0 else (x, high)
        step = excess / density if density else math.inf
        if abs(step) <= 1e-15 * x or high - low <= 1e-15 * high + 1e-30:
            break
        x = x - step if low < x - step < high else (low + high) / 2
    return x


def t_critical(degrees: float) -> float:
    """The 0.975 quantile of Student's t."""
    x = beta_quantile(0.05, degrees / 2, 0.5)
    return math.sqrt(degrees * (1 - x) / x)


def _kernel(x: float, a: float, b: float) -> float:
    """x^a (1 - x)^b / B(a, b), taken about the mean, since the logarithms of large gamma functions would cancel."""
    total = a + b
    mean, rest = a / total, b / total
    gap = x - mean if mean < 0.5 else rest - (1 - x)
    left = math.log1p(gap / mean) if abs(gap) < mean / 2 else math.log(x / mean)
    right = math.log1p(-gap / rest) if abs(gap) < rest / 2 else math.log((1 - x) / rest)
    remainders = _stirling_remainder(total) - _stirling_remainder(a) - _stirling_remainder(b)
    return math.sqrt(a * rest / math.tau) * math.exp(a * left + b * right + remainders)


def _stirling_remainder(z: float) -> float:
    if z < 15:
        return math.lgamma(z) - (z - 0.5) * math.log(z) + z - math.log(math.tau) / 2
    w = 1 / (z * z)
    return (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188)))) / z


def _fraction(x: float, a: float, b: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    c = 1.0
    value = d = 1 / (1 - (a + b) * x / (a + 1))
    for m in count(1):
        for term in (m * (b - m) / (a + 2 * m - 1), -(a + m) * (a + b + m) / (a + 2 * m + 1)):
            step = term * x / (a + 2 * m)
            d, c = 1 / (1 + step * d or 1e-300), 1 + step / c or 1e-300
            value *= d * c
        if not abs(d * c - 1) > 1e-15:
            break
    return value
