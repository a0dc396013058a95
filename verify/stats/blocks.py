"""Divides the rows of a test set into a few independent blocks, which all submissions share."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]

MAX_BLOCKS = 200


class Blocks:
    """A unit is a group, or without groups a row. Few units are a block each; many are shuffled into `most`."""

    def __init__(
        self, rows: int, groups: Integers | None, permutation: Callable[[int], Integers], most: int = MAX_BLOCKS
    ) -> None:
        self.rows, self._permutation = rows, permutation
        self.groups: Integers | None = None
        self.units = rows
        if groups is not None:
            present = np.bincount(groups) > 0
            self.groups = (np.cumsum(present, dtype=np.int32) - 1)[groups]
            self.units = int(np.count_nonzero(present))
        self.count = min(self.units, most)

    @cached_property
    def of_row(self) -> Integers:
        order = self._permutation(self.units) if self.units > self.count else np.arange(self.units)
        of_unit = order.astype(np.int32) % np.int32(self.count)
        return of_unit if self.groups is None else of_unit[self.groups]

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.of_row, minlength=self.count).astype(np.float64)

    def sums(self, values: NDArray[Any]) -> Floats:
        """Each block's sum of one number a row, added in row order."""
        return np.bincount(self.of_row, values, self.count).astype(np.float64, copy=False)
