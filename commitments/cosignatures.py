"""Witness cosignatures (c2sp.org/tlog-cosignature): a signed statement that a checkpoint was seen, and when."""

from importlib import import_module

from evalledger.commitments.checkpoints import parse_checkpoint_text
from evalledger.commitments.keys import ED25519_KEY_BYTES, ED25519_SIGNATURE_BYTES, VerifierKey, ed25519_verifies
from evalledger.commitments.notes import Note, SignatureLine
from evalledger.schemas.errors import Malformed, Unsupported

COSIGNATURE_ED25519 = 0x04
COSIGNATURE_ML_DSA_44 = 0x06
NO_ML_DSA = "this installation of cryptography has no ML-DSA-44; upgrade it with `pip install -U cryptography`"

_TIME_BYTES = 8
_KEY_BYTES = {COSIGNATURE_ED25519: ED25519_KEY_BYTES, COSIGNATURE_ML_DSA_44: 1312}
_SIGNATURE_BYTES = (ED25519_SIGNATURE_BYTES, 2420)


def check_cosigner_key(key: VerifierKey) -> None:
    """Raises `Malformed` unless `key` is of a type that cosigns."""
    if len(key.public) != _KEY_BYTES.get(key.algorithm):
        raise Malformed(f"{key.name!r} is not a witness's key, which is Ed25519 of type 4 or ML-DSA-44 of type 6")


def cosigned_at(note: Note, key: VerifierKey) -> int | None:
    """When `key` first cosigned the note, in POSIX seconds below 2^63. None if it has no line that gives a time.

    Raises `Malformed` if one of its lines fails, and `Unsupported` if ML-DSA-44 is needed and missing.
    """
    check_cosigner_key(key)
    times = []
    for line in note.lines_of(key):
        time = claimed_time(line)
        if time is None or not _verifies(key, cosigned_message(key, note.text, time), line.signature[_TIME_BYTES:]):
            raise Malformed(f"the cosignature of {key.name} does not hold")
        times.append(time)
    # Zero stands for no time at all. Read as 1970, it would precede every deadline.
    return min(filter(None, times), default=None)


def claimed_time(line: SignatureLine) -> int | None:
    """The unverified time on a line, or None if the line does not have the form of a cosignature."""
    time = int.from_bytes(line.signature[:_TIME_BYTES])
    return time if len(line.signature) - _TIME_BYTES in _SIGNATURE_BYTES and time < 2**63 else None


def cosigned_message(key: VerifierKey, text: str, time: int) -> bytes:
    """The bytes that `key` signs to cosign the checkpoint whose note has this text."""
    if key.algorithm == COSIGNATURE_ED25519:
        return f"cosignature/v1\ntime {time}\n{text}".encode()
    origin, size, root = parse_checkpoint_text(text)
    subtree = _u64(0) + _u64(size) + root
    return b"subtree/v1\n\x00" + _prefixed(key.name) + _u64(time) + _prefixed(origin) + subtree


def cosignature_line(key: VerifierKey, time: int, signature: bytes) -> SignatureLine:
    return SignatureLine(key.name, key.key_id, _u64(time) + signature)


def _u64(number: int) -> bytes:
    return number.to_bytes(8)


def _prefixed(name: str) -> bytes:
    if len(data := name.encode()) > 255:
        raise Malformed("ML-DSA-44 cosignatures allow names and origins of at most 255 bytes")
    return bytes([len(data)]) + data


def _verifies(key: VerifierKey, message: bytes, signature: bytes) -> bool:
    if key.algorithm == COSIGNATURE_ED25519:
        return ed25519_verifies(key.public, message, signature)
    errors = import_module("cryptography.exceptions")  # on demand: it has no WebAssembly wheel
    try:
        mldsa = import_module("cryptography.hazmat.primitives.asymmetric.mldsa")
        mldsa.MLDSA44PublicKey.from_public_bytes(key.public).verify(signature, message)
    except (ImportError, errors.UnsupportedAlgorithm) as error:
        raise Unsupported(NO_ML_DSA) from error
    except errors.InvalidSignature:
        return False
    return True
