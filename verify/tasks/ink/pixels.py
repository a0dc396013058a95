"""Count hits, false alarms and ROC pairs over an ink region's pixels, a chunk at a time, as exact integers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

CHUNK = 1 << 20

Bits = NDArray[np.uint8]


class InkTruth(NamedTuple):
    """The pixels inside the mask, one bit each, in row order."""

    shape: tuple[int, int]
    ink: Bits
    background: Bits

    @property
    def nbytes(self) -> int:
        return self.ink.nbytes + self.background.nbytes


@dataclass(frozen=True, kw_only=True)
class Tally:
    ink: int
    background: int
    true_positives: int
    false_positives: int
    half_wins: int
    """Over all pairs of an ink and a background pixel: two if the ink scores higher, one for a tie."""
    squared_error: float


def pack_binary(image: NDArray[Any]) -> Bits | None:
    """One bit for each pixel that is 1 or 255. None if any other pixel is not 0."""
    flat = image.reshape(-1)
    packed = []
    for start in range(0, flat.size, CHUNK):
        chunk = flat[start : start + CHUNK]
        on = (chunk == 1) | (chunk == 255)
        if np.count_nonzero(on) != np.count_nonzero(chunk != 0):
            return None
        packed.append(np.packbits(on))
    return np.concatenate(packed)


def tally(truth: InkTruth, scores: NDArray[Any], threshold: float) -> Tally:
    """Count a prediction against the truth. `scores` is bool, uint8, uint16, or floats in [0, 1]."""
    if scores.dtype.kind == "f":
        return _tally_sorted(truth, scores, threshold)
    if scores.dtype.kind == "b":
        return _tally_levels(truth, scores.view(np.uint8), 1, threshold)
    return _tally_levels(truth, scores, np.iinfo(scores.dtype).max, threshold)


def _tally_levels(truth: InkTruth, scores: NDArray[Any], top: int, threshold: float) -> Tally:
    """Integer scores take few values, so one histogram per class says everything."""
    levels = top + 1
    code_type = np.uint16 if levels <= 256 else np.uint32
    histograms = np.zeros(3 * levels, np.int64)
    for chunk, is_ink, is_background in _chunks(truth, scores):
        codes = (is_ink + is_ink + is_background) * code_type(levels)
        codes += chunk
        histograms += np.bincount(codes, minlength=3 * levels)
    _, background, ink = histograms.reshape(3, levels)
    level = np.arange(levels, dtype=np.int64)
    positive = level / top >= threshold
    squared = int(background @ level**2) + int(ink @ (top - level) ** 2)
    return Tally(
        ink=int(ink.sum()),
        background=int(background.sum()),
        true_positives=int(ink[positive].sum()),
        false_positives=int(background[positive].sum()),
        half_wins=int(ink @ (2 * np.cumsum(background) - background)),
        squared_error=squared / top**2,
    )


def _tally_sorted(truth: InkTruth, scores: NDArray[Any], threshold: float) -> Tally:
    """Sorts each class's scores by themselves, which costs far less than ranking them together."""
    dtype = np.result_type(scores.dtype, np.float32)
    ink, background = (
        np.empty(int(np.bitwise_count(bits).sum(dtype=np.int64)), dtype) for bits in (truth.ink, truth.background)
    )
    filled, positives, errors = [0, 0], [0, 0], []
    for chunk, is_ink, is_background in _chunks(truth, scores):
        for label, (kept, flags) in enumerate(((background, is_background), (ink, is_ink))):
            values = chunk[flags.view(bool)].astype(np.float64)
            kept[filled[label] : filled[label] + values.size] = values
            filled[label] += values.size
            positives[label] += int(np.count_nonzero(values >= threshold))
            errors.append(float(np.square(values - label).sum()))
    ink.sort()
    background.sort()
    half_wins = 0
    for start in range(0, ink.size, CHUNK):
        part = ink[start : start + CHUNK]
        half_wins += sum(int(background.searchsorted(part, side).sum(dtype=np.int64)) for side in ("left", "right"))
    return Tally(
        ink=ink.size,
        background=background.size,
        true_positives=positives[1],
        false_positives=positives[0],
        half_wins=half_wins,
        squared_error=math.fsum(errors),
    )


def _chunks(truth: InkTruth, scores: NDArray[Any]) -> Iterator[tuple[NDArray[Any], Bits, Bits]]:
    flat = scores.reshape(-1)
    for start in range(0, flat.size, CHUNK):
        chunk, span = flat[start : start + CHUNK], slice(start // 8, (start + CHUNK) // 8)
        yield (
            chunk,
            np.unpackbits(truth.ink[span], count=chunk.size),
            np.unpackbits(truth.background[span], count=chunk.size),
        )
