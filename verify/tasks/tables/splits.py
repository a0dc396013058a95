"""What a first truth fixes about its rows: their side of the split, their weights and their subtasks."""

from dataclasses import dataclass

import numpy as np

from evalledger.verify.stats.numeric import Flags, Floats
from evalledger.verify.tasks.arrays import FLAGS, VALUES, decode_array
from evalledger.verify.tasks.interface import Files
from evalledger.verify.tasks.tables.settled import Parts, SettledTable, read_parts

PRIVATE = "private.npy"
EXCLUDED = "excluded.npy"
UNSCORED = "unscored.npy"


@dataclass(frozen=True, kw_only=True)
class Sides:
    """What one version of a truth says about each row. Without a split, every row is private."""

    private: Flags
    excluded: Flags
    """The rows that are unscored, or that a correction leaves out. They hold 0 in every other array."""
    is_split: bool
    weights: Floats | None
    subtasks: Parts | None

    @classmethod
    def of(cls, truth: Files, n: int) -> Sides:
        def flags(name: str, otherwise: bool) -> Flags:
            return decode_array(truth[name], FLAGS, (n,), name) if name in truth else np.full(n, otherwise)

        return cls(
            private=flags(PRIVATE, True),
            excluded=flags(EXCLUDED, False) | flags(UNSCORED, False),
            is_split=PRIVATE in truth,
            weights=decode_array(truth["weight.npy"], VALUES, (n,), "weight.npy") if "weight.npy" in truth else None,
            subtasks=read_parts(SettledTable(truth, n, list(truth)), "subtask", required=False),
        )

    @property
    def has_both_sides(self) -> bool:
        """Whether the rows that are kept include public ones and private ones."""
        private = self.private[~self.excluded]
        return bool(private.any() and not private.all())

    def moved_since(self, first: Sides) -> int:
        """How many of the rows that are kept have changed sides."""
        return int(np.count_nonzero((self.private != first.private) & ~self.excluded))

    def reweighted_since(self, first: Sides) -> int:
        """How many of the rows that are kept have another weight, or another subtask, whose size is their weight."""
        changed = np.zeros(len(self.private), dtype=bool)
        if self.weights is not None and first.weights is not None:
            changed |= self.weights != first.weights
        if self.subtasks and first.subtasks:
            codes = {name: code for code, name in enumerate(first.subtasks.names)}
            as_first = np.array([codes.get(name, -1) for name in self.subtasks.names])[self.subtasks.codes]
            changed |= (as_first != first.subtasks.codes) & ~first.excluded
        elif self.subtasks or first.subtasks:
            changed[:] = True
        return int(np.count_nonzero(changed & ~self.excluded))
