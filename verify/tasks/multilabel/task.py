"""The definition of task `multilabel`."""

__lazy_modules__ = ["evalledger.verify.tasks.multilabel.scorer"]

from collections.abc import Iterator
from dataclasses import replace

from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import Files, Incoherence, Scorer
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.multilabel.metrics import METRICS
from evalledger.verify.tasks.multilabel.scorer import MultilabelScorer, read_predictions
from evalledger.verify.tasks.tables.task import Columns, TableTask, TargetSettings


class Multilabel(TableTask):
    name = "multilabel"
    versions = (2,)
    settings = TargetSettings
    metrics = METRICS

    def columns(self, rules: Rules) -> Columns:
        return replace(super().columns(rules), binary_targets=True)

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        if not self.columns(rules).targets:
            remedy = "give each label a column of 0 and 1, not a list of tags in one cell, or name them with --targets"
            yield "targets", f"task multilabel has no labels: {remedy}"
        yield from super().incoherences(rules)

    def has_wrong_answer(self, metric: str) -> bool:
        return True

    def scorer(self, rules: Rules, items: Items, truth: Files) -> Scorer:
        return MultilabelScorer(rules, self.columns(rules), items, truth)

    def check_predictions(self, rules: Rules, items: Items, files: Files) -> None:
        read_predictions(self.columns(rules), items, files)
