"""Ask a witness to cosign a checkpoint (c2sp.org/tlog-witness)."""

import os
from collections.abc import Callable, Sequence

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.cosignatures import claimed_time, cosigned_at
from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.notes import Note, parse_note
from evalledger.commitments.receipts import join_proof
from evalledger.commitments.text_codecs import from_decimal
from evalledger.ledger.inputs.trust_files import load_keys
from evalledger.ledger.net.requests import host_of, new_client, request
from evalledger.schemas.errors import Malformed, Refused

MAX_REPLY_BYTES = 1 << 16

# One to learn the witness's size, one to extend it, and one more in case another client moved it meanwhile.
_ATTEMPTS = 3
_RESTORED = "If this ledger was restored from a backup or copied, stop appending and find the copy the witness saw."
_INTRODUCE = "Check the URL, and give the witness's operator this ledger's current public key."
_REFUSALS = {
    403: ("witness-unknown-key", "does not trust this ledger's key", _INTRODUCE),
    404: ("witness-unknown-log", "does not know this ledger", _INTRODUCE),
    422: ("witness-conflict", "has cosigned a history that this one does not extend", _RESTORED),
}
_OTHER = ("witness-refused", "gave no cosignature", "Check that the URL is a witness's, and try again later.")


def key_texts(given: str) -> list[str]:
    """The vkeys in the file of that name, or else the text itself."""
    return [str(key) for key in load_keys(given)] if os.path.isfile(given) else [given]


def witness_request(old_size: int, proof: Sequence[bytes], checkpoint: bytes) -> bytes:
    """The body of an `add-checkpoint` call."""
    return join_proof([f"old {old_size}"], proof, checkpoint)


def checked_cosignatures(reply: bytes, checkpoint: bytes, keys: Sequence[VerifierKey]) -> str:
    """The lines of a witness's reply that `keys` made, verified. With no keys, all that look like dated cosignatures.

    Raises `Refused` if there are none, or one of the keys' fails.
    """
    text = parse_checkpoint(checkpoint).note.text
    try:
        note = parse_note(text.encode() + b"\n" + reply)
        if note.text != text:
            raise Malformed("it is not made of signature lines")
        lines = [line for key in keys for line in note.lines_of(key)] if keys else note.signatures
        dated = Note(text, tuple(dict.fromkeys(line for line in lines if claimed_time(line))))
        times = [cosigned_at(note, key) for key in keys]  # all of them, since no line may be kept unverified
        if not (any(times) if keys else dated.signatures):
            raise Malformed(f"it has no dated cosignature by {keys[0].name if keys else 'anyone'}")
    except Malformed as error:
        remedy = "Check the witness's public key, and that the reply is for this checkpoint."
        raise Refused("bad-cosignature", f"the witness's reply cannot be used: {error}", remedy) from error
    return "".join(map(str, dated.signatures))


def gather_cosignature(
    url: str, keys: Sequence[VerifierKey], checkpoint: bytes, prove: Callable[[int], list[bytes]]
) -> str:
    """Have the witness at the prefix `url` cosign, and return its checked lines. Raises `Refused`.

    `prove(old_size)` gives the consistency proof up to the checkpoint. It is called only for 0 < old_size < size.
    """
    size, old_size = parse_checkpoint(checkpoint).claimed.size, 0
    witness, endpoint = f"the witness at {host_of(url)}", url.rstrip("/") + "/add-checkpoint"
    with new_client() as client:
        for _ in range(_ATTEMPTS):
            body = witness_request(old_size, prove(old_size) if 0 < old_size < size else [], checkpoint)
            reply = request("POST", endpoint, content=body, limit=MAX_REPLY_BYTES, client=client)
            if reply.status == 200:
                return checked_cosignatures(reply.body, checkpoint, keys)
            known_size = size_in(reply.body) if reply.status == 409 else None
            if known_size is None or known_size == old_size:
                # Version 1.0.0 of the protocol reports another root at the same size as a 409 that names that size.
                code, complaint, remedy = _REFUSALS.get(422 if known_size == size else reply.status, _OTHER)
                raise Refused(code, f"{witness} {complaint} ({reply})", remedy)
            require_not_ahead(witness, known_size, size)
            old_size = known_size
    raise Refused("witness-busy", f"{witness} keeps changing its size for this ledger", "Try again.")


def require_not_ahead(witness: str, known_size: int, size: int) -> None:
    if known_size > size:
        message = f"{witness} has cosigned {known_size} entries, and this checkpoint has only {size}"
        raise Refused("witness-ahead", message, f"Anchor the newest checkpoint. {_RESTORED}")


def size_in(body: bytes) -> int | None:
    """The size that a witness last cosigned, if this is the body of its 409."""
    try:
        return from_decimal(body.decode(errors="replace").removesuffix("\n"))
    except Malformed:
        return None
