"""Open submissions that were committed by hash alone, and find when it became too late for them to rank."""

from collections.abc import Iterator

from evalledger.commitments.tiles import Fetch
from evalledger.ledger.client.connection import Connection, Shown, complete_time
from evalledger.ledger.client.delivery import Acknowledged, acknowledged, open_outbox, send
from evalledger.ledger.client.outbox import Outbox
from evalledger.ledger.client.submit import collect_receipts
from evalledger.ledger.client.withdraw import own_submission
from evalledger.ledger.net.messages import opening_message
from evalledger.ledger.net.tiles import survey
from evalledger.schemas.entries import Header, Score
from evalledger.schemas.errors import BadInput, Problem, Refused
from evalledger.schemas.protocol import OpeningRequest
from evalledger.verify.lifecycle.state import SubmissionState
from evalledger.verify.record.codec import subject_of


def open_submissions(connection: Connection, benchmark: str, name: str | None = None) -> list[Acknowledged]:
    """After the close, hand over what was committed by hash alone: `name`, or all that is still in the running."""
    shown = connection.shown(benchmark, author=connection.author)
    outbox = open_outbox(connection, shown.state)
    _require_closed(connection, shown)
    with outbox.locked():
        collect_receipts(connection, shown.state, outbox)
        wanted = (
            _in_the_running(connection, benchmark, outbox)
            if name is None
            else [own_submission(connection, benchmark, name)]
        )
        opened = [_open(connection, *each, outbox) for each in wanted]
    if not opened:
        remedy = "Use the identity and the state folder (LEDGER_HOME) that it was committed from."
        raise BadInput(Problem(f"nothing in {benchmark} awaits opening from here", remedy=remedy))
    # Asked afresh, since a score may have been recorded during the upload.
    too_late = cutoff(connection.transport.get, connection.shown(benchmark))
    for done in opened:
        if too_late is not None and too_late < done.entry:
            done.notes.append(f"{done.name} was opened after a final score or the reveal, so it is not ranked.")
    return opened


def _in_the_running(connection: Connection, benchmark: str, outbox: Outbox) -> Iterator[tuple[Shown, SubmissionState]]:
    for name in dict.fromkeys(request.name for request in outbox.answered() if request.hash_only):
        shown = connection.shown(benchmark, name)
        found = shown.state.current.get(name)
        request = outbox.request_for(found.commitment) if found and not found.withdrawal else None
        if found and request and request.hash_only:
            yield shown, found


def _open(connection: Connection, shown: Shown, submission: SubmissionState, outbox: Outbox) -> Acknowledged:
    state = shown.state
    message = opening_message(publication=state.publication_hash, commitment=submission.commitment)
    request = OpeningRequest(submission.name, submission.index, connection.sign(message))
    opening = outbox.opening(submission.commitment) if submission.opening == "awaited" else None
    return acknowledged(state.rules.id, send(connection, state.rules.id, outbox, request, opening))


def _require_closed(connection: Connection, shown: Shown) -> None:
    """Refuse an opening before the close. The server would too, but only after it has seen the predictions."""
    state = shown.state
    if state.close or state.reveal:
        return
    time = complete_time(shown, survey(connection.transport.get, shown.checkpoint)) if state.closes_at else ""
    if not state.is_closed(time):
        remedy = "Nothing was sent. Run this again after the close."
        raise Refused("opened-too-early", f"{state.rules.id} is still open", remedy)


def cutoff(fetch: Fetch, shown: Shown) -> int | None:
    """The index of the first final score or the reveal, if there has been one."""
    reveal = shown.state.reveal
    return min(filter(None, [_first_final_score(fetch, shown), reveal.index if reveal else None]), default=None)


def _first_final_score(fetch: Fetch, shown: Shown) -> int | None:
    state = shown.state
    if shown.first_score is None or state.rules.feedback == "none":
        return shown.first_score
    subject, first = subject_of(state.rules.id), None

    def visit(header: Header) -> None:
        """A score is final if it follows the close or the deadline, so its header tells."""
        nonlocal first
        if first is None and (header.subject, header.kind) == (subject, Score.kind):
            closed = state.close is not None and state.close.index < header.index
            if closed or (state.closes_at and header.time >= state.closes_at):
                first = header.index

    survey(fetch, shown.checkpoint, shown.first_score, visit=visit)
    return first
