"""A benchmark's rules as format 1 spells them, and what they mean in today's terms."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from evalledger.schemas import entries
from evalledger.schemas.manifest import MAX_CLASSES, MAX_ITEMS, Resamples, Share
from evalledger.schemas.primitives import Digest, Name, Positive, Record, Seed, Text, Time
from evalledger.schemas.v2 import rules as v2

_SETTINGS = (
    "classes",
    "gates",
    "group_by",
    "probability_tolerance",
    "review",
    "threshold",
    "tolerance_voxels",
    "max_vertices_per_surface",
)


class Review(Record):
    budgets: Annotated[list[Annotated[float, Meta(gt=0, le=1)]], Meta(min_length=1, max_length=100)]
    repeats: Annotated[int, Meta(ge=1, le=100_000)]
    seed: Seed


class Gate(Record):
    max_prediction_components: Positive | None
    min_largest_component_fraction: Share | None


class Rules(Record):
    """No field has a default. A setting that the task does not use is null or empty."""

    id: Name
    task: Literal["classification", "regression", "ink", "geometry", "segmentation", "none"]
    rules_version: Positive
    scorer_version: Positive
    title: Text | None
    source_url: Text | None
    items: Digest | None
    item_count: Annotated[int, Meta(ge=0, le=MAX_ITEMS)]
    classes: Annotated[list[Text], Meta(min_length=2, max_length=MAX_CLASSES)] | None
    gates: dict[Name, Gate]
    primary_metric: v2.Metric | None
    scorer: Literal["builtin", "external"]
    evaluation_data: list[Text] | None
    development_truth: dict[Name, Digest]
    frozen: Digest | None
    visibility: Literal["private_blind", "public"]
    feedback: Literal["none", "scores"]
    prospective: bool
    closes_at: Time | None
    max_submissions: Positive | None
    enrolment: Literal["invited", "open"]
    group_by: Text | None
    bootstrap_samples: Resamples
    bootstrap_seed: Seed
    comparison: Literal["overlap", "paired"]
    probability_tolerance: Annotated[float, Meta(ge=0, le=0.5)] | None
    review: Review | None
    threshold: Share | None
    tolerance_voxels: Annotated[float, Meta(ge=0)] | None
    max_vertices_per_surface: Positive | None


class Publication(entries.Body):
    """The body of a `publish` entry."""

    kind = "publish"
    rules: Rules
    manifest: Digest | None

    def upgraded(self) -> entries.Publication:
        """The same publication in today's shape. Every rule that format 1 lacks is absent, and so does not apply."""
        fields = msgspec.structs.asdict(self.rules)
        name, version, scorer = (fields.pop(key) for key in ("task", "scorer_version", "scorer"))
        settings = {
            key: value for key in _SETTINGS if (value := msgspec.to_builtins(fields.pop(key))) not in (None, {})
        }
        if scorer == "external":
            name, settings["task"] = scorer, name
        rules = v2.Rules(task=v2.TaskRules(name, version, settings), **fields)
        return entries.Publication(self.nonce, rules, self.manifest)
