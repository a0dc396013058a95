"""Private keys. They stand alone in this module so that the verifier can be forbidden to import it."""

__lazy_modules__ = ["nacl.bindings"]

import os

from nacl.bindings import crypto_sign, crypto_sign_seed_keypair

from evalledger.commitments.keys import ED25519, ED25519_SIGNATURE_BYTES, VerifierKey, is_key_name
from evalledger.commitments.text_codecs import from_base64, to_base64
from evalledger.schemas.errors import Malformed

_PREFIX = "PRIVATE+KEY+"
_SEED_BYTES = 32


class SigningKey:
    """An Ed25519 key with a name. Its text form is the `PRIVATE+KEY+` line of Go's note package."""

    def __init__(self, name: str, seed: bytes) -> None:
        if not is_key_name(name):
            raise Malformed("a key's name cannot be empty or hold a space or '+'")
        self._seed = seed
        public, self._secret = crypto_sign_seed_keypair(seed)
        self.verifier = VerifierKey(name, ED25519, public)

    @classmethod
    def generate(cls, name: str) -> SigningKey:
        return cls(name, os.urandom(_SEED_BYTES))

    @classmethod
    def parse(cls, text: str) -> SigningKey:
        parts = text.strip().removeprefix(_PREFIX).split("+", 2)
        material = from_base64(parts[2]) if text.startswith(_PREFIX) and len(parts) == 3 else b""
        if len(material) != 1 + _SEED_BYTES or material[0] != ED25519:
            raise Malformed("not an Ed25519 private key")
        key = cls(parts[0], material[1:])
        if key.verifier.key_id.hex() != parts[1]:
            raise Malformed("the private key does not match its id")
        return key

    def export(self) -> str:
        material = to_base64(bytes([ED25519]) + self._seed)
        return f"{_PREFIX}{self.verifier.name}+{self.verifier.key_id.hex()}+{material}\n"

    def sign(self, message: bytes) -> bytes:
        return crypto_sign(message, self._secret)[:ED25519_SIGNATURE_BYTES]
