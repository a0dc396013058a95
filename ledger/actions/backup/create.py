"""Write a backup while others write, and audit it before it gets its name."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import msgspec

from evalledger.commitments.keys import VerifierKey
from evalledger.ledger.actions.backup.contents import BackupSource, write_contents
from evalledger.ledger.actions.backup.copies import describe, replayed
from evalledger.ledger.actions.backup.encryption import unwrapped, wrap
from evalledger.ledger.store.keyring import is_protected, require_key_file, require_passphrase
from evalledger.ledger.store.layout import VAULT, note_backup, on_one_disk
from evalledger.ledger.store.store import HasStore, Store
from evalledger.ledger.system.encryption import parse_recipient
from evalledger.ledger.system.files import PathLike, new_output, require_new, sweep, sync_stream
from evalledger.ledger.system.progress import progress
from evalledger.schemas.errors import BadInput, Problem, Refused
from evalledger.verify.audit.steps import AuditOptions, audit
from evalledger.verify.audit.trust import Trust


class BackedUp(msgspec.Struct, kw_only=True):
    out: str
    entries: int
    bytes: int
    encrypted: bool
    notes: list[str]


def back_up(
    ledger: HasStore,
    out: PathLike,
    *,
    recipients: Iterable[str] = (),
    passphrase: str | None = None,
    allow_damage: bool = False,
) -> BackedUp:
    """Write the log, the public shelf and the vault to one new file, encrypted to age keys or a passphrase if given.

    It holds up no writer, and never unlocks the key. `allow_damage` keeps the backup of a ledger that has lost files.
    """
    store = ledger.store
    path, vault, keys = Path(out), store.folder / VAULT, [parse_recipient(each) for each in recipients]
    require_passphrase(passphrase)
    if keys and passphrase is not None:
        raise BadInput("give age keys or a passphrase, not both")
    store.require_vault()
    sweep(vault)
    require_new(path)
    if path.resolve().is_relative_to(store.folder.resolve()):
        raise BadInput(Problem("is inside the ledger's folder", str(path), remedy="Choose a place on another disk."))
    encrypted, identities = bool(keys) or passphrase is not None, []
    with new_output(path, 0o600) as stream:
        if encrypted:
            with tempfile.TemporaryFile(dir=vault) as plain:
                size, key, key_data = _snapshot(plain, store)
                plain.seek(0)
                identities.append(wrap(plain, stream, keys, passphrase))
        else:
            size, key, key_data = _snapshot(stream, store)
        sync_stream(stream)
        with unwrapped(stream, str(path), identities, lambda: passphrase, vault) as archive:
            notes = _check(BackupSource(archive), key, allow_damage)
        written = os.fstat(stream.fileno())
    if not encrypted:
        protected = "The key in it is under its passphrase. " if is_protected(key_data) else "It holds the key. "
        notes.append(f"{protected}Whoever can read this file can read every sealed truth.")
    try:
        if on_one_disk(path, vault):
            notes.append("The backup is on the same disk as the ledger, and would be lost with it. Make one elsewhere.")
        else:
            note_backup(vault, size)
    except OSError as error:  # a failing disk is just when a backup must succeed
        notes.append(f"The backup is good, but `ledger status` may not know of it: {error}")
    return BackedUp(out=str(out), entries=size, bytes=written.st_size, encrypted=encrypted, notes=notes)


def _snapshot(stream: IO[bytes], store: Store) -> tuple[int, VerifierKey, bytes]:
    while True:
        with store.database.snapshot():
            key = store.keys[-1]
            try:
                data = store.keyring.path(key).read_bytes()
            except FileNotFoundError:
                pass
            else:
                require_key_file(data, key)
                write_contents(stream, store, store.keyring.path(key), data)
                return store.database.size(), key, data
        if store.keys[-1] == key:  # otherwise it was rotated just now
            raise Refused("key-missing", f"the vault does not hold the key {key}", "Only its operator can do this.")


def _check(source: BackupSource, key: VerifierKey, allow_damage: bool) -> list[str]:
    """Audit the backup as it was written, which finds the faults of the ledger and of the copying alike."""
    with progress("Checking the backup") as advance:
        verdict = audit(source, Trust([key]), AuditOptions(advance=advance))
    if verdict.status == "pass":
        return []
    if verdict.status == "incomplete":
        return [f"Not everything could be recomputed: {describe(verdict.findings)}"]
    if not allow_damage:
        remedy = "Nothing was written. See `ledger verify`. To keep what remains, add --allow-damage."
        raise Refused("audit-failed", f"the backup would not pass its audit: {describe(verdict.findings)}", remedy)
    replayed(source)
    return [f"The backup holds a damaged ledger: {describe(verdict.findings)}"]
