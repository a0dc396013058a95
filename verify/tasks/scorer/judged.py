"""Task `judged`: a judge or a test suite gives values for each item, so only their means are recomputed."""

__lazy_modules__ = ["evalledger.verify.tasks.scorer.values"]

from collections.abc import Iterator, Mapping
from typing import Annotated

from msgspec import Meta

from evalledger.schemas.primitives import Name
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import Files, Incoherence, MetricTraits, Scorer, settings_of
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.scorer.records import RecordTask
from evalledger.verify.tasks.scorer.settings import MAX_METRICS
from evalledger.verify.tasks.scorer.values import ValueScorer, read_submission
from evalledger.verify.tasks.tables.task import TableSettings

DEFAULT_VALUE = "score"


class Settings(TableSettings):
    values: Annotated[
        Annotated[list[Name], Meta(min_length=1, max_length=MAX_METRICS)] | None,
        Meta(description="The judge's columns of numbers, if there are several. Each one's mean is a metric."),
    ] = None


class Judged(RecordTask):
    name = "judged"
    settings = Settings
    recomputed = "aggregate"

    def is_chosen_by(self, scorer: str) -> bool:
        return scorer == "external"

    def value_names(self, rules: Rules) -> list[str]:
        primary = rules.primary_metric.name if rules.primary_metric else DEFAULT_VALUE
        return settings_of(rules, Settings).values or [primary]

    def metrics_under(self, rules: Rules) -> Mapping[str, MetricTraits]:
        higher = rules.primary_metric is None or rules.primary_metric.higher_is_better
        return dict.fromkeys(self.value_names(rules), MetricTraits(higher, None))

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        if len(names := self.value_names(rules)) != len(set(names)):
            yield "values", "a column is repeated"
        if self.columns(rules).allows_missing and rules.primary_metric and not rules.primary_metric.higher_is_better:
            yield "missing", "a missing value would count as 0, which is not wrong where lower is better"
        yield from super().incoherences(rules)

    def has_wrong_answer(self, metric: str) -> bool:
        return True

    def scorer(self, rules: Rules, items: Items, truth: Files) -> Scorer:
        return ValueScorer(rules, items, truth, self.columns(rules), self.metrics_under(rules))

    def check_predictions(self, rules: Rules, items: Items, files: Files) -> None:
        read_submission(items, files, self.value_names(rules))

    def remark(self, rules: Rules) -> str:
        return "The value of each item is the operator's word; sums, intervals and ranks were recomputed."
