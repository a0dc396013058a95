"""A whole task in one file: the share of predicted numbers that lie within a margin of the truth."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from evalledger.verify.tasks.interface import SHARE, MetricTraits, Scored, settings_of
from evalledger.verify.tasks.tables.item_sums import ItemSums
from evalledger.verify.tasks.tables.rows import phases
from evalledger.verify.tasks.tables.settled import SettledTable, read_truth
from evalledger.verify.tasks.tables.task import TableSettings, TableTask, common_columns

METRICS = {"hit_rate": MetricTraits(higher_is_better=True, failure_value=0.0, span=SHARE)}


class Settings(TableSettings):
    margin: Annotated[float, Meta(gt=0, description="How near counts as a hit.")] = 1.0


def read_predictions(items, files):
    table = SettledTable(files, len(items), ["value.npy"], absent="missing.npy")
    return table.values("value.npy"), table.absent


class DartsScorer:
    def __init__(self, rules, items, truth):
        self.items, self.settings = items, settings_of(rules, Settings)
        table, layout = read_truth(rules, common_columns(self.settings), truth, len(items))
        self.truth, self.rows = table.values("value.npy"), phases(rules, METRICS, items, layout)

    def score(self, candidate):
        values, missing = read_predictions(self.items, candidate.predictions)
        rows = self.rows[candidate.final]
        hits = rows.pick(np.abs(values - self.truth) <= self.settings.margin)
        sums = ItemSums(terms=[hits * 1.0, np.ones(rows.n)], metrics={"hit_rate": lambda sums: sums[0] / sums[1]})
        return Scored(rows.measure(sums, missing, list(METRICS)))


class Darts(TableTask):
    name, settings, metrics = "darts", Settings, METRICS

    def scorer(self, rules, items, truth):
        return DartsScorer(rules, items, truth)

    def check_predictions(self, rules, items, files):
        read_predictions(items, files)
