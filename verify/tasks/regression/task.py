"""The definition of task `regression`."""

__lazy_modules__ = ["evalledger.verify.tasks.regression.scorer"]


from collections.abc import Iterator

from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import (
    Files,
    Incoherence,
    Scorer,
)
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regression.metrics import METRICS, OF_RANKS, V1_METRICS
from evalledger.verify.tasks.regression.scorer import RegressionScorer, read_predictions
from evalledger.verify.tasks.tables.task import TableTask, TargetSettings


class Regression(TableTask):
    name = "regression"
    versions = (2,)
    settings = TargetSettings
    metrics = METRICS
    v1_metrics = V1_METRICS

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        if self.columns(rules).weight_column and (metric := rules.primary_metric) and metric.name in OF_RANKS:
            yield "weight_column", f"{metric.name} has no agreed weighted form; drop the weights, or rank by pearson"
        yield from super().incoherences(rules)

    def scorer(self, rules: Rules, items: Items, truth: Files) -> Scorer:
        return RegressionScorer(rules, items, truth)

    def check_predictions(self, rules: Rules, items: Items, files: Files) -> None:
        read_predictions(rules, items, files)
