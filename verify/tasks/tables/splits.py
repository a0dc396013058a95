"""The split of a table's rows into public ones, which give feedback, and private ones, which decide the ranks."""

from typing import NamedTuple

import numpy as np

from evalledger.verify.stats.numeric import Flags
from evalledger.verify.tasks.arrays import FLAGS, decode_array
from evalledger.verify.tasks.interface import Files

PRIVATE = "private.npy"
EXCLUDED = "excluded.npy"


class Sides(NamedTuple):
    """What one version of a truth says about each row. Without a split, every row is private."""

    private: Flags
    excluded: Flags
    is_split: bool

    @classmethod
    def of(cls, truth: Files, n: int) -> Sides:
        def flags(name: str, otherwise: bool) -> Flags:
            return decode_array(truth[name], FLAGS, (n,), name) if name in truth else np.full(n, otherwise)

        return cls(flags(PRIVATE, True), flags(EXCLUDED, False), PRIVATE in truth)

    def moved_since(self, first: Sides) -> int:
        """How many of the rows that are kept have changed sides."""
        return int(np.count_nonzero((self.private != first.private) & ~self.excluded))
