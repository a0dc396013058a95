"""A benchmark's rules, as terms and plain statements."""

from collections.abc import Iterator

from evalledger.ledger.wording import counted, moment, number
from evalledger.schemas.manifest import Rules
from evalledger.verify.resolution import is_table_task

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
    return counted(rules.item_count, "item" if is_table_task(rules.task) or rules.task == "none" else "region")


def terms(rules: Rules) -> list[tuple[str, str]]:
    return [*_scoring(rules), *_taking_part(rules), *_material(rules)]


def _scoring(rules: Rules) -> Iterator[tuple[str, str]]:
    metric = rules.primary_metric
    if metric is None:
        yield "Task", "None: files are put on record, and nothing is scored"
        return
    yield "Task", f"{rules.task.capitalize()}, {size_of(rules)}"
    if rules.classes:
        yield "Classes", _listed(rules.classes)
    yield "Ranked by", f"{metric.name}, {'higher' if metric.higher_is_better else 'lower'} is better"
    if metric.failure_value is not None:
        yield "Failure value", number(metric.failure_value)
    grouped = f", of whole groups by {rules.group_by}" if rules.group_by else ""
    yield (
        "Intervals",
        f"95%, from {rules.bootstrap_samples:,} bootstrap resamples{grouped}, seed {rules.bootstrap_seed}",
    )
    yield "Bands", "By a paired test, once the truth is public" if rules.comparison == "paired" else "By overlap"
    if rules.scorer == "external":
        yield "Scorer", "External: the score of each region is the operator's word"
    if rules.review:
        budgets = _listed([f"{100 * budget:g}%" for budget in rules.review.budgets])
        yield "Review queue", f"{budgets}, against {rules.review.repeats:,} random queues, seed {rules.review.seed}"
    for name in ("probability_tolerance", "threshold", "tolerance_voxels", "max_vertices_per_surface"):
        if (value := getattr(rules, name)) is not None:
            yield name.replace("_", " ").capitalize(), f"{value:,}"
    limited = [
        name
        for name, gate in rules.gates.items()
        if gate.max_prediction_components or gate.min_largest_component_fraction
    ]
    if limited:
        yield "Topology gates", f"On {_listed(limited)}"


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


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")
