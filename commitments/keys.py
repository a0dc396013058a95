"""Public keys in the vkey form of c2sp.org/signed-note: `name+id+base64(type || key)`."""

from functools import lru_cache
from hashlib import sha256
from importlib import import_module
from typing import NamedTuple

from evalledger.commitments.text_codecs import from_base64, to_base64
from evalledger.schemas.errors import Malformed

ED25519 = 0x01
ED25519_KEY_BYTES = 32
ED25519_SIGNATURE_BYTES = 64


class VerifierKey(NamedTuple):
    name: str
    algorithm: int
    public: bytes

    @property
    def key_id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + bytes([self.algorithm]) + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.key_id.hex()}+{to_base64(bytes([self.algorithm]) + self.public)}"

    def verifies(self, message: bytes, signature: bytes) -> bool:
        """Whether this is a plain Ed25519 key, and `signature` is its signature of `message`."""
        return self.algorithm == ED25519 and ed25519_verifies(self.public, message, signature)


@lru_cache(maxsize=4096)
def parse_vkey(text: str) -> VerifierKey:
    """Raises `Malformed` unless `text` is a vkey whose id matches its name and key."""
    name, _, rest = text.partition("+")
    key_id, _, encoded = rest.partition("+")
    if not (is_key_name(name) and encoded):
        raise Malformed("not a public key of the form name+id+base64")
    material = from_base64(encoded)
    key = VerifierKey(name, material[0], material[1:])
    if key.key_id.hex() != key_id or (key.algorithm == ED25519 and len(key.public) != ED25519_KEY_BYTES):
        raise Malformed("the key's id does not match its name and bytes")
    return key


def is_key_name(name: str) -> bool:
    return bool(name) and name.isprintable() and " " not in name and "+" not in name


def ed25519_verifies(public: bytes, message: bytes, signature: bytes) -> bool:
    """RFC 8032 as libsodium applies it, which also refuses weak keys and non-canonical signatures."""
    if len(public) != ED25519_KEY_BYTES or len(signature) != ED25519_SIGNATURE_BYTES:
        return False
    sodium = import_module("nacl.bindings")  # on demand: it has no WebAssembly wheel
    try:
        sodium.crypto_sign_open(signature + message, public)
    except import_module("nacl.exceptions").BadSignatureError:
        return False
    return True
