"""Withdraw one's own submission from a served ledger."""

from evalledger.ledger.client.connection import Connection, Shown
from evalledger.ledger.client.delivery import Acknowledged, acknowledged, open_outbox, send
from evalledger.ledger.inputs.names import require_name
from evalledger.ledger.store.writer import encode_checked, new_nonce
from evalledger.schemas.entries import Withdrawal
from evalledger.schemas.errors import BadInput, Problem, Refused
from evalledger.schemas.protocol import WithdrawalRequest
from evalledger.verify.lifecycle.state import SubmissionState
from evalledger.verify.record.codec import withdrawal_message


def withdraw(connection: Connection, benchmark: str, name: str, *, reason: str) -> Acknowledged:
    """Take one's own submission out of the ranking. It stays visible, with its score."""
    shown, submission = own_submission(connection, benchmark, name)
    state = shown.state
    encode_checked(Withdrawal(new_nonce(), submission.name, submission.index, reason, None))
    message = withdrawal_message(
        publication=state.publication_hash, commitment=submission.commitment, submission=submission.index, reason=reason
    )
    request = WithdrawalRequest(submission.name, submission.index, reason, connection.sign(message))
    return acknowledged(benchmark, send(connection, benchmark, open_outbox(connection, state), request, None))


def own_submission(connection: Connection, benchmark: str, label: str) -> tuple[Shown, SubmissionState]:
    name, _, index = label.partition("@")
    require_name(name)
    shown = connection.shown(benchmark, name)
    candidates = [each for each in shown.state.submissions.values() if index in ("", str(each.index))]
    if not candidates or candidates[-1].name != name:
        raise BadInput(Problem(f"{benchmark} has no such submission as {label!r}"))
    if candidates[-1].author != connection.author:
        raise Refused("author-signature", f"{name} is another author's submission", "Check --identity.")
    return shown, candidates[-1]
