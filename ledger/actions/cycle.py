"""Closing and revealing, and the entries that put a mishap on the record."""

from collections.abc import Callable, Iterable
from datetime import datetime

import msgspec

from evalledger.ledger.actions.anchor import Anchoring
from evalledger.ledger.actions.base import Recorded
from evalledger.ledger.actions.score import Scores, naming, require_opened, unopened_notes
from evalledger.ledger.actions.truth import MOST, Truths
from evalledger.ledger.inputs.times import parse_time
from evalledger.ledger.store.writer import new_nonce
from evalledger.ledger.system.progress import progress
from evalledger.schemas.entries import Body, Close, Custody, Disclosure, Disqualification, Extension, Reveal, Withdrawal
from evalledger.schemas.manifest import Leak
from evalledger.verify.common.parallel import in_parallel
from evalledger.verify.lifecycle.state import BenchmarkState, SubmissionState
from evalledger.verify.record.codec import subject_of
from evalledger.verify.tasks.registry import task_of
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource
lazy from evalledger.verify.results.examiner import Examiner


class Exposure(msgspec.Struct):
    """What a reveal would make public."""

    benchmark: str
    truth_versions: int
    submissions: int
    reports: int
    closes: bool
    notes: list[str]


class Cycle(Truths, Scores, Anchoring):
    def close(self, benchmark: str, *, anchor: bool = True) -> Recorded:
        """End the time for submissions, then anchor if the settings ask for it."""
        state = self.state_for(benchmark)
        if state.close and anchor and self._awaits_anchor(state.close.index):
            recorded = self.recorded_before(state, state.close)
        else:
            recorded = self.append(benchmark, Close(new_nonce()))
        if anchor:
            recorded.notes += self.anchor_automatically("The close is recorded. Try again with: ledger anchor")
        recorded.notes += unopened_notes(self.state(benchmark))
        return recorded

    def reveal(
        self,
        benchmark: str,
        *,
        custody: Custody | None = None,
        anchor: bool = True,
        confirm: Callable[[Exposure], None] | None = None,
    ) -> Recorded:
        """Make truth, predictions and full reports public, for good. `confirm` sees what that is, and may raise."""
        state, body = self.state(benchmark), Reveal(new_nonce(), custody)
        self.release(state)  # finishes a reveal that was interrupted
        self.require_admissible(state, benchmark, body)
        require_opened(state, self.now(state))
        self.check_material(state)
        answers = [self.answers_of(state, version) for version in range(1, len(state.truths) + 1)]
        twins = {
            twin.rules.id: share for each in answers for twin, share in self.twins(state.rules, each, public=False)
        }
        exposure = self._exposure(state, twins)
        if confirm:
            confirm(exposure)
        outage = "Nothing was revealed. Try again, or go on without an anchor with --no-anchor."
        notes = self.anchor_automatically(outage) if anchor else []
        with self.transaction() as transaction:
            entry = transaction.append(subject_of(benchmark), body, self.state(benchmark))
            notes += self.disclose_twins(transaction, [twin for twin, share in twins.items() if share >= MOST])
        self.release(self.state(benchmark))
        if anchor:  # a reveal that closes, or shuts someone out, bears on the standings
            notes += self.anchor_standings(benchmark, "The reveal is recorded. Try again with: ledger anchor")
        return Recorded.of(benchmark, entry, notes if confirm else exposure.notes + notes)

    def withdraw(self, benchmark: str, name: str, *, reason: str) -> Recorded:
        """Take one of the operator's own submissions out of the ranking. It stays visible, with its score."""
        _, submission = self.submission(benchmark, name)
        return self.append(benchmark, Withdrawal(new_nonce(), submission.name, submission.index, reason, None))

    def disqualify(self, benchmark: str, name: str, *, reason: str) -> Recorded:
        """Take anyone's submission out of the ranking. It stays visible, with its score."""
        _, submission = self.submission(benchmark, name)
        return self.append(benchmark, Disqualification(new_nonce(), submission.name, submission.index, reason))

    def extend(self, benchmark: str, closes_at: str | datetime, *, reason: str) -> Recorded:
        """Move the deadline later, while the benchmark is open."""
        return self._append_once(benchmark, Extension(new_nonce(), parse_time(closes_at), reason))

    def disclose(self, benchmark: str, *, reason: str, occurred_at: str | datetime | None = None) -> Recorded:
        """Record that the truth got out. Submissions from then on are not blind, and are not ranked."""
        when = None if occurred_at is None else parse_time(occurred_at)
        return self._append_once(benchmark, Disclosure(new_nonce(), reason, when, None))

    def amend(
        self,
        benchmark: str,
        truth: TableSource,
        *,
        reason: str,
        table: TableOptions | None = None,
        accept_leaks: Iterable[Leak] = (),
        yes: bool = False,
    ) -> Recorded:
        """Seal a whole corrected truth, and score again. With `yes`, the items that it lacks are dropped."""
        recorded = self.seal_truth(benchmark, truth, table, reason=reason, accept_leaks=accept_leaks, yes=yes)
        state = self.state(benchmark)
        time = self.now(state)
        # A correction repeats the scores that are out. It is never what publishes the first final ones.
        scores_are_out = state.has_final_score if state.is_closed(time) else state.scores_published
        if task_of(state.rules).is_scored and (scores_are_out or state.is_public):
            scoring = self.score_submissions(state, list(state.submissions.values()), time)
            self.release(self.state(benchmark))
            recorded.notes += [f"Recorded {scoring.recorded} new score(s).", *scoring.notes]
        return recorded

    def check_material(self, state: BenchmarkState) -> None:
        """Raise `Refused` unless the vault opens every commitment. Predictions come first, and the truth last."""
        examiner = Examiner(state, self.material)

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

    def _append_once(self, benchmark: str, body: Body) -> Recorded:
        return self.repeated(self.state_for(benchmark), body) or self.append(benchmark, body)

    def _awaits_anchor(self, index: int) -> bool:
        if not self.settings.anchor:
            return False
        return all(anchor.body.size <= index for anchor in self.database.ledger_state(anchors=True).anchors)

    def _exposure(self, state: BenchmarkState, twins: dict[str, float]) -> Exposure:
        notes = unopened_notes(state)
        notes += [f"This gives away about {share:.0%} of the sealed truth of {twin}." for twin, share in twins.items()]
        closes = not state.is_closed(self.now(state))
        return Exposure(
            state.rules.id, len(state.truths), len(state.submissions), state.scores_published, closes, notes
        )
