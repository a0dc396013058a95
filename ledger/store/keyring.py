"""Private keys on disk: a `PRIVATE+KEY+` line, or that line in an age file under a passphrase."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
lazy import pyrage

from evalledger.commitments.digests import sha256_hex
from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger.system.encryption import AGE_MAGIC
from evalledger.ledger.system.files import make_folder, sync_folder, write_durably
from evalledger.schemas.errors import BadInput, Malformed, Problem, Refused
from evalledger.schemas.primitives import VerifierKeyText

PASSPHRASE = "LEDGER_PASSPHRASE"

AskPassphrase = Callable[[], str | None]


def passphrase_from_environment() -> str | None:
    return os.environ.get(PASSPHRASE)


def require_passphrase(passphrase: str | None) -> None:
    if passphrase == "":
        raise BadInput("the passphrase is empty")


def write_key(path: Path, key: SigningKey, passphrase: str | None) -> None:
    require_passphrase(passphrase)
    data = key.export().encode()
    if passphrase is not None:
        data = pyrage.passphrase.encrypt(data, passphrase)
    make_folder(path.parent, 0o700)
    write_durably(path, data, 0o600)


def is_protected(data: bytes) -> bool:
    return data.startswith(AGE_MAGIC)


def require_key_file(data: bytes, key: VerifierKey) -> None:
    """Raise `Malformed` if this can be seen, without a passphrase, not to be the private half of `key`."""
    if not is_protected(data) and SigningKey.parse(data.decode(errors="replace")).verifier != key:
        raise Malformed("the key file holds another key than the ledger's")


def read_key(path: Path, ask: AskPassphrase) -> tuple[SigningKey, str | None]:
    """The key, and the passphrase that it was under."""
    data, passphrase = path.read_bytes(), None
    if is_protected(data):
        if (passphrase := ask()) is None:
            raise Refused("key-locked", "the key is protected by a passphrase", f"Set {PASSPHRASE}, or use a terminal.")
        try:
            data = pyrage.passphrase.decrypt(data, passphrase)
        except pyrage.DecryptError as error:
            raise Refused("wrong-passphrase", f"the passphrase does not open the key ({error})") from error
    return SigningKey.parse(data.decode(errors="replace")), passphrase


class Keyring:
    """The vault's keys, each under the hash of its public key. The log says which one is current."""

    def __init__(self, folder: Path, ask: AskPassphrase) -> None:
        self._folder, self._ask = folder, ask
        self._unlocked: dict[VerifierKey, tuple[SigningKey, str | None]] = {}

    def path(self, key: VerifierKey) -> Path:
        return self._folder / f"{sha256_hex(str(key).encode())[:32]}.key"

    def signer(self, key: VerifierKey) -> SigningKey:
        return self._unlock(key)[0]

    def passphrase(self, key: VerifierKey) -> str | None:
        return self._unlock(key)[1]

    def keep(self, key: SigningKey, passphrase: str | None) -> None:
        write_key(self.path(key.verifier), key, passphrase)
        self._unlocked[key.verifier] = key, passphrase

    def destroy(self, paths: Iterable[Path]) -> None:
        for path in paths:
            path.unlink(missing_ok=True)
        sync_folder(self._folder)

    def others(self, key: VerifierKey) -> list[Path]:
        """The files of retired keys, and of any that an interrupted command made and never used."""
        return [path for path in self._folder.glob("*.key") if path != self.path(key)]

    def _unlock(self, key: VerifierKey) -> tuple[SigningKey, str | None]:
        if key not in self._unlocked:
            if not self.path(key).exists():
                raise Refused("key-missing", f"the vault does not hold the key {key}", "Only its operator can do this.")
            unlocked = read_key(self.path(key), self._ask)
            if unlocked[0].verifier != key:
                raise Malformed(f"{self.path(key)} holds another key than the ledger's")
            self._unlocked[key] = unlocked
        return self._unlocked[key]


def new_key(name: str) -> SigningKey:
    """Generate a signing key. Raises `BadInput` for a name that a vkey in the record cannot have."""
    try:
        key = SigningKey.generate(name)
        msgspec.convert(str(key.verifier), VerifierKeyText)
    except (Malformed, msgspec.ValidationError) as error:
        remedy = "Use up to 255 ASCII characters with no space or '+', such as lab.example/challenge."
        raise BadInput(Problem(f"{name!r} cannot be the name of a key", remedy=remedy)) from error
    return key
