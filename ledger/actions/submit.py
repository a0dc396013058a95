"""Checking and committing predictions."""

import msgspec

from evalledger.ledger.actions.base import ALREADY_RECORDED
from evalledger.ledger.actions.score import Scores, own_region_results
from evalledger.ledger.actions.vault import Sealed
from evalledger.ledger.store.shelves import StoredData
from evalledger.ledger.store.writer import encode_checked, new_nonce
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.bundle import Order
from evalledger.schemas.entries import OPERATOR, ZERO_HASH, Score, Submission
from evalledger.schemas.errors import BadInput, Problem, Refused
from evalledger.schemas.models import RunReceipt
from evalledger.schemas.primitives import Name
from evalledger.verify.lifecycle.admission import admit_attempt
from evalledger.verify.lifecycle.state import BenchmarkState, SubmissionState
from evalledger.verify.record.codec import subject_of
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import task_of
lazy from evalledger.ledger.inputs.cards import LoadedCard
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource
lazy from evalledger.ledger.inputs.readers import prepare, require_scorable, settled_predictions
lazy from evalledger.ledger.inputs.settled import Settled
lazy from evalledger.ledger.inputs.submission_check import Checked, check_submission, loaded_card, sample_submission
lazy from evalledger.verify.results.examiner import Examiner
lazy from evalledger.verify.tasks.external.scorer import check_region_results


class Submitted(msgspec.Struct):
    """A durable submission. `bars` is what in its files or card will keep it from ranking."""

    benchmark: str
    name: str
    entry: int
    time: str
    order: Order
    commitment: str
    replaces: int | None
    failure: str | None
    bars: list[str]
    notes: list[str]


class Submitting(Scores):
    """`author` names the team on whose behalf the operator commits: names and `max_submissions` then go by team."""

    def check(
        self,
        benchmark: str,
        predictions: TableSource | None = None,
        *,
        model: PathLike | LoadedCard | None = None,
        allow_missing: bool = False,
        table: TableOptions | None = None,
        root: PathLike | None = None,
    ) -> Checked:
        """Raise `BadInput` with every problem that a commit would have. Needs no truth, and records nothing."""
        state = self.state_for(benchmark)
        checked = check_submission(state.rules, self.items(state), predictions, model, table, allow_missing)
        changes = self.frozen_changes(state, root)
        checked.add_frozen([change for change in changes if predictions is None or not change.missing])
        return checked

    def sample(self, benchmark: str, *, probabilities: bool = False) -> dict[str, bytes]:
        """A submission template, as files by name."""
        state = self.state_for(benchmark)
        return sample_submission(state.rules, self.items(state), probabilities=probabilities)

    def would_accept(
        self, benchmark: str, name: str, *, author: str | None = None, late: bool = False
    ) -> BenchmarkState:
        """Raise what a commit under this name would raise now, whatever its predictions."""
        require_name(name)
        state = self.state_for(benchmark, name, operator_for(author))
        time = self.now(state)
        try:
            admit_attempt(state, time, name=name, author=operator_for(author), late=late and state.is_closed(time))
        except Refused as refusal:
            if earlier := state.current.get(name):  # perhaps by this very command, before it was interrupted
                refusal.remedy = f"{name} is already recorded, as entry {earlier.index}. {refusal.remedy or ''}".strip()
            raise
        return state

    def commit_predictions(
        self,
        benchmark: str,
        predictions: TableSource,
        *,
        name: str,
        model: PathLike | LoadedCard | None = None,
        author: str | None = None,
        late: bool = False,
        allow_missing: bool = False,
        table: TableOptions | None = None,
        run: RunReceipt | None = None,
    ) -> Submitted:
        """Seal predictions: a table, data frame or array, or for other tasks a file, folder or zip.

        `late` permits a commit after the close. Against public truth the score is recorded at once.
        """
        require_name(name)
        self.release(self.state_for(benchmark, name))  # finishes a command that was interrupted
        state = self.would_accept(benchmark, name, author=author, late=late)
        items, card = self.items(state), loaded_card(model)
        with settled_predictions(predictions, state.rules, items, table, allow_missing=allow_missing) as settled:
            submitted = self.commit_settled(state, items, settled, name, author=author, late=late, model=card, run=run)
        if state.rules.visibility == "public" and task_of(state.rules).is_scored:
            state, submission = self.submission(benchmark, f"{name}@{submitted.entry}")
            submitted.notes += self.score_submissions(state, [submission], self.now(state)).notes
        return submitted

    def commit_failure(
        self,
        benchmark: str,
        *,
        name: str,
        reason: str,
        model: PathLike | LoadedCard | None = None,
        run: RunReceipt | None = None,
        author: str | None = None,
        late: bool = False,
    ) -> Submitted:
        """Record a run that gave no predictions. `reason` is public at once."""
        state, card = self.would_accept(benchmark, name, author=author, late=late), loaded_card(model)
        return self.commit_settled(
            state, Items(b""), Settled({}), name, author=author, late=late, model=card, run=run, failure=reason
        )

    def commit_settled(
        self,
        state: BenchmarkState,
        items: Items,
        settled: Settled,
        name: str,
        *,
        author: str | None = None,
        late: bool = False,
        model: LoadedCard | None = None,
        run: RunReceipt | None = None,
        failure: str | None = None,
    ) -> Submitted:
        rules, author = state.rules, operator_for(author)
        body = Submission(new_nonce(), name, author, 1, ZERO_HASH, False, None, False, failure)
        encode_checked(body)
        prepared = prepare(settled, rules, model, run)
        sealed = self.seal(state, "predictions", prepared.files, author)
        data = StoredData(prepared.files, sealed.opening, self.vault)
        if failure is None:
            require_scorable(rules, items, data, truth=False)
        if task_of(rules).recomputed == "aggregate" and (results := own_region_results(data)):
            check_region_results(results, rules, items, model.card.name if model else None, next(iter(data)))
        if failure is None and (earlier := self._same_as_current(rules.id, name, author, sealed)):
            self.check_head()
            return self._submitted(rules.id, name, earlier.index, prepared.bars, [ALREADY_RECORDED])
        self.keep(state, sealed)
        with self.transaction() as transaction:
            state = self.state_for(rules.id, name, author)
            body.commitment, body.sequence = sealed.commitment, state.sequences.get(author, 0) + 1
            body.late = late and state.is_closed(transaction.time_for(state))
            entry = transaction.append(subject_of(rules.id), body, state)
        return self._submitted(rules.id, name, entry.index, prepared.bars, prepared.notes)

    def _same_as_current(self, benchmark: str, name: str, author: str, sealed: Sealed) -> SubmissionState | None:
        """An interrupted command that is run again must not use up a second submission."""
        current = self.state_for(benchmark, name).current.get(name)
        if current is None or current.author != author or current.withdrawal or current.disqualification:
            return None
        return current if current.failure is None and self.holds_same(current.commitment, sealed) else None

    def _submitted(self, benchmark: str, name: str, index: int, bars: list[str], notes: list[str]) -> Submitted:
        state = self.state_for(benchmark, name)
        it = state.submissions[index]
        self.release(state, [it.commitment, *(score.body.commitment for score in it.scores)])
        it.scores_seen = self.database.any_before(Score.kind, subject_of(benchmark), index)
        state.linked_scores = self.database.scores_of(state.linked)
        replaces = next((other.index for other in state.submissions.values() if other.replaced_by == index), None)
        return Submitted(
            benchmark, name, index, it.time, state.order_of(it), it.commitment, replaces, it.failure, bars, notes
        )

    def items(self, state: BenchmarkState) -> Items:
        return Examiner(state, self.public).items


def operator_for(team: str | None) -> str:
    if team is None:
        return OPERATOR
    require_name(team)
    return f"{OPERATOR}:{team}"


def require_name(name: str) -> None:
    try:
        msgspec.convert(name, Name)
    except (msgspec.ValidationError, UnicodeError) as error:
        remedy = "Use up to 128 letters, digits, '.', '_' or '-', starting with a letter or digit."
        raise BadInput(Problem(f"{name!r} cannot be a name", remedy=remedy)) from error
