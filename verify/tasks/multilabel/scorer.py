"""The scorer of task `multilabel`."""

import numpy as np

from evalledger.schemas.errors import Malformed
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.stats.numeric import Flags, Floats, transposed
from evalledger.verify.tasks.arrays import VALUES
from evalledger.verify.tasks.interface import Candidate, Files, Scored
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.multilabel.labelled import Label, Labelled
from evalledger.verify.tasks.multilabel.metrics import METRICS, OVER_COLUMNS
from evalledger.verify.tasks.tables.rows import phases
from evalledger.verify.tasks.tables.scored_label import with_worst
from evalledger.verify.tasks.tables.settled import SettledTable, read_truth, refuse_unknown
from evalledger.verify.tasks.tables.task import Columns


class MultilabelScorer:
    def __init__(self, rules: Rules, columns: Columns, items: Items, truth: Files) -> None:
        self._columns, self._items, self._targets = columns, items, columns.targets or []
        table, layout = read_truth(rules, columns, truth, len(items))
        values = table.array("value.npy", VALUES, len(self._targets))
        flags = values == 1
        if np.count_nonzero(flags) + np.count_nonzero(values == 0) != values.size:
            raise Malformed("value.npy holds a label that is neither 0 nor 1")
        self._rows = phases(rules, METRICS, items, layout)
        self._truth = {rows: transposed(rows.pick(flags)) for rows in set(self._rows.values())}

    def score(self, candidate: Candidate) -> Scored:
        refuse_unknown(candidate.attachments, [])
        values, missing = read_predictions(self._columns, self._items, candidate.predictions)
        rows = self._rows[candidate.final]
        if not rows.n:
            return Scored(rows.measure(None, missing, list(METRICS)))
        absent = None if missing is None else rows.pick(missing)
        labels = [
            Label(truth=truth, scores=with_worst(scores, truth, absent), missing_is_wrong=rows.missing_is_wrong)
            for truth, scores in zip(self._truth[rows], transposed(rows.pick(values)), strict=True)
        ]
        labelled = rows.weighted(Labelled(labels))
        measurement = rows.measure_weighted(labelled, missing, list(METRICS))
        measurement.targets = rows.by_target(self._targets, labelled.labels, missing, [*OVER_COLUMNS, "f1"])
        return Scored(measurement)


def read_predictions(columns: Columns, items: Items, files: Files) -> tuple[Floats, Flags | None]:
    table = SettledTable(files, len(items), ["value.npy"], absent="missing.npy")
    values = table.array("value.npy", VALUES, len(columns.targets or ()))
    if not (values.min(initial=0) >= 0 and values.max(initial=0) <= 1):
        raise Malformed("value.npy holds a value that is not a probability")
    return values, table.absent
