"""From a manifest to rules: the defaults, and which settings go together.

The writer resolves a manifest with this code, and the auditor holds a publication against the same code.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.manifest import (
    RULES_VERSION,
    SCORER_VERSION,
    Gate,
    Manifest,
    Metric,
    PrimaryMetric,
    ReviewRequest,
    ReviewRules,
    Rules,
    ScorerKind,
    TaskRules,
    TaskSettings,
)
from evalledger.schemas.primitives import Digest, format_time
from evalledger.verify.record import is_real_time
from evalledger.verify.scoring.task import MetricTraits, task_named

TABLE_RESAMPLES = 2_000
REGION_RESAMPLES = 10_000
SUBMISSIONS_PER_DAY = 5
RANKED_PER_TEAM = 1
OPENING_HOURS = 48
DEFAULT_REVIEW = ReviewRules(budgets=[0.05, 0.1, 0.2, 0.4], repeats=1_000, seed="20260912")

# Settings that only some tasks use, with their default under each. A missing task may not set the field.
_TASK_SETTINGS: dict[str, dict[str, Any]] = {
    "classes": {"classification": None},
    "review": {"classification": None},
    "probability_tolerance": {"classification": 0.05},
    "group_by": {"classification": None, "regression": None},
    "threshold": {"ink": 0.5},
    "tolerance_voxels": {"geometry": None, "segmentation": None},
    "max_vertices_per_surface": {"segmentation": 20_000_000},
}


def is_table_task(task: str) -> bool:
    return task != "none" and task_named(task).layout == "table"


def resolve(
    manifest: Manifest,
    *,
    items: Digest | None,
    item_count: int,
    frozen: Digest | None = None,
    development_truth: dict[str, Digest] | None = None,
    file: str | None = None,
) -> Rules:
    """Write out every default. Raises `BadInput` with all the settings that do not go together."""
    settings = {
        field: _given(getattr(manifest, field), defaults.get(manifest.task))
        for field, defaults in _TASK_SETTINGS.items()
    }
    settings["review"] = _resolve_review(manifest.review)
    task = TaskRules(manifest.task, SCORER_VERSION, TaskSettings(gates=_gates(manifest), **settings))
    if (manifest.scorer or _default_scorer(manifest)) == "external":
        task.name, task.settings.task = "external", manifest.task
    blind = manifest.visibility != "public"
    feedback = blind and manifest.feedback == "scores"
    rules = Rules(
        id=manifest.id,
        task_rules=task,
        rules_version=RULES_VERSION,
        title=manifest.title,
        source_url=manifest.source_url,
        items=items,
        item_count=item_count,
        primary_metric=_resolve_metric(manifest.task, manifest.primary_metric),
        evaluation_data=manifest.evaluation_data,
        development_truth=development_truth or {},
        frozen=frozen,
        visibility=manifest.visibility or "private_blind",
        feedback=manifest.feedback or "none",
        prospective=bool(manifest.prospective),
        closes_at=_deadline(manifest),
        max_submissions=manifest.max_submissions,
        max_per_day=manifest.max_per_day or (SUBMISSIONS_PER_DAY if feedback else None),
        ranked_per_team=manifest.ranked_per_team or (None if manifest.task == "none" else RANKED_PER_TEAM),
        opening_hours=manifest.opening_hours or (OPENING_HOURS if blind else None),
        split=manifest.split or ("required" if feedback and manifest.task != "none" else None),
        enrolment=manifest.enrolment or "invited",
        bootstrap_samples=manifest.bootstrap_samples
        or (TABLE_RESAMPLES if is_table_task(manifest.task) else REGION_RESAMPLES),
        bootstrap_seed=str(manifest.bootstrap_seed or 0),
        comparison=manifest.comparison or ("paired" if is_table_task(manifest.task) else "overlap"),
        accepted_leaks=sorted(set(manifest.accepted_leaks or ())),
    )
    problems = [Problem(message, file, path=f"$.{field}") for field, message in incoherences(rules)]
    if problems:
        raise BadInput(problems)
    return rules


def incoherences(rules: Rules) -> Iterator[tuple[str, str]]:
    """Each field that contradicts another, and how."""
    if (rules.scorer == "external") != (rules.task_rules.settings.task is not None):
        yield "task", "an external scorer, and no other, names the task that it scores"
        return
    for field, defaults in _TASK_SETTINGS.items():
        if rules.task not in defaults and getattr(rules, field) is not None:
            yield field, f"task {rules.task} does not use {field}"
        elif defaults.get(rules.task) is not None and getattr(rules, field) is None:
            yield field, f"task {rules.task} needs {field}"
    yield from _schedule_incoherences(rules)
    yield from _split_incoherences(rules)
    if (rules.items is None) != (rules.item_count == 0):
        yield "items", "there are no items"
    if rules.task == "none":
        if rules.primary_metric or rules.scorer == "external":
            yield "primary_metric", "task none has no score"
        return
    table = is_table_task(rules.task)
    if rules.items is None:
        yield ("items", "name the table of items") if table else ("regions", "list the regions")
    if rules.task == "classification" and not rules.classes:
        yield "classes", "list the classes, or take the items from a table with a label column"
    if rules.classes and len(set(rules.classes)) != len(rules.classes):
        yield "classes", "a class is repeated"
    if rules.gates and rules.task != "segmentation":
        yield "regions", "only task segmentation has topology gates"
    if table and rules.scorer == "external":
        yield "scorer", "only region tasks take an external scorer"
    yield from _metric_incoherences(rules, table)


def contradictions(manifest: Manifest, rules: Rules) -> Iterator[str]:
    """The fields in which a manifest says one thing and the published rules another."""
    stated: dict[str, Any] = msgspec.to_builtins(manifest)
    fields = [field for field in Manifest.__struct_fields__ if hasattr(rules, field)]
    published: dict[str, Any] = {field: msgspec.to_builtins(getattr(rules, field)) for field in fields}
    if manifest.closes_at:
        stated["closes_at"] = _deadline(manifest)
    if "bootstrap_seed" in stated:
        stated["bootstrap_seed"] = str(stated["bootstrap_seed"])
    if "seed" in stated.get("review", ()):
        stated["review"]["seed"] = str(stated["review"]["seed"])
    for field in sorted((stated.keys() & published.keys()) - {"items", "development_truth", "accepted_leaks"}):
        value, found = stated[field], published[field]
        if not (found and value.items() <= found.items() if isinstance(value, dict) else value == found):
            yield field
    if manifest.regions and _gates(manifest) != rules.gates:
        yield "regions"
    if not {part.id for part in manifest.development_truth or ()} <= rules.development_truth.keys():
        yield "development_truth"
    if not set(manifest.accepted_leaks or ()) <= set(rules.accepted_leaks):
        yield "accepted_leaks"
    if manifest.freeze and rules.frozen is None:
        yield "freeze"


def _schedule_incoherences(rules: Rules) -> Iterator[tuple[str, str]]:
    if rules.closes_at and not is_real_time(rules.closes_at):
        yield "closes_at", "there is no such time"
    if rules.prospective and not rules.closes_at:
        yield "closes_at", "a prospective benchmark needs a deadline"
    if rules.prospective and rules.feedback == "scores":
        yield "feedback", "a prospective benchmark has no truth to give feedback from while it is open"
    if rules.visibility == "public" and rules.closes_at:
        yield "closes_at", "a public benchmark does not close by itself"


def _split_incoherences(rules: Rules) -> Iterator[tuple[str, str]]:
    if rules.split == "required" and not is_table_task(rules.task):
        yield (
            "split",
            f"task {rules.task} has no split, so feedback would be on the final items; for practice, give --split none",
        )
    elif rules.split == "required" and rules.prospective and rules.feedback == "none":
        yield "split", "the truth of a prospective benchmark comes too late to fix a split"
    elif rules.split == "required" and rules.item_count == 1:
        yield "split", "one item cannot be split"
    if rules.rules_version > 1 and gives_feedback(rules) and rules.split is None:
        yield "split", "with feedback, the rules must say whether there is a split"


def gives_feedback(rules: Rules) -> bool:
    """Whether scores of a sealed truth may be published while submissions are open."""
    return rules.feedback == "scores" and rules.visibility != "public" and rules.task != "none"


def _metric_incoherences(rules: Rules, table: bool) -> Iterator[tuple[str, str]]:
    metric, known = rules.primary_metric, task_named(rules.task).metrics
    if metric is None:
        yield "primary_metric", "name the metric; one from an external scorer also needs higher_is_better"
        return
    if not table and metric.failure_value is None:
        yield "primary_metric.failure_value", f"say what a failed region scores under {metric.name}"
    if rules.scorer == "external":
        return
    if metric.name not in known:
        yield "primary_metric.name", f"task {rules.task} has no metric {metric.name}; choose from {', '.join(known)}"
    elif metric.higher_is_better != known[metric.name].higher_is_better:
        yield "primary_metric.higher_is_better", f"this would rank the worst {metric.name} first"
    if rules.task in _TASK_SETTINGS["tolerance_voxels"] and rules.tolerance_voxels is None:
        yield "tolerance_voxels", f"the built-in {rules.task} scorer needs tolerance_voxels"


def _resolve_metric(task: str, asked: PrimaryMetric | None) -> Metric | None:
    known = {} if task == "none" else task_named(task).metrics
    if asked is None and not known:
        return None
    asked = asked or PrimaryMetric(next(iter(known)))
    if asked.name not in known and asked.higher_is_better is None and known and not is_table_task(task):
        return None  # the direction of an external metric is never guessed
    traits = known.get(asked.name, MetricTraits(higher_is_better=True, failure_value=None))
    return Metric(
        asked.name,
        _given(asked.higher_is_better, traits.higher_is_better),
        _given(asked.failure_value, traits.failure_value),
    )


def _default_scorer(manifest: Manifest) -> ScorerKind:
    """A region benchmark that the built-in scorer cannot score as written is scored from region results."""
    if manifest.task == "none" or is_table_task(manifest.task) or manifest.primary_metric is None:
        return "builtin"
    lacks_tolerance = manifest.task in _TASK_SETTINGS["tolerance_voxels"] and manifest.tolerance_voxels is None
    unknown = manifest.primary_metric.name not in task_named(manifest.task).metrics
    return "external" if unknown or lacks_tolerance else "builtin"


def _resolve_review(asked: ReviewRequest | None) -> ReviewRules | None:
    if asked is None:
        return None
    return ReviewRules(
        budgets=asked.budgets or DEFAULT_REVIEW.budgets,
        repeats=asked.repeats or DEFAULT_REVIEW.repeats,
        seed=DEFAULT_REVIEW.seed if asked.seed is None else str(asked.seed),
    )


def _deadline(manifest: Manifest) -> str | None:
    try:
        return format_time(manifest.closes_at) if manifest.closes_at else None
    except OverflowError as error:
        raise BadInput(Problem("in UTC this is outside the years 1 to 9999", path="$.closes_at")) from error


def _gates(manifest: Manifest) -> dict[str, Gate]:
    gates = {r.id: Gate(r.max_prediction_components, r.min_largest_component_fraction) for r in manifest.regions or ()}
    return {region: gate for region, gate in gates.items() if gate != Gate(None, None)}


def _given[T](value: T | None, default: T) -> T:
    return default if value is None else value
