"""Commit predictions, or a failed run, as the operator."""

from evalledger.ledger.actions.score import own_region_results, score_submissions
from evalledger.ledger.actions.submission import Submitted, prepared_predictions
from evalledger.ledger.inputs.names import require_name
from evalledger.ledger.store.sealed import Sealed
from evalledger.ledger.store.shelves import StoredData
from evalledger.ledger.store.store import ALREADY_RECORDED, Store
from evalledger.ledger.store.writer import encode_checked, new_nonce
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.entries import OPERATOR, ZERO_HASH, Submission
from evalledger.schemas.errors import Refused
from evalledger.schemas.models import RunReceipt
from evalledger.verify.lifecycle.admission import admit_attempt
from evalledger.verify.lifecycle.state import BenchmarkState, SubmissionState
from evalledger.verify.record.codec import subject_of
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import task_of
lazy from evalledger.ledger.inputs.cards import LoadedCard
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource
lazy from evalledger.ledger.inputs.readers import Prepared, prepare, require_scorable, takes_records
lazy from evalledger.ledger.inputs.settled import Settled
lazy from evalledger.ledger.inputs.submission_check import loaded_card
lazy from evalledger.verify.tasks.external.scorer import parse_region_results


def would_accept(
    store: Store, benchmark: str, name: str, *, author: str | None = None, late: bool = False
) -> BenchmarkState:
    """Raise what a commit under this name would raise now, whatever its predictions."""
    require_name(name)
    state = store.state_for(benchmark, name, _operator_for(author))
    time = store.now(state)
    if author and (key := store.state_for(benchmark, author).reserved.get(author)):
        raise Refused(
            "name-taken",
            f"{author} is enrolled with the key {key}, and would rank twice if you committed for it too",
            "Let the team submit with its key.",
        )
    try:
        admit_attempt(state, time, name=name, author=_operator_for(author), late=late and state.is_closed(time))
    except Refused as refusal:
        if earlier := state.current.get(name):  # perhaps by this very command, before it was interrupted
            refusal.remedy = f"{name} is already recorded, as entry {earlier.index}. {refusal.remedy or ''}".strip()
        raise
    return state


def commit_predictions(
    store: Store,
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
    `author` names the team on whose behalf the operator commits: names and `max_submissions` then go by team.
    """
    require_name(name)
    store.release(store.state_for(benchmark, name))  # finishes a command that was interrupted
    state = would_accept(store, benchmark, name, author=author, late=late)
    items, card = store.items(state), loaded_card(model)
    with prepared_predictions(state.rules, items, predictions, card, table, allow_missing, run) as prepared:
        submitted = commit_prepared(store, state, items, prepared, name, author=author, late=late, model=card)
    if state.rules.visibility == "public" and task_of(state.rules).is_scored:
        state, submission = store.submission(benchmark, f"{name}@{submitted.entry}")
        submitted.notes += score_submissions(store, state, [submission], store.now(state)).notes
    return submitted


def commit_failure(
    store: Store,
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
    state, card = would_accept(store, benchmark, name, author=author, late=late), loaded_card(model)
    prepared = prepare(Settled({}), state.rules, card, run)
    return commit_prepared(store, state, Items(b""), prepared, name, author=author, late=late, failure=reason)


def commit_prepared(
    store: Store,
    state: BenchmarkState,
    items: Items,
    prepared: Prepared,
    name: str,
    *,
    author: str | None = None,
    late: bool = False,
    model: LoadedCard | None = None,
    failure: str | None = None,
) -> Submitted:
    rules, author = state.rules, _operator_for(author)
    body = Submission(new_nonce(), name, author, 1, ZERO_HASH, False, None, False, failure)
    encode_checked(body)
    sealed = store.seal(state, "predictions", prepared.files, author)
    data = StoredData(prepared.files, sealed.opening, store.vault)
    if failure is None:
        require_scorable(rules, items, data, truth=False)
    if task_of(rules).recomputed == "aggregate" and not takes_records(rules) and (results := own_region_results(data)):
        parse_region_results(results, rules, items, model.card.name if model else None, next(iter(data)))
    if failure is None and (earlier := _same_as_current(store, rules.id, name, author, sealed)):
        store.check_head()
        return _submitted(store, rules.id, name, earlier.index, prepared.bars, [ALREADY_RECORDED])
    store.keep(state, sealed)
    with store.transaction() as transaction:
        state = store.state_for(rules.id, name, author)
        body.commitment, body.sequence = sealed.commitment, state.sequences.get(author, 0) + 1
        body.late = late and state.is_closed(transaction.time_for(state))
        entry = transaction.append(subject_of(rules.id), body, state)
    return _submitted(store, rules.id, name, entry.index, prepared.bars, prepared.notes)


def _same_as_current(store: Store, benchmark: str, name: str, author: str, sealed: Sealed) -> SubmissionState | None:
    """The same submission, if it is on record: an interrupted command that is run again must not use up another."""
    current = store.state_for(benchmark, name).current.get(name)
    if current is None or current.author != author or current.withdrawal or current.disqualification:
        return None
    return current if current.failure is None and store.holds_same(current.commitment, sealed) else None


def _submitted(store: Store, benchmark: str, name: str, index: int, bars: list[str], notes: list[str]) -> Submitted:
    state = store.state_for(benchmark, name)
    it = state.submissions[index]
    store.release(state, [it.commitment, *(score.body.commitment for score in it.scores)])
    first_score = store.database.first_score(subject_of(benchmark))
    it.scores_seen = int(first_score is not None and first_score < index)
    state.linked_scores = store.database.scores_of(state.linked)
    return Submitted.of(state, it, bars, notes)


def _operator_for(team: str | None) -> str:
    if team is None:
        return OPERATOR
    require_name(team)
    return f"{OPERATOR}:{team}"
