"""Settled forecasts: `value.npy` has a row for each target and a column for each level."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalledger.schemas.errors import Malformed
from evalledger.verify.stats.numeric import Flags, Floats
from evalledger.verify.tasks.arrays import FLAGS, VALUES, encode_array
from evalledger.verify.tasks.interface import Files
from evalledger.verify.tasks.tables.settled import SettledTable

_VALUES, _MISSING = "value.npy", "missing.npy"


def encode_quantiles(values: Floats, missing: Flags) -> dict[str, bytes]:
    if not missing.any():
        return {_VALUES: encode_array(values, VALUES)}
    values = np.where(missing[:, None], 0.0, values)
    return {_VALUES: encode_array(values, VALUES), _MISSING: encode_array(missing, FLAGS)}


def decode_quantiles(files: Files, targets: int, levels: int) -> tuple[Floats, Flags | None]:
    """The values, and the targets that are left out, if any."""
    table = SettledTable(files, targets, [_VALUES], absent=_MISSING)
    values = table.values(_VALUES, levels)
    if (values[:, 1:] < values[:, :-1]).any():
        raise Malformed(f"{_VALUES} holds quantiles that cross")
    return values, table.absent


def on_shared_targets(predictions: Sequence[Files], targets: int, levels: int) -> Iterator[Files]:
    missing = np.zeros(targets, dtype=bool)
    for files in predictions:
        if (absent := decode_quantiles(files, targets, levels)[1]) is not None:
            missing |= absent
    return (encode_quantiles(decode_quantiles(files, targets, levels)[0], missing) for files in predictions)
