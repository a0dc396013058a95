"""Scores the rows that count, with their weights, subtasks, regions, missing answers and interval."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.errors import Malformed
from evalledger.schemas.report import Bootstrap, Failure, Interval, Measurement, Part
from evalledger.schemas.v2.rules import Metric, Rules
from evalledger.verify.stats.blocks import MAX_BLOCKS, Blocks
from evalledger.verify.stats.draws import generator
from evalledger.verify.stats.numeric import Flags, Floats, Integers, picked, plain, rows_by_code
from evalledger.verify.stats.sums import Uncertainty
from evalledger.verify.stats.v1.bootstrap import Drawn
from evalledger.verify.tasks.interface import MetricTraits
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.tables.means import OverSubtasks
from evalledger.verify.tasks.tables.paired import Paired
from evalledger.verify.tasks.tables.settled import Layout
from evalledger.verify.tasks.tables.v1 import Resampled, add_bootstrap

_MOST_INTERVALS = 100  # past this many subtasks, they get none of their own


def primary_metric(rules: Rules, known: Mapping[str, MetricTraits]) -> Metric:
    if rules.primary_metric is None or rules.primary_metric.name not in known:
        raise Malformed(f"the rules name no metric of task {rules.task.name}")
    return rules.primary_metric


class ScoredRows:
    """The rows that count in one phase of a benchmark, with all that can be known of them without a submission."""

    def __init__(
        self,
        rules: Rules,
        known: Mapping[str, MetricTraits],
        items: Items,
        layout: Layout,
        *,
        final: bool,
        most_blocks: int = MAX_BLOCKS,
    ) -> None:
        self._most_blocks = most_blocks
        self._rules, self._primary, self._items, self._layout = rules, primary_metric(rules, known), items, layout
        self._traits = known[self._primary.name]
        self._split: Literal["public", "private"] | None = None
        counted = np.ones(len(items), dtype=bool) if layout.uncounted is None else ~layout.uncounted
        if layout.private is not None:
            self._split = "private" if final else "public"
            counted &= layout.private == final
        weights = None if layout.weights is None else _scaled(layout.weights)
        if weights is not None:
            counted &= weights > 0
        self.positions: Integers | None = None if counted.all() else np.flatnonzero(counted)
        self.n = int(np.count_nonzero(counted))
        self.weights = None if weights is None else self.pick(weights)
        self._groups = None if layout.groups is None else self.pick(layout.groups)
        self._blocks = self._blocks_of(self.n, self._groups)
        self._drawn = Drawn(rules.bootstrap_seed, rules.bootstrap_samples, self._blocks)
        self._is_macro = rules.task.settings.get("average") == "macro"
        self.missing_is_wrong = rules.task.settings.get("missing") == "wrong"

    def pick[A: NDArray[Any]](self, array: A) -> A:
        return array if self.positions is None else array[self.positions]

    def measure(self, paired: Paired | None, missing: Flags | None, names: list[str]) -> Measurement:
        """`paired` holds these rows, unweighted, or is None if there are none. `missing` covers all items."""
        return self.measure_weighted(paired and self.weighted(paired), missing, names)

    def weighted[P: Paired](self, paired: P) -> P:
        return paired if self.weights is None else paired.weighted(self.weights)

    def measure_weighted(self, paired: Paired | None, missing: Flags | None, names: list[str]) -> Measurement:
        """For a task that has further use for the rows that it has put through `weighted`."""
        missing, subtasks = None if missing is None else self.pick(missing), None
        if paired is not None and self._layout.subtasks is not None:
            subtasks = OverSubtasks(paired, self.pick(self._layout.subtasks.codes))
            paired = subtasks if self._is_macro else paired
        metrics = {name: self._estimate(paired, missing, name) for name in names}
        estimate = metrics[self._primary.name]
        measurement = Measurement(
            metric=self._primary.name,
            estimate=estimate,
            ci95=None,
            n=self.n,
            failures=[] if missing is None or self.missing_is_wrong else self._failures(missing),
            metrics=metrics,
            bootstrap=Bootstrap("none", 0, self._rules.bootstrap_seed, 0),
            regions=None if self._layout.regions is None else self._by_region(paired, missing),
            split=self._split,
        )
        if self.missing_is_wrong:
            measurement.unanswered = 0 if missing is None else int(np.count_nonzero(missing))
        if subtasks is not None:
            measurement.subtasks = self._by_subtask(subtasks, missing, names)
        if paired is None or estimate is None or _fails(paired, missing, self._primary.name):
            return measurement
        if self._rules.rules_version == 1:
            add_bootstrap(measurement, cast(Resampled, paired), self._drawn, keep=self._rules.comparison == "paired")
        else:
            self._add(measurement, paired.uncertainty(self._primary.name, estimate, self._traits.span, self._blocks))
        return measurement

    def by_target(
        self, targets: list[str], columns: Sequence[Paired], missing: Flags | None, names: Iterable[str]
    ) -> list[Part]:
        """Each column's figures over all these rows. The columns are weighted, and `missing` covers all items."""
        missing, names = None if missing is None else self.pick(missing), list(names)
        found = ({name: self._estimate(column, missing, name) for name in names} for column in columns)
        return [
            Part(target, self.n, metrics.get(self._primary.name), None, metrics)
            for target, metrics in zip(targets, found, strict=True)
        ]

    def _blocks_of(self, rows: int, groups: Integers | None) -> Blocks:
        return Blocks(
            rows, groups, lambda units: generator(self._rules.bootstrap_seed).permutation(units), self._most_blocks
        )

    def _add(self, measurement: Measurement, found: Uncertainty) -> None:
        measurement.bootstrap = Bootstrap(found.method, found.blocks, self._rules.bootstrap_seed, found.undefined)
        measurement.ci95 = self._capped(found.ci95, measurement.estimate or 0)
        if found.pairing and self._rules.comparison == "paired":
            measurement.pairing = found.pairing

    def _capped(self, ci95: Interval | None, estimate: float) -> Interval | None:
        worst = self._traits.failure_value
        if ci95 and worst is not None and not self._traits.higher_is_better:
            return ci95[0], min(ci95[1], max(worst, estimate))
        return ci95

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

    def _by_subtask(self, subtasks: OverSubtasks, missing: Flags | None, names: list[str]) -> list[Part]:
        assert self._layout.subtasks is not None
        primary, parts = self._primary.name, []
        for (code, rows), paired in zip(subtasks.rows.items(), subtasks.parts, strict=True):
            absent, ci95 = picked(missing, rows), None
            metrics = {name: self._estimate(paired, absent, name) for name in names}
            estimate = metrics[primary]
            if estimate is not None and len(subtasks.parts) <= _MOST_INTERVALS and not _fails(paired, absent, primary):
                blocks = self._blocks_of(len(rows), picked(self._groups, rows))
                ci95 = self._capped(paired.uncertainty(primary, estimate, self._traits.span, blocks).ci95, estimate)
            parts.append(Part(self._layout.subtasks.names[code], len(rows), estimate, ci95, metrics))
        return parts

    def _by_region(self, paired: Paired | None, missing: Flags | None) -> list[dict[str, Any]]:
        assert self._layout.regions is not None
        results, by_code = [], rows_by_code(self.pick(self._layout.regions.codes))
        for code, name in enumerate(self._layout.regions.names):
            size, estimate = 0, None
            if paired is not None and (rows := by_code.get(code)) is not None:
                size = len(rows)
                estimate = self._estimate(paired.subset(rows), picked(missing, rows), self._primary.name)
            results.append({"id": name, "n": size, "estimate": estimate})
        return results


def phases(
    rules: Rules, known: Mapping[str, MetricTraits], items: Items, layout: Layout, most_blocks: int = MAX_BLOCKS
) -> dict[bool, ScoredRows]:
    """The rows that count, by `Candidate.final`."""
    final = ScoredRows(rules, known, items, layout, final=True, most_blocks=most_blocks)
    early = (
        final
        if layout.private is None
        else ScoredRows(rules, known, items, layout, final=False, most_blocks=most_blocks)
    )
    return {True: final, False: early}


def _fails(paired: Paired, missing: Flags | None, metric: str) -> bool:
    return missing is not None and not paired.counts_missing(metric) and bool(missing.any())


def _scaled(weights: Floats) -> Floats:
    """By a power of two, which changes no result, so that no product of weights overflows."""
    return np.ldexp(weights, -math.frexp(weights.max(initial=0))[1])
