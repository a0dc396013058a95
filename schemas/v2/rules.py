"""A benchmark's published rules."""

from typing import Annotated, Any

from msgspec import Meta, field

from evalledger.schemas.manifest import (
    MAX_ITEMS,
    Comparison,
    Enrolment,
    Feedback,
    Hours,
    Leak,
    Resamples,
    Split,
    Visibility,
)
from evalledger.schemas.primitives import Digest, Name, Positive, Record, Seed, Text, Time

RULES_VERSION = 2


class Metric(Record):
    name: Name
    higher_is_better: bool
    failure_value: float | None


class TaskRules(Record, dict=True, gc=True):
    """Which task scores a benchmark, in which version of its definition, and with what settings."""

    name: Name
    version: Positive
    settings: dict[Name, Any]


class Rules(Record, kw_only=True, omit_defaults=True):
    """The rules as published. A key is left out at the value given here, which is what its absence means for ever.

    `items`, `frozen` and the values of `development_truth` name public artifacts: the ids, one a line, and file lists.
    """

    id: Name
    rules_version: Positive
    task: TaskRules
    item_count: Annotated[int, Meta(ge=0, le=MAX_ITEMS)]
    visibility: Visibility
    feedback: Feedback
    enrolment: Enrolment
    bootstrap_samples: Resamples
    bootstrap_seed: Seed
    comparison: Comparison
    title: Text | None = None
    source_url: Text | None = None
    items: Digest | None = None
    primary_metric: Metric | None = None
    evaluation_data: list[Text] | None = None
    development_truth: dict[Name, Digest] = field(default_factory=dict)
    frozen: Digest | None = None
    prospective: bool = False
    closes_at: Time | None = None
    max_submissions: Positive | None = None
    max_per_day: Positive | None = None
    ranked_per_team: Positive | None = None
    opening_hours: Hours | None = None
    split: Split | None = None
    accepted_leaks: list[Leak] = field(default_factory=list)
