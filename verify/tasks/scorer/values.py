"""The scorer of task `judged`: checks per-item values from elsewhere, and takes their means."""

from collections.abc import Mapping
from functools import partial

import msgspec
import numpy as np

from evalledger.schemas.errors import Malformed
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.stats.numeric import Flags, Floats, ratio
from evalledger.verify.tasks.interface import Candidate, Files, MetricTraits, Scored
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.scorer.measures import RecordSums
from evalledger.verify.tasks.tables.records import read_array
from evalledger.verify.tasks.tables.rows import phases
from evalledger.verify.tasks.tables.settled import MAX_MAGNITUDE, SettledTable, read_truth
from evalledger.verify.tasks.tables.task import ANSWERS, VALUES_FILE, Columns


class ValueScorer:
    def __init__(
        self, rules: Rules, items: Items, truth: Files, columns: Columns, metrics: Mapping[str, MetricTraits]
    ) -> None:
        self._rules, self._items, self._names = rules, items, list(metrics)
        layout = read_truth(rules, columns, truth, len(items))[1]
        read_array(truth, ANSWERS, len(items))
        self._rows = phases(rules, metrics, items, layout)

    def score(self, candidate: Candidate) -> Scored:
        if list(candidate.attachments) != [VALUES_FILE]:
            raise Malformed(f"a report on judged items has exactly one attachment, {VALUES_FILE}")
        unanswered = read_submission(self._items, candidate.predictions, self._names)
        values, missing = _read_values(candidate.attachments, len(self._items), self._names)
        if unanswered is not None:
            values[unanswered], missing = 0, missing | unanswered
        rows, attachments = self._rows[candidate.final], {VALUES_FILE: candidate.attachments[VALUES_FILE]}
        if not rows.n or (not rows.missing_is_wrong and rows.pick(missing).any()):
            measurement = rows.measure(None, missing, self._names)
            measurement.estimate = self._rules.primary_metric.failure_value if self._rules.primary_metric else None
            return Scored(measurement, attachments)
        terms = [*np.ascontiguousarray(rows.pick(values).T), np.ones(rows.n)]
        means = RecordSums(terms=terms, metrics={name: partial(_mean, at) for at, name in enumerate(self._names)})
        return Scored(rows.measure(means, missing, self._names), attachments)


def read_submission(items: Items, files: Files, names: list[str]) -> Flags | None:
    """Checks the answers, and the values that an operator's own submission may hold. Flags the missing answers."""
    missing = SettledTable(files, len(items), [ANSWERS, VALUES_FILE], absent="missing.npy").absent
    read_array(files, ANSWERS, len(items))
    if VALUES_FILE in files:
        _read_values(files, len(items), names)
    return missing


def _read_values(files: Files, n: int, names: list[str]) -> tuple[Floats, Flags]:
    fault = Malformed(f"{VALUES_FILE} does not hold {len(names)} number(s), or null, for each item")
    try:
        rows = msgspec.convert(read_array(files, VALUES_FILE, n), list[list[float] | None])
    except (msgspec.ValidationError, OverflowError) as error:
        raise fault from error
    if any(row is not None and len(row) != len(names) for row in rows):
        raise fault
    values = np.array([row or [0.0] * len(names) for row in rows], dtype=np.float64)
    if np.abs(values).max(initial=0) > MAX_MAGNITUDE:
        raise fault
    return values, np.array([row is None for row in rows], dtype=bool)


def _mean(at: int, sums: Floats) -> Floats:
    return ratio(sums[at], sums[-1])
