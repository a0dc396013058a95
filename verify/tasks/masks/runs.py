"""A settled mask: a line of JSON with its grid, then the length of each run of one label, then each run's label.

Both lists are little-endian uint32, and the first axis varies fastest. A mask has exactly one list of runs, whatever
file it came from, and reading it needs no image library.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.errors import Malformed
from evalledger.verify.stats.numeric import run_starts
from evalledger.verify.tasks.masks.grid import Grid
from evalledger.verify.tasks.masks.settings import MAX_HEADER_BYTES, MAX_RUNS

COLOUR = 1 << 24
"""A label from here on is this plus a colour, 0xRRGGBB."""
FULL_SCALE = (255, 65_535)

_WORD = np.dtype("<u4")


@dataclass(frozen=True, kw_only=True)
class Mask:
    grid: Grid
    ends: NDArray[np.int64]
    """The position after each run."""
    values: NDArray[np.uint32]

    @classmethod
    def of_runs(cls, grid: Grid, ends: NDArray[Any], values: NDArray[Any]) -> Mask:
        """Joins neighbouring runs of one label."""
        starts = run_starts(values)
        joined = np.append(ends[starts[1:] - 1], ends[-1]).astype(np.int64)
        return cls(grid=grid, ends=joined, values=values[starts].astype(np.uint32))

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.ends, prepend=0)

    @cached_property
    def labels(self) -> list[int]:
        """Ascending, without 0."""
        labels: list[int] = np.unique(self.values[self.values != 0], sorted=True).tolist()
        return labels

    @property
    def is_binary(self) -> bool:
        """Whether it has no label but one of those that people give a foreground."""
        return len(self.labels) < 2 and set(self.labels) <= {1, *FULL_SCALE}

    def merged(self) -> Mask:
        return Mask.of_runs(self.grid, self.ends, self.values != 0)

    def ranks(self, labels: list[int]) -> NDArray[Any]:
        """For each run, the place of its label in the ascending `labels`, from 1, or 0 if it is not there."""
        known = np.array([0, *labels], dtype=np.uint32)
        places = known.searchsorted(self.values, "right") - 1
        return np.where(known[places] == self.values, places, 0).astype(np.min_scalar_type(len(labels)))


def label_name(label: int) -> str:
    return str(label) if label < COLOUR else f"#{label - COLOUR:06x}"


def encode_mask(mask: Mask) -> bytes:
    words = (array.astype(_WORD).tobytes() for array in (mask.lengths, mask.values))
    return b"".join((msgspec.json.encode(mask.grid), b"\n", *words))


def decode_mask(data: bytes, case: str) -> Mask:
    """Raises `Malformed`. It takes memory in proportion to `data`, however large the grid claims to be."""
    start = data.find(b"\n", 0, MAX_HEADER_BYTES) + 1
    try:
        grid = msgspec.json.decode(data[:start], type=Grid)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Malformed(f"the mask of {case} has no valid header: {error}") from error
    count, rest = divmod(len(data) - start, 2 * _WORD.itemsize)
    if rest or not 0 < count <= MAX_RUNS:
        raise Malformed(f"the mask of {case} does not hold from 1 to {MAX_RUNS:,} whole runs")
    lengths, values = np.frombuffer(data, _WORD, offset=start).reshape(2, count)
    ends = np.cumsum(lengths, dtype=np.int64)
    if not lengths.all() or int(ends[-1]) != math.prod(grid.shape):
        raise Malformed(f"the runs in the mask of {case} do not fill its shape")
    if values.max() >= 2 * COLOUR or (values[1:] == values[:-1]).any():
        raise Malformed(f"the mask of {case} has a label out of range, or a run in two parts")
    return Mask(grid=grid, ends=ends, values=values.astype(np.uint32))
