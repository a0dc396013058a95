"""What the table tasks share: which rows count, what a missing row costs, the interval and the regions."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.errors import Malformed
from evalledger.schemas.report import Bootstrap, Failure, Interval, Measurement
from evalledger.schemas.v2.rules import Metric, Rules
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.draws import generator
from evalledger.verify.stats.numeric import Flags, Integers, plain, stable_order
from evalledger.verify.stats.sums import Uncertainty
from evalledger.verify.stats.v1.bootstrap import Drawn
from evalledger.verify.tasks.interface import MetricTraits
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.tables.settled import Layout
from evalledger.verify.tasks.tables.v1 import Resampled, add_bootstrap


class Paired(Protocol):
    """Predictions beside their truth, for at least one row. NaN stands for an undefined value."""

    def subset(self, rows: Integers) -> Self: ...

    def counts_missing(self, metric: str) -> bool:
        """Whether the metric has a notion of a wrong answer, which a missing row can then be."""
        ...

    def estimate(self, metric: str) -> float: ...

    def uncertainty(self, metric: str, estimate: float, span: Interval, blocks: Blocks) -> Uncertainty: ...


def primary_metric(rules: Rules, known: Mapping[str, MetricTraits]) -> Metric:
    if rules.primary_metric is None or rules.primary_metric.name not in known:
        raise Malformed(f"the rules name no metric of task {rules.task.name}")
    return rules.primary_metric


class ScoredRows:
    """The rows that count in one phase of a benchmark, with all that can be known of them without a submission."""

    def __init__(
        self, rules: Rules, known: Mapping[str, MetricTraits], items: Items, layout: Layout, *, final: bool
    ) -> None:
        self._rules, self._primary, self._items, self._layout = rules, primary_metric(rules, known), items, layout
        self._traits = known[self._primary.name]
        self._split: Literal["public", "private"] | None = None
        counted = np.ones(len(items), dtype=bool) if layout.uncounted is None else ~layout.uncounted
        if layout.private is not None:
            self._split = "private" if final else "public"
            counted &= layout.private == final
        self.positions: Integers | None = None if counted.all() else np.flatnonzero(counted)
        self.n = int(np.count_nonzero(counted))
        groups = None if layout.groups is None else self.pick(layout.groups)
        self._blocks = Blocks(self.n, groups, lambda units: generator(rules.bootstrap_seed).permutation(units))
        self._drawn = Drawn(rules.bootstrap_seed, rules.bootstrap_samples, self._blocks)

    def pick[A: NDArray[Any]](self, array: A) -> A:
        return array if self.positions is None else array[self.positions]

    def measure(self, paired: Paired | None, missing: Flags | None, names: list[str]) -> Measurement:
        """`paired` holds these rows, or is None if there are none. `missing` covers all items."""
        missing = None if missing is None else self.pick(missing)
        metrics = {name: self._estimate(paired, missing, name) for name in names}
        estimate = metrics[self._primary.name]
        measurement = Measurement(
            metric=self._primary.name,
            estimate=estimate,
            ci95=None,
            n=self.n,
            failures=[] if missing is None else self._failures(missing),
            metrics=metrics,
            bootstrap=Bootstrap("none", 0, self._rules.bootstrap_seed, 0),
            regions=None if self._layout.regions is None else self._by_region(paired, missing),
            split=self._split,
        )
        if paired is None or estimate is None or _fails(paired, missing, self._primary.name):
            return measurement
        if self._rules.rules_version == 1:
            add_bootstrap(measurement, cast(Resampled, paired), self._drawn, keep=self._rules.comparison == "paired")
        else:
            self._add(measurement, paired.uncertainty(self._primary.name, estimate, self._traits.span, self._blocks))
        return measurement

    def _add(self, measurement: Measurement, found: Uncertainty) -> None:
        measurement.bootstrap = Bootstrap(found.method, found.blocks, self._rules.bootstrap_seed, found.undefined)
        measurement.ci95, worst = found.ci95, self._traits.failure_value
        if found.ci95 and worst is not None and not self._traits.higher_is_better:
            measurement.ci95 = (found.ci95[0], min(found.ci95[1], max(worst, measurement.estimate or 0)))
        if found.pairing and self._rules.comparison == "paired":
            measurement.pairing = found.pairing

    def _estimate(self, paired: Paired | None, missing: Flags | None, name: str) -> float | None:
        if paired is None:
            return None
        if _fails(paired, missing, name):
            return self._primary.failure_value if name == self._primary.name else None
        return plain(paired.estimate(name))

    def _failures(self, missing: Flags) -> list[Failure]:
        positions = np.flatnonzero(missing) if self.positions is None else self.positions[missing]
        ids = self._items.ids
        return [Failure(ids[position], "missing", "no prediction") for position in positions.tolist()]

    def _by_region(self, paired: Paired | None, missing: Flags | None) -> list[dict[str, Any]]:
        assert self._layout.regions is not None
        results = []
        for name, rows in zip(self._layout.regions.names, self._region_rows, strict=True):
            part = paired.subset(rows) if paired is not None and len(rows) else None
            estimate = self._estimate(part, None if missing is None else missing[rows], self._primary.name)
            results.append({"id": name, "n": len(rows), "estimate": estimate})
        return results

    @cached_property
    def _region_rows(self) -> list[Integers]:
        assert self._layout.regions is not None
        regions = self.pick(self._layout.regions.codes)
        sizes = np.bincount(regions, minlength=len(self._layout.regions.names))
        return np.split(stable_order(regions), np.cumsum(sizes)[:-1])


def phases(rules: Rules, known: Mapping[str, MetricTraits], items: Items, layout: Layout) -> dict[bool, ScoredRows]:
    """The rows that count, by `Candidate.final`."""
    final = ScoredRows(rules, known, items, layout, final=True)
    early = final if layout.private is None else ScoredRows(rules, known, items, layout, final=False)
    return {True: final, False: early}


def _fails(paired: Paired, missing: Flags | None, metric: str) -> bool:
    return missing is not None and not paired.counts_missing(metric) and bool(missing.any())
