"""A benchmark's manifest: its rules as an organiser writes them. A ScrolIQ dataset manifest is one."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from evalledger.schemas.primitives import Name, Positive, Record, Seed, Text

MAX_CLASSES = 10_000
MAX_ITEMS = 50_000_000

Visibility = Literal["private_blind", "public"]
Feedback = Literal["none", "scores"]
Comparison = Literal["overlap", "paired"]
Enrolment = Literal["invited", "open"]
Split = Literal["required", "none"]
Leak = Literal["ids", "order", "classes"]

Share = Annotated[float, Meta(ge=0, le=1)]
Resamples = Annotated[int, Meta(ge=100, le=100_000)]
Hours = Annotated[int, Meta(ge=1, le=24 * 366)]
SeedInput = Annotated[int, Meta(ge=0)] | Seed


class PrimaryMetric(Record, omit_defaults=True):
    """The metric that ranks. Direction and failure value default to the metric's own."""

    name: Name
    higher_is_better: bool | None = None
    failure_value: float | None = None


class Region(Record, omit_defaults=True):
    """A held-out region, with the topology gates that a predicted surface must pass."""

    id: Name
    max_prediction_components: Positive | None = None
    min_largest_component_fraction: Share | None = None


class DevelopmentPart(Record):
    """Public truth that models may be developed on: a file or folder, relative to the manifest."""

    id: Name
    path: Text


class BaseManifest(Record, omit_defaults=True):
    """The keys of a manifest that no task owns. A whole manifest also has a key for each task's settings."""

    id: Name
    task: str
    schema_version: Literal[1] | None = None
    title: Text | None = None
    source_url: Text | None = None
    items: Text | list[Text] | None = None
    regions: Annotated[list[Region], Meta(min_length=1)] | None = None
    primary_metric: PrimaryMetric | None = None
    scorer: Text | None = None
    """`builtin`, `external`, a scorer file relative to the manifest, or the name of a shipped one."""
    held_out: Literal[True] | None = None
    evaluation_data: list[Text] | None = None
    development_truth: list[DevelopmentPart] | None = None
    freeze: list[Text] | None = None
    visibility: Visibility | None = None
    feedback: Feedback | None = None
    prospective: bool | None = None
    closes_at: Annotated[datetime, Meta(tz=True)] | None = None
    max_submissions: Positive | None = None
    max_per_day: Positive | None = None
    ranked_per_team: Positive | None = None
    opening_hours: Hours | None = None
    split: Split | None = None
    accepted_leaks: list[Leak] | None = None
    enrolment: Enrolment | None = None
    bootstrap_samples: Resamples | None = None
    bootstrap_seed: SeedInput | None = None
    comparison: Comparison | None = None
