"""The caveats shown with the standings and the verdict, such as an early close or a corrected truth."""

from collections.abc import Iterator

from evalledger.verify.lifecycle.manifest import gives_feedback
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.tasks.registry import table_task_of, task_of

_LEAKS = {
    "ids": "the ids give labels away",
    "order": "the order of the ids gives labels away",
    "classes": "the class list gives answers away",
}


def standings_notes(state: BenchmarkState, version: int, items_scored: int | None) -> Iterator[str]:
    """Short phrases about the standings under one version of the truth."""
    rules, ended = state.rules, state.close or state.reveal
    if ended and state.closes_at and ended.time < state.closes_at:
        yield f"closed early, at {_minute(ended.time)}, before the deadline of {_minute(state.closes_at)}"
    if state.closes_at != rules.closes_at:
        yield "the deadline was extended"
    if items_scored is not None and items_scored < rules.item_count:
        yield f"{items_scored:,} of {rules.item_count:,} items scored"
        if rules.prospective and rules.rules_version > 1 and table_task_of(rules):
            yield f"the truth gives no outcome for the other {rules.item_count - items_scored:,}"
    if state.truths and next(iter(state.submissions), state.truths[-1].index) < state.truths[version - 1].index:
        yield f"the {'corrected ' if version > 1 else ''}truth came after the predictions"
    if _gave_feedback_on_final_items(state):
        yield "a practice round with no split: feedback is on the items that decide the ranks"
    if rules.rules_version > 1 and (task := task_of(rules)).recomputed == "aggregate":
        yield f"the value of each {task.unit} is the operator's word"
    if state.linked:
        yield f"the same answers are in {', '.join(state.linked)}, whose scores count as feedback"
    truths = (leak for truth in state.truths[:version] for leak in truth.body.accepted_leaks)
    for leak in sorted({*rules.accepted_leaks, *truths}):
        yield f"the organiser accepted that {_LEAKS[leak]}"


def _gave_feedback_on_final_items(state: BenchmarkState) -> bool:
    rules = state.rules
    if not gives_feedback(rules) or rules.split == "required":
        return False
    # Rules of format 1 do not say whether there is a split, but an interim score of every item does.
    interim = (score.body for each in state.submissions.values() for score in each.scores if not score.body.final)
    unsplit = rules.split == "none" or not table_task_of(rules)
    return unsplit or any(score.summary.n == rules.item_count for score in interim)


def _minute(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"
