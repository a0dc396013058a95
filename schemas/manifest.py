"""A benchmark's rules: the manifest as a user writes it, and the same rules with every default written out."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, field

from evalledger.schemas.primitives import Digest, Name, Positive, Record, Seed, Text, Time

RULES_VERSION = 2
SCORER_VERSION = 2
MAX_CLASSES = 10_000
MAX_ITEMS = 50_000_000

TaskName = Literal["classification", "regression", "ink", "geometry", "segmentation", "none"]
Visibility = Literal["private_blind", "public"]
Feedback = Literal["none", "scores"]
Comparison = Literal["overlap", "paired"]
Enrolment = Literal["invited", "open"]
ScorerKind = Literal["builtin", "external"]
Split = Literal["required", "none"]
Leak = Literal["ids", "order", "classes"]

Share = Annotated[float, Meta(ge=0, le=1)]
Distance = Annotated[float, Meta(ge=0)]
Resamples = Annotated[int, Meta(ge=100, le=100_000)]
Repeats = Annotated[int, Meta(ge=1, le=100_000)]
Budgets = Annotated[list[Annotated[float, Meta(gt=0, le=1)]], Meta(min_length=1, max_length=100)]
Classes = Annotated[list[Text], Meta(min_length=2, max_length=MAX_CLASSES)]
Tolerance = Annotated[float, Meta(ge=0, le=0.5)]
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


class ReviewRequest(Record, omit_defaults=True):
    """Asks for the review queue. An empty object takes the defaults."""

    budgets: Budgets | None = None
    repeats: Repeats | None = None
    seed: SeedInput | None = None


class DevelopmentPart(Record):
    """Public truth that models may be developed on: a file or folder, relative to the manifest."""

    id: Name
    path: Text


class Manifest(Record, omit_defaults=True):
    """What an organiser writes. A ScrolIQ dataset manifest is one of these."""

    id: Name
    task: TaskName
    schema_version: Literal[1] | None = None
    title: Text | None = None
    source_url: Text | None = None
    items: Text | list[Text] | None = None
    classes: Classes | None = None
    regions: Annotated[list[Region], Meta(min_length=1)] | None = None
    primary_metric: PrimaryMetric | None = None
    scorer: ScorerKind | None = None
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
    group_by: Text | None = None
    bootstrap_samples: Resamples | None = None
    bootstrap_seed: SeedInput | None = None
    comparison: Comparison | None = None
    probability_tolerance: Tolerance | None = None
    review: ReviewRequest | None = None
    threshold: Share | None = None
    tolerance_voxels: Distance | None = None
    max_vertices_per_surface: Positive | None = None


class Metric(Record):
    name: Name
    higher_is_better: bool
    failure_value: float | None


class ReviewRules(Record):
    budgets: Budgets
    repeats: Repeats
    seed: Seed


class Gate(Record):
    max_prediction_components: Positive | None
    min_largest_component_fraction: Share | None


class TaskSettings(Record, omit_defaults=True):
    """The settings of one task. `task` says which kind of regions an external scorer scores."""

    task: TaskName | None = None
    classes: Classes | None = None
    gates: dict[Name, Gate] = field(default_factory=dict)
    group_by: Text | None = None
    probability_tolerance: Tolerance | None = None
    review: ReviewRules | None = None
    threshold: Share | None = None
    tolerance_voxels: Distance | None = None
    max_vertices_per_surface: Positive | None = None


class TaskRules(Record):
    """Which task scores a benchmark, in which version of its definition, and with what settings."""

    name: Literal[TaskName, "external"]
    version: Positive
    settings: TaskSettings


class Rules(Record, kw_only=True, omit_defaults=True):
    """The rules as published. A key is left out at the value given here, which is what its absence means for ever.

    `items`, `frozen` and the values of `development_truth` name public artifacts: the ids, one a line, and file lists.
    """

    id: Name
    rules_version: Positive
    task_rules: TaskRules = field(name="task")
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

    @property
    def task(self) -> str:
        return self.task_rules.settings.task or self.task_rules.name

    @property
    def scorer(self) -> ScorerKind:
        return "external" if self.task_rules.name == "external" else "builtin"

    @property
    def scorer_version(self) -> int:
        return self.task_rules.version

    @property
    def classes(self) -> list[str] | None:
        return self.task_rules.settings.classes

    @property
    def gates(self) -> dict[str, Gate]:
        return self.task_rules.settings.gates

    @property
    def group_by(self) -> str | None:
        return self.task_rules.settings.group_by

    @property
    def probability_tolerance(self) -> float | None:
        return self.task_rules.settings.probability_tolerance

    @property
    def review(self) -> ReviewRules | None:
        return self.task_rules.settings.review

    @property
    def threshold(self) -> float | None:
        return self.task_rules.settings.threshold

    @property
    def tolerance_voxels(self) -> float | None:
        return self.task_rules.settings.tolerance_voxels

    @property
    def max_vertices_per_surface(self) -> int | None:
        return self.task_rules.settings.max_vertices_per_surface
