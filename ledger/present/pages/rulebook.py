"""A benchmark's rules, as terms and plain statements."""

from collections.abc import Iterator
from typing import Any

from evalledger.ledger.present.phrases import counted, moment, number
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.registry import task_label, task_of

PHASES = {
    "published": "Awaiting its truth",
    "open": "Open for submissions",
    "closed": "Closed",
    "revealed": "Truth revealed",
}

_SPLITS = {
    "required": "Feedback is on the public rows, and the final ranks on the private ones",
    "none": "None: every score is on all items",
}
_LISTED = 30


def size_of(rules: Rules) -> str:
    return counted(rules.item_count, task_of(rules).unit)


def task_and_size(rules: Rules) -> str | None:
    return f"{task_label(rules).capitalize()}, {size_of(rules)}" if task_of(rules).is_scored else None


def terms(rules: Rules) -> list[tuple[str, str]]:
    return [*_scoring(rules), *_taking_part(rules), *_material(rules)]


def _scoring(rules: Rules) -> Iterator[tuple[str, str]]:
    metric = rules.primary_metric
    if metric is None:
        yield "Task", "None: files are put on record, and nothing is scored"
        return
    yield "Task", task_and_size(rules) or ""
    yield "Ranked by", f"{metric.name}, {'higher' if metric.higher_is_better else 'lower'} is better"
    if metric.failure_value is not None:
        yield "Failure value", number(metric.failure_value)
    task = task_of(rules)
    resampled = rules.rules_version == 1 or task.shape != "columns"
    yield (
        "Intervals",
        f"95%, from {rules.bootstrap_samples:,} bootstrap resamples, seed {rules.bootstrap_seed}"
        if resampled
        else "95%",
    )
    yield "Bands", "By a paired test, once the truth is public" if rules.comparison == "paired" else "By overlap"
    if task.recomputed == "aggregate":
        yield "Scorer", f"External: the score of each {task.unit} is the operator's word"
    for name, value in rules.task.settings.items():
        if name != "task":
            yield name.replace("_", " ").capitalize(), _setting(value)


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        parts = [f"{key.replace('_', ' ')} {_setting(part)}" for key, part in value.items() if part is not None]
        return _listed(parts, "; ")
    if isinstance(value, list):
        return _listed([_setting(each) for each in value])
    return value if isinstance(value, str) else f"{value:,}"


def _taking_part(rules: Rules) -> Iterator[tuple[str, str]]:
    if rules.visibility == "public":
        yield "Truth", "Public from the start"
    else:
        yield "Truth", "Sealed after the close, as for a forecast" if rules.prospective else "Sealed until the reveal"
        yield "Feedback", "Interim scores while open" if rules.feedback == "scores" else "No scores before the close"
        if rules.split:
            yield "Split", _SPLITS[rules.split]
        if rules.opening_hours:
            yield "Hash-only entries", f"May be opened for {counted(rules.opening_hours, 'hour')} from the close"
    yield "Deadline", f"{moment(rules.closes_at)}, as first published" if rules.closes_at else "None"
    limit = f"at most {counted(rules.max_submissions, 'submission')} each" if rules.max_submissions else "no limit"
    yield "Entry", f"{'Open to anyone' if rules.enrolment == 'open' else 'By invitation'}, {limit}"
    if rules.max_per_day:
        yield "Daily limit", f"{counted(rules.max_per_day, 'submission')} a team, counted from 00:00 UTC"
    if rules.ranked_per_team:
        yield "Ranked", f"Each team's last {counted(rules.ranked_per_team, 'submission')}"


def _material(rules: Rules) -> Iterator[tuple[str, str]]:
    if rules.evaluation_data:
        yield "Held out of training", _listed(rules.evaluation_data)
    if rules.development_truth:
        yield "Development truth", _listed(list(rules.development_truth))
    if rules.frozen:
        yield "Frozen files", f"The list with SHA-256 {rules.frozen.sha256}"


def _listed(names: list[str], separator: str = ", ") -> str:
    return separator.join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")
