"""Seeded draws. docs/metrics.md defines each of them from the raw output of PCG64."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.errors import Unsupported
from evalledger.schemas.report import Interval

BLOCK = 1 << 17
"""Values in a block of draws: few enough that the block and what is made from it stay in the processor's cache."""

_KNOWN_SEED = 20260912
_KNOWN_ANSWER = (
    [990, 220, 380],
    [2770233721, 1806481703, 2100598597, 2775367560],
    [0, 4, 7, 1, 6, 5, 8, 3, 2, 9],
    [0.4081793725335754, 0.6334995595212369],
)


def generator(seed: str) -> np.random.Generator:
    """Use only `integers`, `permutation` and `random`. Raises `Unsupported` if this NumPy draws them differently."""
    if not _stream_is_known():
        raise Unsupported(f"NumPy {np.__version__} draws other random numbers than the rules define")
    return np.random.default_rng(int(seed))


def block_sizes(samples: int, width: int) -> Iterator[int]:
    """Splits `samples` rows of `width` values into blocks of at least one row."""
    step = max(1, BLOCK // max(1, width))
    return (min(step, samples - start) for start in range(0, samples, step))


def resampled_indices(seed: str, n: int, samples: int) -> Iterator[NDArray[np.int64]]:
    """The rows of `generator(seed).integers(0, n, size=(samples, n))`, a block at a time."""
    source = generator(seed)
    return (source.integers(0, n, size=(rows, n)) for rows in block_sizes(samples, n))


def percentile_interval(replicates: NDArray[np.float64]) -> tuple[Interval | None, int]:
    """The central 95% of the replicates that are not NaN, and the number that are."""
    defined = np.sort(replicates[~np.isnan(replicates)])
    interval = (linear_quantile(defined, 0.025), linear_quantile(defined, 0.975)) if len(defined) else None
    return interval, len(replicates) - len(defined)


def linear_quantile(ascending: NDArray[np.float64], share: float) -> float:
    """What `np.quantile` gives by default, without the overhead that would dominate a small submission."""
    position = share * (len(ascending) - 1)
    below = int(position)
    low, high = float(ascending[below]), float(ascending[min(below + 1, len(ascending) - 1)])
    weight = position - below
    return low + (high - low) * weight if weight < 0.5 else high - (high - low) * (1 - weight)


@cache
def _stream_is_known() -> bool:
    # The wide range makes `integers` reject words, and the odd count leaves half a word for the next call.
    source = np.random.default_rng(_KNOWN_SEED)
    drawn = (source.integers(0, 1000, 3), source.integers(0, 3 * 10**9, 4), source.permutation(10), source.random(2))
    return tuple(values.tolist() for values in drawn) == _KNOWN_ANSWER
