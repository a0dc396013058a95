"""Turn a signed request into an entry. The life-cycle rules decide; this adds retries and rate limits."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from evalledger.commitments.keys import parse_vkey
from evalledger.ledger.net.messages import late_message, opening_message
from evalledger.ledger.server.limits import Allowance, Allowances
from evalledger.ledger.server.rejections import Rejection, by_the_rules, not_found, unavailable
from evalledger.ledger.server.uploads import Upload
from evalledger.ledger.store.database import Database
from evalledger.ledger.store.store import Store
from evalledger.ledger.store.writer import Transaction, new_nonce
from evalledger.schemas.entries import Opened, Submission, Withdrawal
from evalledger.schemas.errors import Malformed, Refused
from evalledger.schemas.protocol import OpeningRequest, SignedRequest, SubmissionRequest
from evalledger.verify.lifecycle.admission import admit
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.codec import decode_body


@dataclass(slots=True, kw_only=True)
class Write:
    subject: str
    request: SignedRequest
    address: str
    upload: Upload | None = None


class Proposal(msgspec.Struct, kw_only=True):
    """The entry that a request asks for. `author` and `commitment` are those of the submission that it concerns."""

    state: BenchmarkState
    body: Submission | Opened | Withdrawal
    author: str
    commitment: str
    time: str


def screen(store: Store, write: Write) -> Proposal | int:
    """A dry run of `record`, without the write lock: a proposal that the rules admit, or an earlier entry's index."""
    with store.database.snapshot():
        proposal = _proposal(store.database, write, store.now)
        try:
            admit(proposal.state, write.subject, proposal.time, proposal.body)
        except Refused as refusal:
            return _earlier(store.database, write.subject, proposal, refusal)
    return proposal


def record(store: Store, transaction: Transaction, write: Write, allowances: Allowances) -> tuple[int, bool]:
    """The index of the request's entry, and whether it is new. Raises `Rejection`, having changed nothing."""
    proposal = _proposal(store.database, write, transaction.time_for)
    try:
        transaction.require_plausible_time(proposal.state, proposal.body)
    except Refused as refusal:
        raise unavailable(refusal) from refusal
    dues = [] if write.upload else dues_of(proposal, write, allowances)  # an upload is charged before it is read
    try:
        if write.upload or any(allowance.wait(party) for allowance, party in dues):
            admit(proposal.state, write.subject, proposal.time, proposal.body)
            for allowance, party in dues:
                allowance.require(party)
        if write.upload:
            write.upload.shelve(store, public=proposal.state.is_public)
        index = transaction.append(write.subject, proposal.body, proposal.state).index
    except Refused as refusal:
        return _earlier(store.database, write.subject, proposal, refusal), False
    for allowance, party in dues:
        allowance.charge(party)
    return index, True


def dues_of(proposal: Proposal, write: Write, allowances: Allowances) -> list[tuple[Allowance, str]]:
    """The rate limits to charge. Keys are free to make, so a new key's first entry is charged to its address too."""
    known = proposal.author in proposal.state.enrolled or proposal.author in proposal.state.sequences
    return [(allowances.authors, proposal.author), *([] if known else [(allowances.newcomers, write.address)])]


def _proposal(database: Database, write: Write, time_for: Callable[[BenchmarkState], str]) -> Proposal:
    request = write.request
    if isinstance(request, SubmissionRequest):
        state = database.state_for_submission(write.subject, request.name, request.author)
    else:
        state = database.state_for(write.subject, request.name)
    if state is None:
        raise not_found("benchmark")
    publication, time = state.publication_hash, time_for(state)
    if isinstance(request, SubmissionRequest):
        name, author, sequence, commitment, hash_only, signature, consent = msgspec.structs.astuple(request)
        if consent is not None:
            _require_signed(author, late_message(publication=publication, commitment=commitment), consent)
        late = consent is not None and state.is_closed(time)
        body = Submission(new_nonce(), name, author, sequence, commitment, hash_only, signature, late, None)
        return Proposal(state=state, body=body, author=author, commitment=commitment, time=time)
    target = state.submissions.get(request.submission)
    if target is None:
        raise not_found("submission under that name")
    about = new_nonce(), request.name, request.submission
    if isinstance(request, OpeningRequest):
        message = opening_message(publication=publication, commitment=target.commitment)
        _require_signed(target.author, message, request.signature)
        return Proposal(state=state, body=Opened(*about), author=target.author, commitment=target.commitment, time=time)
    return Proposal(
        state=state,
        body=Withdrawal(*about, request.reason, request.signature),
        author=target.author,
        commitment=target.commitment,
        time=time,
    )


def _require_signed(author: str, message: bytes, signature: str) -> None:
    try:
        if parse_vkey(author).verifies(message, bytes.fromhex(signature)):
            return
    except Malformed:
        pass
    raise Rejection(403, "author-signature", "the author's signature does not hold")


def _earlier(database: Database, subject: str, proposal: Proposal, refusal: Refused) -> int:
    """The index of the entry that a refused request repeats. If it is no retry, the refusal stands."""
    if refusal.code != "author-signature":
        body = proposal.body
        # The server chose these, so they are no part of what is repeated.
        chosen = ("nonce", "late") if isinstance(body, Submission) else ("nonce",)
        for index, data in database.bodies_with(getattr(body, "signature", ""), subject, body.name, body.kind):
            found = decode_body(body.kind, data, proposal.state.rules.rules_version)
            if msgspec.structs.replace(body, **{field: getattr(found, field) for field in chosen}) == found:
                return index
    raise by_the_rules(refusal) from refusal
