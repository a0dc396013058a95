"""DSSE envelopes (github.com/secure-systems-lab/dsse, version 1.0.2)."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from evalledger.commitments.canonical import as_record, canonical_json_without_floats, parse_json
from evalledger.commitments.notes import MAX_SIGNATURES, Signer
from evalledger.commitments.text_codecs import from_base64, to_base64
from evalledger.schemas.errors import Malformed

_URL_SAFE_TO_STANDARD = str.maketrans("-_", "+/")


class _Signature(msgspec.Struct):
    sig: str


class _Envelope(msgspec.Struct, rename="camel"):
    payload: str
    payload_type: str
    signatures: list[_Signature]


class UnverifiedEnvelope(NamedTuple):
    payload_type: str
    payload: bytes
    signatures: tuple[bytes, ...]

    def is_signed(self, verifies: Callable[[bytes, bytes], bool]) -> bool:
        """Whether `verifies(message, signature)` holds for one of the signatures. Key ids are only hints."""
        message = pre_authentication_encoding(self.payload_type, self.payload)
        return any(verifies(message, signature) for signature in self.signatures)


def pre_authentication_encoding(payload_type: str, payload: bytes) -> bytes:
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def sign_envelope(payload_type: str, payload: bytes, signer: Signer) -> bytes:
    signature = signer.sign(pre_authentication_encoding(payload_type, payload))
    return encode_envelope(payload_type, payload, signer.verifier.key_id, signature)


def encode_envelope(payload_type: str, payload: bytes, key_id: bytes, signature: bytes) -> bytes:
    signatures = [{"keyid": key_id.hex(), "sig": to_base64(signature)}]
    return canonical_json_without_floats(
        {"payload": to_base64(payload), "payloadType": payload_type, "signatures": signatures}
    )


def parse_envelope(data: bytes) -> UnverifiedEnvelope:
    """Raises `Malformed` unless `data` is an envelope."""
    envelope = as_record(parse_json(data), _Envelope, "not a DSSE envelope: ")
    if len(envelope.signatures) > MAX_SIGNATURES:  # each costs a pass over the whole payload
        raise Malformed(f"an envelope has at most {MAX_SIGNATURES} signatures")
    signatures = tuple(_decode(entry.sig) for entry in envelope.signatures)
    return UnverifiedEnvelope(envelope.payload_type, _decode(envelope.payload), signatures)


def _decode(text: str) -> bytes:
    return from_base64(text.translate(_URL_SAFE_TO_STANDARD))
