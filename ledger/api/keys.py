"""Creating a ledger, and looking after its key."""

import os
from contextlib import closing
from pathlib import Path
from typing import Self

import msgspec

from evalledger.commitments.signing import SigningKey
from evalledger.ledger.api.base import DEFAULT_FOLDER, VAULT, LedgerBase, PathLike, Recorded
from evalledger.ledger.files import make_folder, sync_folder, write_durably
from evalledger.ledger.store.database import FILE_NAME, Database, connect, make_durable
from evalledger.ledger.store.keyring import Keyring
from evalledger.ledger.store.pins import use_wal
from evalledger.ledger.store.writer import Clock, create_log, new_nonce, system_clock
from evalledger.schemas.entries import LEDGER_SUBJECT, Rotation
from evalledger.schemas.errors import BadInput, Malformed, Problem, Refused
from evalledger.schemas.primitives import VerifierKeyText
from evalledger.verify.record import rotation_message


def new_key(name: str) -> SigningKey:
    """Raises `BadInput` for a name that a vkey in the record cannot have."""
    try:
        key = SigningKey.generate(name)
        msgspec.convert(str(key.verifier), VerifierKeyText)
    except (Malformed, msgspec.ValidationError) as error:
        remedy = "Use up to 255 ASCII characters with no space or '+', such as lab.example/challenge."
        raise BadInput(Problem(f"{name!r} cannot be the name of a key", remedy=remedy)) from error
    return key


class Keys(LedgerBase):
    @classmethod
    def init(
        cls,
        folder: PathLike | None = None,
        *,
        origin: str | None = None,
        passphrase: str | None = None,
        predecessor: bytes | None = None,
        home: PathLike | None = None,
        clock: Clock = system_clock,
    ) -> Self:
        """Create a ledger with a new key. `origin` is its public name; by default a random one."""
        path = Path(folder or os.environ.get("LEDGER_DIR") or DEFAULT_FOLDER).absolute()
        key = new_key(f"evalledger/{os.urandom(8).hex()}" if origin is None else origin)
        make_folder(path)
        with closing(connect(path / FILE_NAME, "mode=rwc")) as connection:
            database = Database(connection)
            if not database.is_blank():
                raise Refused("already-initialised", f"there is already a ledger in {path}")
            make_vault(path)
            keyring = Keyring(path / VAULT / "keys", lambda: passphrase)
            keyring.keep(key, passphrase)
            make_durable(connection)
            use_wal(connection)
            create_log(database, key, predecessor.decode() if predecessor else None, clock)
        sync_folder(path)
        ledger = cls(path, home=home, passphrase=lambda: passphrase, clock=clock)
        ledger.keyring = keyring
        with ledger.transaction():
            pass  # which sets the pin
        return ledger

    def rotate_key(self, *, passphrase: str | None = None) -> Recorded:
        """Hand the log to a new key and destroy the old one. The old passphrase is kept unless one is given."""
        old = self.keyring.signer(self.keys[-1])
        new = SigningKey.generate(old.verifier.name)
        self.keyring.keep(new, self.keyring.passphrase(old.verifier) if passphrase is None else passphrase)
        with self.transaction() as transaction:
            message = rotation_message(prev=transaction.prev, old=str(old.verifier), new=str(new.verifier))
            body = Rotation(new_nonce(), str(new.verifier), old.sign(message).hex(), new.sign(message).hex())
            entry = transaction.append(LEDGER_SUBJECT, body)
        self.keyring.destroy(self.keys[:-1])
        return Recorded.of(None, entry)

    def protect_key(self, passphrase: str | None) -> None:
        """Put the key under a passphrase, or under none."""
        self.keyring.keep(self.keyring.signer(self.keys[-1]), passphrase)


def make_vault(folder: Path) -> None:
    make_folder(folder / VAULT, 0o700)
    (folder / VAULT).chmod(0o700)
    write_durably(folder / VAULT / ".gitignore", b"*\n")
