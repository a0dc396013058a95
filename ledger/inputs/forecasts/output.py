"""The columns of a forecast that goes out, in a submission template or as rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalledger.verify.tasks.interface import Files
from evalledger.verify.tasks.quantiles.arrays import decode_quantiles


def level_headers(levels: Sequence[float]) -> list[str]:
    return [f"q{np.format_float_positional(level)}" for level in levels]


def quantile_columns(predictions: Files, targets: int, levels: Sequence[float]) -> dict[str, pl.Series]:
    values, _ = decode_quantiles(predictions, targets, len(levels))
    return dict(zip(level_headers(levels), map(pl.Series, values.T), strict=True))
