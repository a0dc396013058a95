"""A witness's private keys. They live in this package so that the verifier cannot import them."""

from collections.abc import Callable

lazy from cryptography.exceptions import UnsupportedAlgorithm
lazy from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PrivateKey

from evalledger.commitments.cosignatures import COSIGNATURE_ED25519, NO_ML_DSA, cosignature_line, cosigned_message
from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.notes import SignatureLine
from evalledger.commitments.signing_keys import SigningKey
from evalledger.schemas.errors import Unsupported

SEED_BYTES = 32


class Cosigner:
    """Cosigns checkpoints. `algorithm` is `COSIGNATURE_ED25519` or `COSIGNATURE_ML_DSA_44`, with a 32-byte seed."""

    def __init__(self, name: str, seed: bytes, algorithm: int = COSIGNATURE_ED25519) -> None:
        public, self._sign = _ed25519(name, seed) if algorithm == COSIGNATURE_ED25519 else _ml_dsa(seed)
        self.verifier = VerifierKey(name, algorithm, public)

    def cosign(self, text: str, time: int) -> SignatureLine:
        """The line for a checkpoint's note text, at `time` in POSIX seconds."""
        return cosignature_line(self.verifier, time, self._sign(cosigned_message(self.verifier, text, time)))


def _ed25519(name: str, seed: bytes) -> tuple[bytes, Callable[[bytes], bytes]]:
    key = SigningKey(name, seed)
    return key.verifier.public, key.sign


def _ml_dsa(seed: bytes) -> tuple[bytes, Callable[[bytes], bytes]]:
    try:
        key = MLDSA44PrivateKey.from_seed_bytes(seed)
    except (ImportError, UnsupportedAlgorithm) as error:
        raise Unsupported(NO_ML_DSA) from error
    return key.public_key().public_bytes_raw(), key.sign
