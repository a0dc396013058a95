"""A benchmark's rules as a list of terms, for its page."""

from collections.abc import Iterator
from typing import Any

from evalledger.ledger.present.phrases import counted, direction, moment, number, words
from evalledger.schemas.errors import listed
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.registry import task_of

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


def task_and_size(rules: Rules) -> str | None:
    task = task_of(rules)
    return f"{task.label(rules).capitalize()}, {counted(rules.item_count, task.unit)}" if task.is_scored else None


def is_bootstrapped(rules: Rules) -> bool:
    """Whether every interval is a percentile bootstrap. Newer rules choose a method for each metric of a table."""
    task = task_of(rules)
    return rules.rules_version == 1 or (task.shape != "columns" and task.is_resampled)


def terms(rules: Rules) -> list[tuple[str, str | list[str]]]:
    """Each term with its text, or with several lines of it."""
    scoring: dict[str, str | list[str]] = dict(_scoring(rules))
    for key, value in task_of(rules).shown_settings(rules).items():
        if value not in (None, {}, []):
            scoring.setdefault(words(key), _lines(value) if isinstance(value, dict) else _text(value))
    return [*scoring.items(), *_taking_part(rules), *_material(rules)]


def documents(rules: Rules) -> dict[str, str]:
    return task_of(rules).documents(rules)


def _scoring(rules: Rules) -> Iterator[tuple[str, str]]:
    metric = rules.primary_metric
    if metric is None:
        yield "Task", "None: files are put on record, and nothing is scored"
        return
    yield "Task", task_and_size(rules) or ""
    yield "Ranked by", direction(metric)
    if metric.failure_value is not None:
        yield "Failure value", number(metric.failure_value)
    task = task_of(rules)
    resamples = f", from {rules.bootstrap_samples:,} bootstrap resamples, seed {rules.bootstrap_seed}"
    yield "Intervals", f"95%{resamples if is_bootstrapped(rules) else ''}"
    yield "Bands", "By a paired test, once the truth is public" if rules.comparison == "paired" else "By overlap"
    if task.recomputed == "aggregate":
        yield "Scorer", f"External: the score of each {task.unit} is the operator's word"


def _lines(setting: dict[str, Any]) -> list[str]:
    """A nested setting, a line for each key. The key of a further record is a name, such as a region's, and is kept."""
    lines = [
        f"{key if isinstance(value, dict) else words(key)}: {_text(value)}"
        for key, value in setting.items()
        if value is not None
    ]
    return [*lines[:_LISTED], f"and {len(lines) - _LISTED:,} more"] if lines[_LISTED:] else lines


def _text(value: Any) -> str:
    match value:
        case dict():
            parts = [f"{key.replace('_', ' ')} {_text(part)}" for key, part in value.items() if part is not None]
            return listed(parts, _LISTED) or "none"
        case list() | tuple():
            return listed([_text(each) for each in value], _LISTED)
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return f"{value:,}"
    return str(value)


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
        last = "submission" if rules.ranked_per_team == 1 else counted(rules.ranked_per_team, "submission")
        yield "Ranked", f"Each team's last {last}"


def _material(rules: Rules) -> Iterator[tuple[str, str]]:
    if rules.evaluation_data:
        yield "Held out of training", _text(rules.evaluation_data)
    if rules.development_truth:
        yield "Development truth", _text(list(rules.development_truth))
    if rules.frozen:
        yield "Frozen files", f"The list with SHA-256 {rules.frozen.sha256}"
