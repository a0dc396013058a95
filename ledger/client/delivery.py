"""Send a participant's signed request, and check and keep its receipt."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from evalledger.commitments.receipts import parse_receipt
from evalledger.ledger.client.connection import Connection
from evalledger.ledger.client.outbox import Outbox
from evalledger.ledger.store.store import Recorded
from evalledger.ledger.system.progress import progress
from evalledger.schemas.entries import Body, Opened, Submission, Withdrawal
from evalledger.schemas.errors import Malformed, Refused
from evalledger.schemas.opening import Opening
from evalledger.schemas.protocol import API, OpeningRequest, SignedRequest, SubmissionRequest, WithdrawalRequest
from evalledger.verify.audit.trust import proven_entry
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.artifacts import encode_opening
from evalledger.verify.record.codec import Entry, subject_of

_ROUTES = {SubmissionRequest: "submissions", OpeningRequest: "openings", WithdrawalRequest: "withdrawals"}
_UNANSWERED = ("unreachable", "timed-out", "bad-reply", "unavailable")


class Receipted(NamedTuple):
    entry: Entry[Any]
    receipt: Path


class Acknowledged(Recorded, kw_only=True):
    """An entry about one of the author's submissions. `receipt` is the file that proves it."""

    name: str
    receipt: str


def acknowledged(benchmark: str, receipted: Receipted) -> Acknowledged:
    recorded = msgspec.structs.asdict(Recorded.of(benchmark, receipted.entry))
    return Acknowledged(**recorded, name=receipted.entry.body.name, receipt=str(receipted.receipt))


def open_outbox(connection: Connection, state: BenchmarkState) -> Outbox:
    """The author's outbox, once the log is shown to hold their last receipt, and with it all the earlier ones."""
    outbox = Outbox(connection.home, state.publication_hash, connection.author)
    if last := outbox.last_receipt():
        connection.log.require_still_held(parse_receipt(last.read_bytes()).checkpoint)
    return outbox


def send(
    connection: Connection, benchmark: str, outbox: Outbox, request: SignedRequest, opening: Opening | None
) -> Receipted:
    """Post a request. Returns once the receipt is proven to be for this very request, and is on disk."""
    head = msgspec.json.encode(request) + b"\n" + (encode_opening(opening) + b"\n" if opening else b"")
    size = len(head) + (sum(file.size for file in opening.files) if opening else 0)
    path = f"{API}/benchmarks/{benchmark}/{_ROUTES[type(request)]}"
    with progress("Uploading", size, shown=opening is not None) as advance:

        def content() -> Iterator[bytes]:
            yield head
            for part in outbox.contents(opening) if opening else ():
                advance(len(part))
                yield part

        try:
            data = connection.transport.post(
                path, content, size, f"application/{'octet-stream' if opening else 'json'}"
            )
        except Refused as error:
            if error.code in _UNANSWERED:
                error.remedy = "It may be on record. Run the same command again: nothing is recorded twice."
            raise
    receipt = parse_receipt(data)
    header, body = proven_entry(receipt, connection.log.accept(receipt.checkpoint, 0))
    if header.subject != subject_of(benchmark) or body != _entry_for(request, body):
        raise Malformed(f"the receipt is for entry {receipt.index}, which is not what was sent")
    return Receipted(Entry(receipt.index, header.time, b"", body), outbox.keep_receipt(receipt.index, data))


def _entry_for(request: SignedRequest, found: Body) -> Body:
    """The body that the request asks for, with what the server may choose taken from the one `found`."""
    if isinstance(request, SubmissionRequest):
        name, author, sequence, commitment, hash_only, signature, consent = msgspec.structs.astuple(request)
        late = consent is not None and isinstance(found, Submission) and found.late
        return Submission(found.nonce, name, author, sequence, commitment, hash_only, signature, late, None)
    if isinstance(request, OpeningRequest):
        return Opened(found.nonce, request.name, request.submission)
    return Withdrawal(found.nonce, request.name, request.submission, request.reason, request.signature)
