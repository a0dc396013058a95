"""The definition of task `classification`."""

__lazy_modules__ = ["evalledger.verify.tasks.classification.scorer", "evalledger.verify.tasks.classification.sections"]

from collections.abc import Iterator
from typing import Any

from evalledger.schemas.manifest import BaseManifest
from evalledger.schemas.report import Measurement
from evalledger.schemas.v2.rules import Rules, TaskRules
from evalledger.verify.tasks.classification.scorer import ClassificationScorer, read_predictions
from evalledger.verify.tasks.classification.sections import sections
from evalledger.verify.tasks.classification.settings import (
    METRICS,
    OF_POSITIVE,
    V1_METRICS,
    Settings,
    columns_of,
    evident_positive,
    top_k,
)
from evalledger.verify.tasks.interface import (
    Files,
    Incoherence,
    Scorer,
)
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.sections import Section
from evalledger.verify.tasks.tables.task import Columns, TableTask


class Classification(TableTask):
    name = "classification"
    versions = (2,)
    settings = Settings
    metrics = METRICS
    v1_metrics = V1_METRICS
    has_classes = True
    leak_checks = ("ids", "order", "classes")

    def columns(self, rules: Rules) -> Columns:
        return columns_of(rules)

    def resolve(self, manifest: BaseManifest, settings: dict[str, Any]) -> TaskRules:
        if positive := evident_positive(settings.get("classes", [])):
            settings = {"positive_class": positive} | settings
        return super().resolve(manifest, settings)

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        if not (classes := columns_of(rules).classes):
            yield "classes", "list the classes, or take the items from a table with a label column"
        elif len(set(classes)) != len(classes):
            yield "classes", "a class is repeated"
        elif rules.rules_version > 1 and rules.primary_metric:
            yield from _metric_incoherences(rules.primary_metric.name, classes, columns_of(rules).positive_class)
        yield from super().incoherences(rules)

    def has_wrong_answer(self, metric: str) -> bool:
        return metric != "ece"

    def scorer(self, rules: Rules, items: Items, truth: Files) -> Scorer:
        return ClassificationScorer(rules, items, truth)

    def check_predictions(self, rules: Rules, items: Items, files: Files) -> None:
        read_predictions(rules, items, files)

    def sections(self, rules: Rules, report: Measurement) -> list[Section]:
        return [*super().sections(rules, report), *sections(columns_of(rules).classes or [], report)]


def _metric_incoherences(metric: str, classes: list[str], positive: str | None) -> Iterator[Incoherence]:
    if positive is not None and positive not in classes:
        yield "positive_class", f"{positive!r} is not one of the classes"
    if positive is None and (metric in OF_POSITIVE or (metric == "average_precision" and len(classes) == 2)):
        yield "positive_class", f"{metric} is about one class; say which with --positive-class"
    if (k := top_k(metric)) and k >= len(classes):
        yield "primary_metric.name", f"with {len(classes)} classes, every answer would be right under {metric}"
