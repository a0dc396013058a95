"""A benchmark's rules as format 1 spells them, and what they mean in today's terms."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from evalledger.schemas import entries, manifest
from evalledger.schemas.manifest import (
    MAX_ITEMS,
    Classes,
    Distance,
    Gate,
    Metric,
    Resamples,
    ReviewRules,
    Share,
    Tolerance,
)
from evalledger.schemas.primitives import Digest, Name, Positive, Record, Seed, Text, Time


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
    classes: Classes | None
    gates: dict[Name, Gate]
    primary_metric: Metric | None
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
    probability_tolerance: Tolerance | None
    review: ReviewRules | None
    threshold: Share | None
    tolerance_voxels: Distance | None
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
        settings = {key: fields.pop(key) for key in manifest.TaskSettings.__struct_fields__ if key in fields}
        if scorer == "external":
            name, settings["task"] = scorer, name
        task = manifest.TaskRules(name, version, manifest.TaskSettings(**settings))
        return entries.Publication(self.nonce, manifest.Rules(task_rules=task, **fields), self.manifest)
