"""The scorer of task `regression`."""

import numpy as np

from evalledger.schemas.errors import Malformed
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.stats.numeric import Flags, Floats, transposed
from evalledger.verify.tasks.interface import Candidate, Files, Scored, settings_of
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regression.metrics import METRICS, V1_METRICS
from evalledger.verify.tasks.regression.regressed import Column, Regressed
from evalledger.verify.tasks.tables.means import OverColumns
from evalledger.verify.tasks.tables.rows import ScoredRows, phases
from evalledger.verify.tasks.tables.settled import SettledTable, read_truth, refuse_unknown
from evalledger.verify.tasks.tables.task import TargetSettings, common_columns


class RegressionScorer:
    def __init__(self, rules: Rules, items: Items, truth: Files) -> None:
        columns = common_columns(settings_of(rules, TargetSettings))
        self._rules, self._items, self._targets = rules, items, columns.targets
        table, layout = read_truth(rules, columns, truth, len(items))
        values = _values(rules, items, table)
        self._rows = phases(rules, METRICS, items, layout)
        self._truth = {rows: _columns(rows, values) for rows in self._rows.values()}

    def score(self, candidate: Candidate) -> Scored:
        refuse_unknown(candidate.attachments, [])
        values, missing = read_predictions(self._rules, self._items, candidate.predictions)
        rows, names = self._rows[candidate.final], list(V1_METRICS if self._rules.rules_version == 1 else METRICS)
        if not rows.n:
            return Scored(rows.measure(None, missing, names))
        columns = list(map(Regressed, self._truth[rows], _columns(rows, values), strict=True))
        if self._targets is None:
            return Scored(rows.measure(columns[0], missing, names))
        mean = rows.weighted(OverColumns(columns, rows.n))
        measurement = rows.measure_weighted(mean, missing, names)
        measurement.targets = rows.by_target(self._targets, mean.parts, missing, names)
        return Scored(measurement)


def read_predictions(rules: Rules, items: Items, files: Files) -> tuple[Floats, Flags | None]:
    table = SettledTable(files, len(items), ["value.npy"], absent="missing.npy")
    return _values(rules, items, table), table.absent


def _values(rules: Rules, items: Items, table: SettledTable) -> Floats:
    targets = settings_of(rules, TargetSettings).targets
    values = table.values("value.npy", *([len(targets)] if targets else []))
    if rules.primary_metric and rules.primary_metric.name == "rmsle" and values.min(initial=0) <= -1:
        place = tuple(np.argwhere(values <= -1)[0])
        raise Malformed(f"rmsle needs values above -1, and the item {items.ids[place[0]]!r} has {values[place]:g}")
    return values


def _columns(rows: ScoredRows, values: Floats) -> list[Column]:
    chosen = rows.pick(values)
    return [Column(chosen)] if values.ndim == 1 else list(map(Column, transposed(chosen)))
