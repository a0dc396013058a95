"""Reveal a benchmark: make its truth, predictions and reports public."""

from collections.abc import Callable

import msgspec

from evalledger.ledger.actions.anchor import anchor_automatically, anchor_standings
from evalledger.ledger.actions.score import naming, require_opened, unopened_notes
from evalledger.ledger.actions.twins import MOST, answers_of, disclose_twins, find_twins
from evalledger.ledger.store.store import Recorded, Store
from evalledger.ledger.store.writer import new_nonce
from evalledger.ledger.system.progress import progress
from evalledger.schemas.entries import Custody, Reveal
from evalledger.verify.common.parallel import in_parallel
from evalledger.verify.lifecycle.state import BenchmarkState, SubmissionState
from evalledger.verify.record.codec import subject_of
lazy from evalledger.verify.results.examiner import Examiner


class Exposure(msgspec.Struct, kw_only=True):
    """What a reveal would make public."""

    benchmark: str
    truth_versions: int
    submissions: int
    reports: int
    closes: bool
    notes: list[str]


def reveal(
    store: Store,
    benchmark: str,
    *,
    custody: Custody | None = None,
    anchor: bool = True,
    confirm: Callable[[Exposure], None] | None = None,
) -> Recorded:
    """Make truth, predictions and full reports public, for good. `confirm` sees what that is, and may raise."""
    state, body = store.state(benchmark), Reveal(new_nonce(), custody)
    store.release(state)  # finishes a reveal that was interrupted
    store.require_admissible(state, benchmark, body)
    require_opened(state, store.now(state))
    check_material(store, state)
    answers = [answers_of(store, state, version) for version in range(1, len(state.truths) + 1)]
    twins = {
        twin.rules.id: share for each in answers for twin, share in find_twins(store, state.rules, each, public=False)
    }
    exposure = _exposure(store, state, twins)
    if confirm:
        confirm(exposure)
    outage = "Nothing was revealed. Try again, or go on without an anchor with --no-anchor."
    notes = anchor_automatically(store, outage) if anchor else []
    with store.transaction() as transaction:
        entry = transaction.append(subject_of(benchmark), body, store.state(benchmark))
        notes += disclose_twins(store, transaction, [twin for twin, share in twins.items() if share >= MOST])
    store.release(store.state(benchmark))
    if anchor:  # a reveal that closes, or shuts someone out, bears on the standings
        notes += anchor_standings(store, benchmark, "The reveal is recorded. Try again with: ledger anchor")
    return Recorded.of(benchmark, entry, notes if confirm else exposure.notes + notes)


def check_material(store: Store, state: BenchmarkState) -> None:
    """Raise `Refused` unless the vault opens every commitment. Predictions come first, and the truth last."""
    examiner = Examiner(state, store.material)

    def check(submission: SubmissionState) -> None:
        with naming(submission):
            examiner.predictions(submission).files.check_unread()
            for score in submission.scores:
                examiner.recorded_report(score.body)

    held = [submission for submission in state.submissions.values() if submission.opening != "awaited"]
    with progress("Checking commitments", len(held)) as advance:
        for _ in in_parallel(check, held):
            advance(1)
    for version in range(1, len(state.truths) + 1):
        examiner.truth(version).check_unread()


def _exposure(store: Store, state: BenchmarkState, twins: dict[str, float]) -> Exposure:
    notes = unopened_notes(state)
    notes += [f"This gives away about {share:.0%} of the sealed truth of {twin}." for twin, share in twins.items()]
    closes = not state.is_closed(store.now(state))
    return Exposure(
        benchmark=state.rules.id,
        truth_versions=len(state.truths),
        submissions=len(state.submissions),
        reports=state.scores_published,
        closes=closes,
        notes=notes,
    )
