"""The definition of task `regression`."""

__lazy_modules__ = ["evalledger.verify.tasks.regression.scorer"]


from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import (
    Files,
    Scorer,
)
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regression.metrics import METRICS
from evalledger.verify.tasks.regression.scorer import RegressionScorer, read_predictions
from evalledger.verify.tasks.tables.task import TableTask, TargetSettings


class Regression(TableTask):
    name = "regression"
    versions = (2,)
    settings = TargetSettings
    metrics = METRICS

    def scorer(self, rules: Rules, items: Items, truth: Files) -> Scorer:
        return RegressionScorer(rules, items, truth)

    def check_predictions(self, rules: Rules, items: Items, files: Files) -> None:
        read_predictions(items, files)
