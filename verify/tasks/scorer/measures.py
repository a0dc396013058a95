"""A scorer file's metrics in the form that gets intervals, subtasks and paired tests."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from evalledger.schemas.report import Interval
from evalledger.verify.common.parallel import in_parallel
from evalledger.verify.stats import sums
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import Floats, Integers
from evalledger.verify.tasks.interface import SHARE
from evalledger.verify.tasks.scorer.program import Fault, Program, ScorerError
from evalledger.verify.tasks.tables.item_sums import ItemSums
from evalledger.verify.tasks.tables.paired import Paired

WHOLE_SET_BLOCKS = 20
"""Each block costs another run of `score` on nearly all items."""

_SCALES = (1, 100)


@dataclass(frozen=True, kw_only=True)
class RecordSums(ItemSums):
    """Sums whose metrics have no declared range. One that proves to be a share gets the interval of a share."""

    def counts_missing(self, metric: str) -> bool:
        """Rows are scored with answers missing only where the rules count those as wrong."""
        return True

    def uncertainty(self, metric: str, estimate: float, span: Interval, blocks: Blocks) -> sums.Uncertainty:
        found = super().uncertainty(metric, estimate, span, blocks)
        if self.weights is not None or not (share := self._as_share(metric, estimate, blocks)):
            return found
        column, scale = share
        is_binary = bool(((column == 0) | (column == 1)).all())
        own = sums.of_proportion(blocks, column == 1) if is_binary else sums.of_mean(blocks, column, SHARE)
        ci95 = own.ci95 and (min(scale * own.ci95[0], estimate), max(scale * own.ci95[1], estimate))
        # The pairing stays, since it must be of one kind for all submissions.
        return own._replace(ci95=ci95, pairing=found.pairing)

    def _as_share(self, metric: str, estimate: float, blocks: Blocks) -> tuple[Floats, int] | None:
        """A column between 0 and 1 whose mean, or mean in percent, is the metric with and without each block."""
        for column in (each for each in self.terms if each.min() >= 0 and each.max() <= 1):
            for scale in (each for each in _SCALES if math.isclose(each * column.mean(), estimate, rel_tol=1e-9)):
                if blocks.count < 2:
                    return column, scale
                means = sums.jackknife_of_mean(blocks, column, None).left_out
                if np.allclose(self.jackknife(metric, blocks).left_out, scale * means, rtol=1e-9, atol=0):
                    return column, scale
        return None


class ScorerSums:
    """`metrics(sums)`, which is run once for each vector however many metrics are asked of it."""

    def __init__(self, program: Program) -> None:
        self._program, self._found = program, dict[bytes, dict[str, float] | ScorerError]()

    @classmethod
    def of(cls, program: Program, values: Floats) -> RecordSums:
        """Raises `ScorerError` if the whole has no score. On a part of it, an error leaves the metrics undefined."""
        with np.errstate(over="ignore"):
            if not np.isfinite(np.abs(values).sum()):
                raise ScorerError(Fault.NOT_FINITE, "the sums of item() are too large", step="metrics")
        results, terms = cls(program), list(np.ascontiguousarray(values.T))
        if isinstance(whole := results._at(np.array([[column.sum()] for column in terms]))[0], ScorerError):
            raise whole
        return RecordSums(terms=terms, metrics={name: partial(results._metric, name) for name in whole})

    def _metric(self, name: str, rows: Floats) -> Floats:
        return np.array([math.nan if isinstance(each, ScorerError) else each[name] for each in self._at(rows)])

    def _at(self, rows: Floats) -> list[dict[str, float] | ScorerError]:
        vectors = [vector.tobytes() for vector in rows.T]
        if new := [each for each in dict.fromkeys(vectors) if each not in self._found]:
            self._found |= zip(new, self._program.metrics(np.frombuffer(each).tolist() for each in new), strict=True)
        return [self._found[each] for each in vectors]


@dataclass
class WholeSet(Paired):
    """`score(truths, predictions)` on some of a submission's rows."""

    score: Callable[[Integers], dict[str, float]]
    rows: Integers

    @classmethod
    def of(cls, program: Program, truths: list[Any], predictions: list[Any]) -> WholeSet:
        """Raises `ScorerError` if the whole has no score."""

        def score(rows: Integers) -> dict[str, float]:
            places = rows.tolist()
            try:
                return program.score((truths[at] for at in places), (predictions[at] for at in places))
            except ScorerError as error:
                if len(places) == len(truths) or error.kind not in (Fault.RAISED, Fault.NOT_FINITE):
                    raise
                return {}

        whole = cls(score, np.arange(len(truths)))
        _ = whole._scores
        return whole

    def subset(self, rows: Integers) -> Self:
        return replace(self, rows=self.rows[rows])

    def weighted(self, weights: Floats) -> Self:
        raise ScorerError(Fault.SHAPE, "score() takes no weights; define item() and metrics()", step="score")

    def estimate(self, metric: str) -> float:
        return self._scores.get(metric, math.nan)

    def trials(self, metric: str) -> float:
        return len(self.rows)

    def counts_missing(self, metric: str) -> bool:
        return True

    def jackknife(self, metric: str, blocks: Blocks) -> sums.Jackknife:
        others = [self.rows[blocks.of_row != block] for block in range(blocks.count)]
        return sums.Jackknife(np.array([found.get(metric, math.nan) for found in in_parallel(self.score, others)]))

    @cached_property
    def _scores(self) -> dict[str, float]:
        return self.score(self.rows)
