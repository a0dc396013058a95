"""Correct a benchmark's truth, and score again."""

from collections.abc import Iterable

from evalledger.ledger.actions.score import score_submissions
from evalledger.ledger.actions.truth import seal_truth
from evalledger.ledger.store.store import Recorded, Store
from evalledger.schemas.manifest import Leak
from evalledger.verify.tasks.registry import task_of
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource


def amend(
    store: Store,
    benchmark: str,
    truth: TableSource,
    *,
    reason: str,
    table: TableOptions | None = None,
    accept_leaks: Iterable[Leak] = (),
    yes: bool = False,
) -> Recorded:
    """Seal a whole corrected truth, and score again. With `yes`, the items that it lacks are dropped."""
    recorded = seal_truth(store, benchmark, truth, table, reason=reason, accept_leaks=accept_leaks, yes=yes)
    state = store.state(benchmark)
    time = store.now(state)
    # A correction repeats the scores that are out. It is never what publishes the first final ones.
    scores_are_out = state.has_final_score if state.is_closed(time) else state.scores_published
    if task_of(state.rules).is_scored and (scores_are_out or state.is_public):
        scoring = score_submissions(store, state, list(state.submissions.values()), time)
        store.release(store.state(benchmark))
        recorded.notes += [f"Recorded {scoring.recorded} new score(s).", *scoring.notes]
    return recorded
