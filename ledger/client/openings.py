"""When a submission that was committed by hash alone can no longer be opened in time to rank."""

from evalledger.commitments.tiles import Fetch
from evalledger.ledger.client.connection import Shown
from evalledger.ledger.net.tiles import survey
from evalledger.schemas.entries import Header, Score
from evalledger.verify.record.codec import subject_of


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
