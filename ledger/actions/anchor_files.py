"""Anchor from a machine with no network, with requests and replies that travel as files."""

lazy import secrets

import msgspec

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger.actions.anchor import Method, durable_checkpoint, record_anchor, witness_keys
from evalledger.ledger.store.proofs import consistency_proof, signed_checkpoint_at
from evalledger.ledger.store.store import Store
from evalledger.ledger.system.files import write_durably
from evalledger.schemas.errors import BadInput, Malformed, Problem, Refused
from evalledger.verify.audit.anchor_dates import Dating
lazy from evalledger.commitments import timestamps
lazy from evalledger.ledger.net.anchors import witnesses
lazy from evalledger.verify.common.json_input import parse_contract

_REQUESTS = "anchor-requests.json"
_REQUESTS_KEPT = 100


class _Request(msgspec.Struct, kw_only=True):
    method: Method
    size: int
    nonce: int | None


def timestamp_request(store: Store) -> bytes:
    """An RFC 3161 request to carry to an authority. `accept_reply` takes the answer."""
    checkpoint, nonce = parse_checkpoint(durable_checkpoint(store)).claimed, secrets.randbits(63)
    _remember(store, _Request(method="rfc3161", size=checkpoint.size, nonce=nonce))
    return timestamps.timestamp_request(checkpoint.text().encode(), nonce)


def witness_request(store: Store, old_size: int = 0) -> bytes:
    """The body of an `add-checkpoint` call to a witness that last saw `old_size` entries."""
    signed = durable_checkpoint(store)
    size = parse_checkpoint(signed).claimed.size
    if not 0 <= old_size <= size:
        raise BadInput(f"the log has {size} entries, so no witness has seen {old_size}")
    _remember(store, _Request(method="witness", size=size, nonce=None))
    return witnesses.witness_request(old_size, consistency_proof(store, old_size, size), signed)


def accept_reply(store: Store, reply: bytes, *, witness_key: str | None = None) -> Dating:
    """Record an authority's or a witness's answer to a request made earlier."""
    if (known_size := witnesses.size_in(reply)) is not None:
        witnesses.require_not_ahead("the witness", known_size, store.database.size())
        remedy = f"Ask again with: ledger anchor --witness-request FILE --old-size {known_size}"
        message = f"this is no cosignature: the witness says that it last cosigned {known_size} entries"
        raise BadInput(Problem(message, remedy=remedy))
    method: Method = "witness" if reply.startswith("\N{EM DASH}".encode()) else "rfc3161"
    if method == "witness" and witness_key is None:
        remedy = "Give --witness-key: only the key can tell which checkpoint was cosigned."
        raise BadInput(Problem("this is a witness's reply", remedy=remedy))
    keys = witness_keys(witness_key)
    cause: object = "no request was made"
    for request in reversed([each for each in _requests(store) if each.method == method]):
        checkpoint = store.database.checkpoint(request.size)
        try:
            if method == "rfc3161":
                timestamps.check_reply(reply, checkpoint.text().encode(), nonce=request.nonce)
                evidence = to_base64(reply)
            else:
                evidence = witnesses.checked_cosignatures(reply, signed_checkpoint_at(store, request.size), keys)
        except (Malformed, Refused) as error:
            cause = error
        else:
            return record_anchor(store, request.size, method, evidence)
    raise BadInput(Problem(f"the reply answers no request of this ledger: {cause}"))


def _requests(store: Store) -> list[_Request]:
    path = store.folder / _REQUESTS
    return parse_contract(path.read_bytes(), list[_Request], str(path)) if path.exists() else []


def _remember(store: Store, request: _Request) -> None:
    write_durably(store.folder / _REQUESTS, msgspec.json.encode([*_requests(store), request][-_REQUESTS_KEPT:]))
