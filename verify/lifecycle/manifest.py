"""Resolve a manifest into rules: fill in the defaults, and find rules that contradict each other.

The writer resolves a manifest with this code, and the auditor holds a publication against the same code.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.schemas.manifest import BaseManifest, PrimaryMetric
from evalledger.schemas.primitives import Digest, format_time
from evalledger.schemas.v2.rules import RULES_VERSION, Metric, Rules
from evalledger.verify.record.codec import is_real_time
from evalledger.verify.tasks.interface import Incoherence, MetricTraits, Task, settings_of
from evalledger.verify.tasks.registry import manifest_type, task_label, task_named, task_of

TABLE_RESAMPLES = 2_000
REGION_RESAMPLES = 10_000
SUBMISSIONS_PER_DAY = 5
RANKED_PER_TEAM = 1
OPENING_HOURS = 48


def resolve(
    manifest: BaseManifest,
    *,
    items: Digest | None,
    item_count: int,
    frozen: Digest | None = None,
    development_truth: dict[str, Digest] | None = None,
    file: str | None = None,
    derived: Mapping[str, Any] | None = None,
) -> Rules:
    """Turn a manifest into rules, with every default written out. Raises `BadInput` for contradictions.

    `derived` are settings of the task that come from files which the manifest names.
    """
    task, stated = task_named(manifest.task), _stated_settings(manifest)
    own = {key: value for key, value in stated.items() if key in task.settings.__struct_fields__}
    filled = msgspec.to_builtins(msgspec.convert({**own, **(derived or {})}, task.settings))
    blind = manifest.visibility != "public"
    feedback = blind and manifest.feedback == "scores"
    rules = Rules(
        id=manifest.id,
        rules_version=RULES_VERSION,
        task=task.resolve(manifest, {key: value for key, value in filled.items() if value not in (None, {})}),
        title=manifest.title,
        source_url=manifest.source_url,
        items=items,
        item_count=item_count,
        evaluation_data=manifest.evaluation_data,
        development_truth=development_truth or {},
        frozen=frozen,
        visibility=manifest.visibility or "private_blind",
        feedback=manifest.feedback or "none",
        prospective=bool(manifest.prospective),
        closes_at=_deadline(manifest),
        max_submissions=manifest.max_submissions,
        max_per_day=manifest.max_per_day or (SUBMISSIONS_PER_DAY if feedback else None),
        ranked_per_team=manifest.ranked_per_team or (RANKED_PER_TEAM if task.is_scored else None),
        opening_hours=manifest.opening_hours or (OPENING_HOURS if blind else None),
        split=manifest.split or ("required" if feedback and task.is_scored else None),
        enrolment=manifest.enrolment or "invited",
        bootstrap_samples=manifest.bootstrap_samples
        or (TABLE_RESAMPLES if task.shape == "columns" else REGION_RESAMPLES),
        bootstrap_seed=str(manifest.bootstrap_seed or 0),
        comparison=manifest.comparison or ("overlap" if task.shape != "columns" and task.is_resampled else "paired"),
        accepted_leaks=sorted(set(manifest.accepted_leaks or ())),
    )
    rules.primary_metric = _resolve_metric(task, task.metrics_under(rules), manifest.primary_metric)
    faults = [(key, f"task {task.name} does not use {key}") for key in stated if key not in own]
    if manifest.scorer and not _is_scored_by(rules, manifest.scorer):
        faults.append(("scorer", f"task {task.name} does not go with this scorer; leave out the task or the scorer"))
    if problems := [_problem(key, message, file) for key, message in (*faults, *incoherences(rules))]:
        raise BadInput(problems)
    return rules


def _problem(key: str, message: str, file: str | None) -> Problem:
    """Where there is no manifest, a message that names the flag needs no path."""
    names_flag = f"--{key.replace('_', '-')}" in message
    return Problem(message, file, path=None if file is None and names_flag else f"$.{key}")


def incoherences(rules: Rules) -> Iterator[Incoherence]:
    """Each rule that contradicts another, and how. Raises `Unsupported` for a later release's task or setting."""
    task = task_of(rules)
    try:
        settings_of(rules, task.settings)
    except Malformed as error:
        yield "task", str(error)
        return
    if rules.rules_version > 1 and rules.task.version not in task.versions:
        yield "task", f"version {rules.task.version} of task {task.name} belongs to an earlier format"
    if (rules.items is None) != (rules.item_count == 0):
        yield "items", "there are no items"
    yield from _schedule_incoherences(rules)
    yield from _split_incoherences(rules, task)
    yield from task.incoherences(rules)


def gives_feedback(rules: Rules) -> bool:
    """Whether scores of a sealed truth may be published while submissions are open."""
    return rules.feedback == "scores" and rules.visibility != "public" and task_of(rules).is_scored


def contradictions(document: dict[str, Any], rules: Rules) -> Iterator[str]:
    """The keys in which a valid manifest, given as JSON, says one thing and the published rules another."""
    manifest = msgspec.convert(document, manifest_type())
    stated: dict[str, Any] = msgspec.to_builtins(manifest)
    settings = msgspec.to_builtins(settings_of(rules, task_of(rules).settings))
    published = dict.fromkeys(_stated_settings(manifest)) | settings
    published |= msgspec.to_builtins(msgspec.structs.asdict(rules))
    published["task"] = task_label(rules)
    if manifest.scorer and not _is_scored_by(rules, manifest.scorer):
        yield "scorer"
    if manifest.closes_at:
        stated["closes_at"] = _deadline(manifest)
    if "bootstrap_seed" in stated:
        stated["bootstrap_seed"] = str(stated["bootstrap_seed"])
    for key in sorted((stated.keys() & published.keys()) - {"items", "development_truth", "accepted_leaks"}):
        value, found = stated[key], published[key]
        if isinstance(value, dict) and found:  # flags may have added to it
            value = found | {part: value[part] for part, given in document[key].items() if given is not None}
        if value != found:
            yield key
    if manifest.regions and _gates(manifest) != settings.get("gates", {}):
        yield "regions"
    if not {part.id for part in manifest.development_truth or ()} <= rules.development_truth.keys():
        yield "development_truth"
    if not set(manifest.accepted_leaks or ()) <= set(rules.accepted_leaks):
        yield "accepted_leaks"
    if manifest.freeze and rules.frozen is None:
        yield "freeze"


def _gates(manifest: BaseManifest) -> Any:
    return task_named(manifest.task).resolve(manifest, {}).settings.get("gates", {})


def _stated_settings(manifest: BaseManifest) -> dict[str, Any]:
    return {
        key: value for key, value in msgspec.to_builtins(manifest).items() if key not in BaseManifest.__struct_fields__
    }


def _is_scored_by(rules: Rules, scorer: str) -> bool:
    return file_name(scorer) == task_of(rules).scorer_name(rules)


def file_name(path: str) -> str:
    """The last part of a path, whichever system it was written on."""
    return path.replace("\\", "/").rpartition("/")[2]


def _schedule_incoherences(rules: Rules) -> Iterator[Incoherence]:
    if rules.closes_at and not is_real_time(rules.closes_at):
        yield "closes_at", "there is no such time"
    if rules.prospective and not rules.closes_at:
        yield "closes_at", "a prospective benchmark needs a deadline"
    if rules.prospective and rules.feedback == "scores":
        yield "feedback", "a prospective benchmark has no truth to give feedback from while it is open"
    if rules.visibility == "public" and rules.closes_at:
        yield "closes_at", "a public benchmark does not close by itself"


def _split_incoherences(rules: Rules, task: Task) -> Iterator[Incoherence]:
    if rules.split == "required" and task.shape != "columns":
        why = f"task {task.label(rules)} has no split, so feedback would be on the final items"
        yield "split", f"{why}; for a practice round, give --split none"
    elif rules.split == "required" and rules.prospective and rules.feedback == "none":
        yield "split", "the truth of a prospective benchmark comes too late to fix a split"
    elif rules.split == "required" and rules.item_count == 1:
        yield "split", "one item cannot be split"
    if rules.rules_version > 1 and gives_feedback(rules) and rules.split is None:
        yield "split", "with feedback, the rules must say whether there is a split"


def _resolve_metric(task: Task, known: Mapping[str, MetricTraits], asked: PrimaryMetric | None) -> Metric | None:
    if asked is None and not known:
        return None
    asked = asked or PrimaryMetric(next(iter(known)))
    if asked.name not in known and asked.higher_is_better is None and task.shape == "regions":
        return None  # the direction of an external metric is never guessed
    traits = known.get(asked.name, MetricTraits(higher_is_better=True, failure_value=None))
    return Metric(
        asked.name,
        traits.higher_is_better if asked.higher_is_better is None else asked.higher_is_better,
        traits.failure_value if asked.failure_value is None else asked.failure_value,
    )


def _deadline(manifest: BaseManifest) -> str | None:
    try:
        return format_time(manifest.closes_at) if manifest.closes_at else None
    except OverflowError as error:
        raise BadInput(Problem("in UTC this is outside the years 1 to 9999", path="$.closes_at")) from error


Manifest: Any = manifest_type()
"""A manifest for the built-in tasks, as a Python object."""
