"""The settings and the metrics of task `classification`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated

from msgspec import Meta, field

from evalledger.schemas.manifest import MAX_CLASSES, SeedInput
from evalledger.schemas.primitives import Record, Text
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import CORRELATION, LOSS, SHARE, MetricTraits, settings_of
from evalledger.verify.tasks.tables.task import Columns, TableSettings, common_columns

_SHARE = MetricTraits(higher_is_better=True, failure_value=0.0, span=SHARE)
_AGREEMENT = MetricTraits(higher_is_better=True, failure_value=-1.0, span=CORRELATION)
_LISTED = {
    "accuracy": _SHARE,
    "macro_f1": _SHARE,
    "balanced_accuracy": _SHARE,
    "mcc": _AGREEMENT,
    "weighted_f1": _SHARE,
    "kappa": _AGREEMENT,
    "quadratic_kappa": _AGREEMENT,
    "f1": _SHARE,
    "precision": _SHARE,
    "recall": _SHARE,
    "log_loss": MetricTraits(higher_is_better=False, failure_value=36.04365338911715, span=LOSS),  # at the clip
    "brier": MetricTraits(higher_is_better=False, failure_value=2.0, span=LOSS),
    "roc_auc": _SHARE,
    "average_precision": _SHARE,
    "ece": MetricTraits(higher_is_better=False, failure_value=1.0, span=SHARE),
    "top_2": _SHARE,
    "top_3": _SHARE,
    "top_5": _SHARE,
}


def top_k(metric: str) -> int | None:
    """The K of a metric named `top_K`."""
    return int(match[1]) if (match := re.fullmatch("top_([1-9][0-9]{0,4})", metric)) else None


class _Metrics(Mapping[str, MetricTraits]):
    """The listed metrics, and `top_K` for any other K."""

    def __getitem__(self, name: str) -> MetricTraits:
        return _SHARE if top_k(name) else _LISTED[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_LISTED)

    def __len__(self) -> int:
        return len(_LISTED)


METRICS = _Metrics()
V1_METRICS = (
    *("accuracy", "macro_f1", "balanced_accuracy", "mcc"),
    *("log_loss", "brier", "roc_auc", "average_precision", "ece"),
)
OF_POSITIVE = ("f1", "precision", "recall")
"""The metrics of the positive class."""
OF_LABELS = (*V1_METRICS[:4], "weighted_f1", "kappa", "quadratic_kappa", *OF_POSITIVE)
"""The metrics that need no probabilities."""
OF_RANKS = ("roc_auc", "average_precision")
"""The metrics that need only the order of the scores."""

_OPPOSITES = {
    *(("0", "1"), ("-1", "1"), ("-1", "+1"), ("0.0", "1.0"), ("-1.0", "1.0"), ("-", "+")),
    *(("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("negative", "positive"), ("neg", "pos")),
}


class Review(Record):
    """The review queue: how many errors are found by checking the least certain items first."""

    budgets: Annotated[
        list[Annotated[float, Meta(gt=0, le=1)]],
        Meta(min_length=1, max_length=100, description="The shares of items reviewed."),
    ] = field(default_factory=lambda: [0.05, 0.1, 0.2, 0.4])
    repeats: Annotated[int, Meta(ge=1, le=100_000, description="Random queues to compare with.")] = 1_000
    seed: Annotated[SeedInput, Meta(description="The seed of the random queues.")] = "20260912"

    def __post_init__(self) -> None:
        self.seed = str(self.seed)


class Settings(TableSettings):
    classes: Annotated[
        Annotated[list[Text], Meta(min_length=2, max_length=MAX_CLASSES)] | None,
        Meta(description="The classes, in order."),
    ] = None
    positive_class: Annotated[
        Text | None, Meta(description="The class that f1, precision, recall and a lone column of scores are about.")
    ] = None
    probability_tolerance: Annotated[float, Meta(ge=0, le=0.5, description="How far from 1 a row may sum.")] = 0.05
    review: Annotated[Review | None, Meta(description="Add the review queue to each report.")] = None


def columns_of(rules: Rules) -> Columns:
    settings, need = settings_of(rules, Settings), None
    if settings.review:
        need = "the review queue"
    elif rules.primary_metric and rules.primary_metric.name not in OF_LABELS:
        need = "the primary metric"
    of_ranks = rules.primary_metric is not None and rules.primary_metric.name in OF_RANKS and not settings.review
    return replace(
        common_columns(settings),
        classes=settings.classes,
        positive_class=settings.positive_class,
        probability_tolerance=settings.probability_tolerance,
        probabilities_needed_by=need,
        takes_scores=of_ranks and len(settings.classes or ()) == 2 and settings.positive_class is not None,
    )


def evident_positive(classes: list[str]) -> str | None:
    """The positive one of two classes, if their names leave no doubt."""
    for negative, positive in (classes, classes[::-1]) if len(classes) == 2 else ():
        if (negative.lower(), positive.lower()) in _OPPOSITES:
            return positive
    return None
