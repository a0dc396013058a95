"""Commit predictions to a served ledger, from the author's own machine."""

from collections.abc import Mapping

import msgspec

from evalledger.ledger.actions.submission import Submitted, prepared_predictions
from evalledger.ledger.client.connection import Connection, Shown
from evalledger.ledger.client.delivery import Receipted, open_outbox, send
from evalledger.ledger.client.outbox import Outbox
from evalledger.ledger.inputs.names import require_name
from evalledger.ledger.net.messages import for_participant, late_message
from evalledger.ledger.net.upload_limits import MAX_OPENING_BYTES, oversize
from evalledger.ledger.store.sealed import seal_files
from evalledger.ledger.store.shelves import Content, StoredData
from evalledger.ledger.store.store import ALREADY_RECORDED
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.errors import BadInput, Refused
from evalledger.schemas.opening import Opening
from evalledger.schemas.protocol import SubmissionRequest
from evalledger.verify.lifecycle.admission import admit_attempt
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.artifacts import encode_opening
from evalledger.verify.record.codec import submission_message
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import task_of
lazy from evalledger.ledger.inputs.cards import LoadedCard
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource
lazy from evalledger.ledger.inputs.readers import require_scorable
lazy from evalledger.ledger.inputs.submission_check import loaded_card

_REQUEST_BYTES = 2048
_NOT_RECORDED = ("sequence-replayed", "late-undeclared", "replacement-closed", "too-many-submissions", "name-taken")


class Delivered(Submitted, kw_only=True):
    """A submission that the server has proven to be in its log. `receipt` is the file that proves it."""

    sequence: int
    hash_only: bool
    receipt: str


def commit_predictions(
    connection: Connection,
    benchmark: str,
    predictions: TableSource,
    *,
    name: str,
    model: PathLike | LoadedCard | None = None,
    hash_only: bool = False,
    late: bool = False,
    allow_missing: bool = False,
    table: TableOptions | None = None,
) -> Delivered:
    """Settle, salt and sign here, then send. The same files under the same name are never recorded twice.

    With `hash_only` only the commitment is sent, and `open` hands over the rest after the close.
    """
    require_name(name)
    if hash_only and late:
        raise BadInput("--hash-only is for predictions made on time, so it does not go with --late")
    author, state = connection.author, connection.shown(benchmark).state
    items, card, outbox = connection.items(state), loaded_card(model), open_outbox(connection, state)
    preparation = prepared_predictions(state.rules, items, predictions, card, connection.reading(table), allow_missing)
    with preparation as prepared, outbox.locked():
        shown = connection.shown(benchmark, name, author)
        notes = [*prepared.notes, *collect_receipts(connection, shown.state, outbox)]
        request = _kept_request(connection, shown.state, outbox, name, prepared.files, hash_only)
        request = request or _new_request(connection, shown, outbox, items, name, prepared.files, hash_only, late)
        on_record = request.sequence <= shown.state.sequences.get(author, 0)
        entry, receipt = _deliver(
            connection, shown.state, outbox, request, late=late or on_record, upload=not on_record
        )
    state, first_score = shown.state, shown.first_score
    if on_record:
        notes.append(ALREADY_RECORDED)
    else:
        state.apply(entry)
    submission = state.submissions[entry.index]
    submission.scores_seen = int(first_score is not None and first_score < entry.index)
    state.linked_scores = sorted(filter(None, (connection.shown(other).first_score for other in state.linked)))
    notes += _advice(connection, state, outbox, awaited=submission.opening == "awaited")
    return Delivered.of(
        state, submission, prepared.bars, notes, sequence=request.sequence, hash_only=hash_only, receipt=str(receipt)
    )


def collect_receipts(connection: Connection, state: BenchmarkState, outbox: Outbox) -> list[str]:
    """Learn the fate of each request whose number has been used since its answer was lost."""
    notes = []
    for request in outbox.pending():
        if request.sequence <= state.sequences.get(connection.author, 0):
            try:
                entry, _ = _deliver(connection, state, outbox, request, late=True, upload=False)
                notes.append(f"An earlier attempt did record {request.name} (entry {entry.index}).")
            except Refused as refusal:
                if refusal.code not in (*_NOT_RECORDED, "hash-only-refused"):
                    raise
                outbox.mark_answered(request)
    return notes


def _kept_request(
    connection: Connection,
    state: BenchmarkState,
    outbox: Outbox,
    name: str,
    files: Mapping[str, Content],
    hash_only: bool,
) -> SubmissionRequest | None:
    """The request made before for these very files, if it is the current one under the name or can still be."""
    current, due = state.current.get(name), state.sequences.get(connection.author, 0) + 1
    stands = current and not (current.withdrawal or current.disqualification)
    recorded = outbox.request_for(current.commitment) if current and stands else None
    for request in (*filter(None, [recorded]), *(each for each in outbox.pending() if each.sequence == due)):
        if (request.name, request.hash_only) == (name, hash_only) and outbox.holds(request.commitment, files):
            return request
    return None


def _new_request(
    connection: Connection,
    shown: Shown,
    outbox: Outbox,
    items: Items,
    name: str,
    files: Mapping[str, Content],
    hash_only: bool,
    late: bool,
) -> SubmissionRequest:
    state, author = shown.state, connection.author
    # Whether a deadline or a midnight has passed since the last entry is for the server's clock to say.
    try:
        admit_attempt(state, shown.time, name=name, author=author, late=late and state.is_closed(shown.time))
    except Refused as refusal:
        if refusal.code != "daily-limit":
            raise for_participant(refusal) from None
    commitment, opening = seal_files(outbox.shelf, files, state, "predictions", author)
    _require_uploadable(opening, shown)
    require_scorable(
        state.rules, items, StoredData(files, opening, outbox.shelf), truth=False, runners=connection.runners
    )
    publication, sequence = state.publication_hash, state.sequences.get(author, 0) + 1
    message = submission_message(
        publication=publication, name=name, author=author, sequence=sequence, commitment=commitment, hash_only=hash_only
    )
    request = SubmissionRequest(name, author, sequence, commitment, hash_only, connection.sign(message))
    outbox.keep(request, opening)
    return request


def _deliver(
    connection: Connection,
    state: BenchmarkState,
    outbox: Outbox,
    request: SubmissionRequest,
    *,
    late: bool,
    upload: bool,
) -> Receipted:
    if late and not request.hash_only:
        consent = connection.sign(late_message(publication=state.publication_hash, commitment=request.commitment))
        request = msgspec.structs.replace(request, late=consent)
    opening = outbox.opening(request.commitment) if upload and not request.hash_only else None
    receipted = send(connection, state.rules.id, outbox, request, opening)
    outbox.mark_answered(request)
    return receipted


def _advice(connection: Connection, state: BenchmarkState, outbox: Outbox, *, awaited: bool) -> list[str]:
    if awaited:
        step = f"After the close, and before the scoring, run: {connection.command(f'open {state.rules.id}')}"
        return [f"Only the commitment was sent, and only {outbox.folder} can open it. {step}"]
    if state.is_public and task_of(state.rules).recomputed == "full":
        return ["The truth is public, so these predictions are too, and the leaderboard scores them at once."]
    return []


def _require_uploadable(opening: Opening, shown: Shown) -> None:
    listed, limit = len(encode_opening(opening)), shown.max_upload_bytes
    size = _REQUEST_BYTES + listed + sum(file.size for file in opening.files)
    excess = oversize(opening, shown.state.rules)
    if listed >= MAX_OPENING_BYTES:
        excess = f"the list of files is larger than {MAX_OPENING_BYTES >> 20} MiB"
    if size > limit:
        excess = f"the upload would have {size:,} bytes, and this server takes {limit:,}"
    if excess:
        raise Refused("too-large", excess)
