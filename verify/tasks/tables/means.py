"""The mean of a metric over the columns of a table, or over its subtasks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalledger.verify.common.parallel import threaded
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import Floats, Integers, mean_of_defined, rows_by_code
from evalledger.verify.stats.sums import Jackknife
from evalledger.verify.tasks.tables.paired import Paired


class _Mean(Paired):
    """A part whose truth gives the metric no value is left out. One that predictions leave undefined is not."""

    parts: Sequence[Paired]
    size: int
    """The number of answers in all parts."""

    def counts_missing(self, metric: str) -> bool:
        return self.parts[0].counts_missing(metric)

    def estimate(self, metric: str) -> float:
        values = self._of_each(metric, lambda at: self.parts[at].estimate(metric))
        return float(np.mean(values)) if values else math.nan

    def trials(self, metric: str) -> float:
        """A mean is no surer than its smallest parts allow."""
        counts = [count for part in self.parts if (count := part.trials(metric))]
        return len(counts) ** 2 / sum(1 / count for count in counts) if counts else 0

    def jackknife(self, metric: str, blocks: Blocks) -> Jackknife:
        found = self._of_each(metric, lambda at: self._jackknife_of(at, metric, blocks))
        terms = [each.terms for each in found if each.terms is not None]
        return Jackknife(
            mean_of_defined(np.stack([each.left_out for each in found], axis=-1)),
            np.mean(terms, axis=0) if len(terms) == len(found) else None,
            sum(each.bias for each in found) / len(found),
        )

    def _jackknife_of(self, at: int, metric: str, blocks: Blocks) -> Jackknife:
        return self.parts[at].jackknife(metric, blocks)

    def _of_each[T](self, metric: str, function: Callable[[int], T]) -> list[T]:
        return threaded(function, [at for at, part in enumerate(self.parts) if part.trials(metric)], size=self.size)


@dataclass
class OverColumns(_Mean):
    parts: Sequence[Paired]
    rows: int

    def __post_init__(self) -> None:
        self.size = self.rows * len(self.parts)

    def subset(self, rows: Integers) -> OverColumns:
        return OverColumns([part.subset(rows) for part in self.parts], len(rows))

    def weighted(self, weights: Floats) -> OverColumns:
        return OverColumns([part.weighted(weights) for part in self.parts], self.rows)

    def trials(self, metric: str) -> float:
        """Columns may be copies of each other, so more of them make a mean no surer than the surest."""
        return min(super().trials(metric), max(part.trials(metric) for part in self.parts))


class OverSubtasks(_Mean):
    """Of the subtasks that have rows."""

    def __init__(self, whole: Paired, codes: Integers) -> None:
        self._whole, self._codes, self.size = whole, codes, len(codes)
        self.rows = rows_by_code(codes)
        self.parts = [whole.subset(rows) for rows in self.rows.values()]

    def subset(self, rows: Integers) -> OverSubtasks:
        return OverSubtasks(self._whole.subset(rows), self._codes[rows])

    def weighted(self, weights: Floats) -> OverSubtasks:
        return OverSubtasks(self._whole.weighted(weights), self._codes)

    def _jackknife_of(self, at: int, metric: str, blocks: Blocks) -> Jackknife:
        """A block with no row of the subtask leaves its value as it is, and adds no term to it."""
        part, of_row = self.parts[at], blocks.of_row[self._rows_of_parts[at]]
        touched, estimate = np.unique(of_row), part.estimate(metric)
        own = Jackknife(np.array([math.nan]), np.array([estimate]))
        if len(touched) > 1:
            own = part.jackknife(metric, Blocks(len(of_row), of_row, np.arange))
        left_out, terms = np.full(blocks.count, estimate), np.zeros(blocks.count)
        left_out[touched], terms[touched] = own.left_out, 0 if own.terms is None else own.terms
        return Jackknife(left_out, None if own.terms is None else terms, own.bias)

    @cached_property
    def _rows_of_parts(self) -> list[Integers]:
        return list(self.rows.values())
