"""Anchoring from a machine with no network: requests and replies that travel as files."""

lazy import secrets

import msgspec

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger.actions.anchor import Anchoring, Method, witness_keys
from evalledger.ledger.system.files import write_durably
from evalledger.schemas.errors import BadInput, Malformed, Problem, Refused
from evalledger.verify.audit.anchor_dates import Dating
lazy from evalledger.commitments.timestamps import check_reply, timestamp_request
lazy from evalledger.ledger.net.anchors.witnesses import (
    checked_cosignatures,
    require_not_ahead,
    size_in,
    witness_request,
)
lazy from evalledger.verify.common.json_input import parse_contract

_REQUESTS = "anchor-requests.json"
_REQUESTS_KEPT = 100


class _Request(msgspec.Struct):
    method: Method
    size: int
    nonce: int | None


class AnchorFiles(Anchoring):
    def timestamp_request(self) -> bytes:
        """An RFC 3161 request to carry to an authority. `accept_reply` takes the answer."""
        checkpoint, nonce = parse_checkpoint(self._durable_checkpoint()).claimed, secrets.randbits(63)
        self._remember(_Request("rfc3161", checkpoint.size, nonce))
        return timestamp_request(checkpoint.text().encode(), nonce)

    def witness_request(self, old_size: int = 0) -> bytes:
        """The body of an `add-checkpoint` call to a witness that last saw `old_size` entries."""
        signed = self._durable_checkpoint()
        size = parse_checkpoint(signed).claimed.size
        if not 0 <= old_size <= size:
            raise BadInput(f"the log has {size} entries, so no witness has seen {old_size}")
        self._remember(_Request("witness", size, None))
        return witness_request(old_size, self._consistency(old_size, size), signed)

    def accept_reply(self, reply: bytes, *, witness_key: str | None = None) -> Dating:
        """Record an authority's or a witness's answer to a request made earlier."""
        if (known_size := size_in(reply)) is not None:
            require_not_ahead("the witness", known_size, self.database.size())
            remedy = f"Ask again with: ledger anchor --witness-request FILE --old-size {known_size}"
            message = f"this is no cosignature: the witness says that it last cosigned {known_size} entries"
            raise BadInput(Problem(message, remedy=remedy))
        method: Method = "witness" if reply.startswith("\N{EM DASH}".encode()) else "rfc3161"
        if method == "witness" and witness_key is None:
            remedy = "Give --witness-key: only the key can tell which checkpoint was cosigned."
            raise BadInput(Problem("this is a witness's reply", remedy=remedy))
        keys = witness_keys(witness_key)
        cause: object = "no request was made"
        for request in reversed([each for each in self._requests() if each.method == method]):
            checkpoint = self.database.checkpoint(request.size)
            try:
                if method == "rfc3161":
                    check_reply(reply, checkpoint.text().encode(), nonce=request.nonce)
                evidence = to_base64(reply) if method == "rfc3161" else None
                evidence = evidence or checked_cosignatures(reply, self.signed_checkpoint_at(request.size), keys)
            except (Malformed, Refused) as error:
                cause = error
            else:
                return self._record_anchor(request.size, method, evidence)
        raise BadInput(Problem(f"the reply answers no request of this ledger: {cause}"))

    def _requests(self) -> list[_Request]:
        path = self.folder / _REQUESTS
        return parse_contract(path.read_bytes(), list[_Request], str(path)) if path.exists() else []

    def _remember(self, request: _Request) -> None:
        write_durably(self.folder / _REQUESTS, msgspec.json.encode([*self._requests(), request][-_REQUESTS_KEPT:]))
