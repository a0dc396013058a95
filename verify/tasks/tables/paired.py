"""The protocol between a table task's metrics and the code that adds weights, subtasks and intervals to them."""

from typing import Protocol, Self

from evalledger.schemas.report import Interval
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.numeric import Floats, Integers
from evalledger.verify.stats.sums import Jackknife, Uncertainty, of_jackknife


class Paired(Protocol):
    """Predictions beside their truth, for at least one row. NaN stands for an undefined value."""

    def subset(self, rows: Integers) -> Self: ...

    def weighted(self, weights: Floats) -> Self:
        """The same rows, with a positive weight for each."""
        ...

    def estimate(self, metric: str) -> float: ...

    def trials(self, metric: str) -> float:
        """The most independent trials that the metric can rest on, or 0 if the truth gives it no value here.

        A mean leaves out the parts with 0, so no prediction may be able to bring that about.
        """
        ...

    def jackknife(self, metric: str, blocks: Blocks) -> Jackknife:
        """There are at least two blocks."""
        ...

    def counts_missing(self, metric: str) -> bool:
        """Whether a missing row counts as a wrong answer. If not, it makes the metric fail."""
        return False

    def uncertainty(self, metric: str, estimate: float, span: Interval, blocks: Blocks) -> Uncertainty:
        return of_jackknife(blocks, estimate, lambda: self.jackknife(metric, blocks), span, self.trials(metric))
