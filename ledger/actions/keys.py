"""Creating a ledger, and looking after its key."""

import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import msgspec

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger.actions.base import LedgerBase, Recorded, write_settings
from evalledger.ledger.store.clock import Clock, system_clock
from evalledger.ledger.store.database import FILE_NAME
from evalledger.ledger.store.keyring import Keyring, require_passphrase
from evalledger.ledger.store.layout import KEYS, SETTINGS, STORE_KEY, VAULT, make_vault
from evalledger.ledger.store.location import named_folder
from evalledger.ledger.store.objects import open_store
from evalledger.ledger.store.pins import pin_path, set_pin, state_folder
from evalledger.ledger.store.shelves import Shelf
from evalledger.ledger.store.spares import has_spare_log
from evalledger.ledger.store.stale_copies import Standing
from evalledger.ledger.store.writer import create_log, new_nonce, require_extends, unfinished
from evalledger.ledger.system.files import PathLike, make_folder, place, staging, sweep
from evalledger.schemas.entries import LEDGER_SUBJECT, Rotation
from evalledger.schemas.errors import BadInput, Malformed, Problem, Refused
from evalledger.schemas.primitives import VerifierKeyText
from evalledger.schemas.settings import Settings
from evalledger.verify.record.codec import rotation_message
lazy from evalledger.ledger.inputs.trust_files import load_trust
lazy from evalledger.ledger.net.requests import host_of
lazy from evalledger.ledger.store.stored_artifacts import prepare_store
lazy from evalledger.verify.audit.trust import signed_checkpoints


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
        vault_store: str | None = None,
        home: PathLike | None = None,
        clock: Clock = system_clock,
    ) -> Self:
        """Create a ledger with a new key. `origin` is its public name; by default a random one.

        `vault_store`, an `s3://bucket/prefix`, is where the sealed files go. Keys and salts always stay in the folder.
        """
        path = named_folder(folder)
        key = new_key(f"evalledger/{os.urandom(8).hex()}" if origin is None else origin)
        require_passphrase(passphrase)
        require_no_ledger(path)
        if vault_store is not None:
            open_store(vault_store)
        make_folder(path)
        sweep(path)
        make_vault(path)
        _choose_store(path, vault_store)
        keyring = Keyring(path / VAULT / KEYS, lambda: passphrase)
        keyring.keep(key, passphrase)
        # The database is what makes the folder a ledger, so it appears last, and whole.
        with staging(path, 0o700, folder=True) as staged:
            signed = create_log(staged / FILE_NAME, key, predecessor.decode() if predecessor else None, clock)
            set_pin(pin_path(Path(home) if home else state_folder(), key.verifier), key.verifier, signed)
            require_no_ledger(path)
            try:
                place(staged / FILE_NAME, path / FILE_NAME)
            except OSError as error:
                if not (path / FILE_NAME).exists():
                    raise
                raise unfinished(0, f"the folder could not be synced: {error}") from error
        try:
            ledger = cls(path, home=home, passphrase=lambda: passphrase, clock=clock)
        except sqlite3.OperationalError as error:
            raise unfinished(0, f"the new ledger could not be opened: {error}") from error
        ledger.keyring = keyring
        ledger._recorded_at_start = 0
        return ledger

    def rotate_key(self, *, passphrase: str | None = None) -> Recorded:
        """Hand the log to a new key and destroy the old one. The old passphrase is kept unless one is given."""
        notes = self._witness_notes()
        with self.transaction() as transaction:
            old, new = self.keyring.signer(transaction.key), SigningKey.generate(transaction.key.name)
            message = rotation_message(prev=transaction.prev, old=str(old.verifier), new=str(new.verifier))
            body = Rotation(new_nonce(), str(new.verifier), old.sign(message).hex(), new.sign(message).hex())
            entry = transaction.append(LEDGER_SUBJECT, body)
            self.keyring.keep(new, self.keyring.passphrase(old.verifier) if passphrase is None else passphrase)
            # Listed under the lock, so that the key of a rotation that follows this one is never among them.
            retired = self.keyring.others(new.verifier)
        self.keyring.destroy(retired)
        return Recorded.of(None, entry, notes)

    def _witness_notes(self) -> list[str]:
        if not (witnesses := self.settings.anchor.witnesses):
            return []
        hosts = ", ".join(dict.fromkeys(host_of(witness.url) for witness in witnesses))
        return [f"Give the new key to each witness ({hosts}). Until then, anchoring at a close or reveal will fail."]

    def protect_key(self, passphrase: str | None) -> None:
        """Put the key under a passphrase, or under none."""
        *retired, key = self.keys
        self.keyring.keep(self.keyring.signer(key), passphrase)
        if left := [path for path in map(self.keyring.path, retired) if path.exists()]:
            self.check_head()  # an interrupted rotation must be durable before its old key goes
            self.keyring.destroy(left)

    def confirm_latest(self, *, since: Iterable[PathLike | bytes] = (), key: PathLike | None = None) -> None:
        """Let a restored or copied ledger sign, on the operator's word that no copy is newer or will sign again.

        Raises `Refused` unless it extends each checkpoint or receipt in `since`, and has had `key` if that is given.
        """
        trust, standing = load_trust(key=key, since=since, home=self.home), Standing(self.folder / VAULT)
        with self._writer.transaction(as_latest=True) as transaction:
            remedy = "It is another ledger's, or from after a key rotation that this copy lacks. Use the newest copy."
            for signed in signed_checkpoints(trust, self.keys, remedy):
                try:
                    require_extends(self.database, transaction.size, parse_checkpoint(signed).claimed)
                except Refused:
                    standing.hold(signed)  # or leaving out the proof next time would let it sign a fork
                    raise
        standing.release()


def require_no_ledger(path: Path) -> None:
    if (path / FILE_NAME).exists():
        sweep(path)
        raise Refused("already-initialised", f"there is already a ledger in {path}")
    if has_spare_log(path) or (path / f"{FILE_NAME}-wal").exists() or any(Shelf(path / VAULT).parts()[1].glob("*")):
        how = "run: ledger status" if has_spare_log(path) else "see: ledger restore --help"
        remedy = f"Choose another folder. To recover this one, {how}"
        raise Refused("already-initialised", f"{path} holds what is left of a ledger that lost its database", remedy)


def _choose_store(path: Path, url: str | None) -> None:
    if url is None:
        if (path / VAULT / STORE_KEY).exists():  # of an attempt that failed, with nothing sealed under it
            (path / SETTINGS).unlink(missing_ok=True)
            (path / VAULT / STORE_KEY).unlink()
        return
    prepare_store(url, path / VAULT)
    write_settings(path, Settings(vault_store=url))
