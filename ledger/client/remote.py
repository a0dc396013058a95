"""The `Remote` class."""

from collections.abc import Iterator

import msgspec

from evalledger.ledger.actions.base import Recorded
from evalledger.ledger.actions.submit import require_name
from evalledger.ledger.client.author import Receipted
from evalledger.ledger.client.check import Checking
from evalledger.ledger.client.connection import Shown, complete_time
from evalledger.ledger.client.openings import cutoff
from evalledger.ledger.client.outbox import Outbox
from evalledger.ledger.client.queries import Reading
from evalledger.ledger.client.submit import Submitting
from evalledger.ledger.net.messages import opening_message
from evalledger.ledger.net.tiles import survey
from evalledger.ledger.store.writer import encode_checked, new_nonce
from evalledger.schemas.entries import Withdrawal
from evalledger.schemas.errors import BadInput, Problem, Refused
from evalledger.schemas.protocol import OpeningRequest, WithdrawalRequest
from evalledger.verify.lifecycle.state import SubmissionState
from evalledger.verify.record.codec import withdrawal_message


class Acknowledged(Recorded, kw_only=True):
    """An entry about one of the author's submissions. `receipt` is the file that proves it."""

    name: str
    receipt: str


class Remote(Reading, Checking, Submitting):
    """A ledger that someone else serves: `Remote(url, key)`. Its methods are named as those of `Ledger`.

    Nothing the server sends is used unless it is proven under `key`, in the one history that this machine has seen.
    """

    def withdraw(self, benchmark: str, name: str, *, reason: str) -> Acknowledged:
        """Take one's own submission out of the ranking. It stays visible, with its score."""
        shown, submission = self._own_submission(benchmark, name)
        state = shown.state
        encode_checked(Withdrawal(new_nonce(), submission.name, submission.index, reason, None))
        message = withdrawal_message(
            publication=state.publication_hash,
            commitment=submission.commitment,
            submission=submission.index,
            reason=reason,
        )
        request = WithdrawalRequest(submission.name, submission.index, reason, self._sign(message))
        return _acknowledged(benchmark, self._send(benchmark, self._outbox(state), request, None))

    def open(self, benchmark: str, name: str | None = None) -> list[Acknowledged]:
        """After the close, hand over what was committed by hash alone: `name`, or all that is still in the running."""
        shown = self._shown(benchmark, author=self.author)
        outbox = self._outbox(shown.state)
        self._require_closed(shown)
        with outbox.locked():
            self._collect_receipts(shown.state, outbox)
            wanted = (
                self._in_the_running(benchmark, outbox) if name is None else [self._own_submission(benchmark, name)]
            )
            opened = [self._open(*each, outbox) for each in wanted]
        if not opened:
            remedy = "Use the identity and the state folder (LEDGER_HOME) that it was committed from."
            raise BadInput(Problem(f"nothing in {benchmark} awaits opening from here", remedy=remedy))
        # Asked afresh, since a score may have been recorded during the upload.
        too_late = cutoff(self._transport.get, self._shown(benchmark))
        for done in opened:
            if too_late is not None and too_late < done.entry:
                done.notes.append(f"{done.name} was opened after a final score or the reveal, so it is not ranked.")
        return opened

    def _in_the_running(self, benchmark: str, outbox: Outbox) -> Iterator[tuple[Shown, SubmissionState]]:
        for name in dict.fromkeys(request.name for request in outbox.answered() if request.hash_only):
            shown = self._shown(benchmark, name)
            found = shown.state.current.get(name)
            request = outbox.request_for(found.commitment) if found and not found.withdrawal else None
            if found and request and request.hash_only:
                yield shown, found

    def _open(self, shown: Shown, submission: SubmissionState, outbox: Outbox) -> Acknowledged:
        state = shown.state
        message = opening_message(publication=state.publication_hash, commitment=submission.commitment)
        request = OpeningRequest(submission.name, submission.index, self._sign(message))
        opening = outbox.opening(submission.commitment) if submission.opening == "awaited" else None
        return _acknowledged(state.rules.id, self._send(state.rules.id, outbox, request, opening))

    def _require_closed(self, shown: Shown) -> None:
        """The server would refuse an early opening, but only after it has seen the predictions."""
        state = shown.state
        if state.close or state.reveal:
            return
        time = complete_time(shown, survey(self._transport.get, shown.checkpoint)) if state.closes_at else ""
        if not state.is_closed(time):
            remedy = "Nothing was sent. Run this again after the close."
            raise Refused("opened-too-early", f"{state.rules.id} is still open", remedy)

    def _own_submission(self, benchmark: str, label: str) -> tuple[Shown, SubmissionState]:
        name, _, index = label.partition("@")
        require_name(name)
        shown = self._shown(benchmark, name)
        candidates = [each for each in shown.state.submissions.values() if index in ("", str(each.index))]
        if not candidates or candidates[-1].name != name:
            raise BadInput(Problem(f"{benchmark} has no such submission as {label!r}"))
        if candidates[-1].author != self.author:
            raise Refused("author-signature", f"{name} is another author's submission", "Check --identity.")
        return shown, candidates[-1]


def _acknowledged(benchmark: str, receipted: Receipted) -> Acknowledged:
    recorded = msgspec.structs.astuple(Recorded.of(benchmark, receipted.entry))
    return Acknowledged(*recorded, name=receipted.entry.body.name, receipt=str(receipted.receipt))
