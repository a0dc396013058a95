"""Create a ledger: its folder, key, vault, log and pin."""

import os
from pathlib import Path

from evalledger.ledger.store.clock import Clock, system_clock
from evalledger.ledger.store.database import FILE_NAME
from evalledger.ledger.store.errors import StorageError
from evalledger.ledger.store.keyring import Keyring, new_key, require_passphrase
from evalledger.ledger.store.layout import KEYS, SETTINGS, STORE_KEY, VAULT, make_vault
from evalledger.ledger.store.location import named_folder
from evalledger.ledger.store.objects import open_bucket
from evalledger.ledger.store.pins import pin_path, set_pin, state_folder
from evalledger.ledger.store.shelves import Shelf
from evalledger.ledger.store.spares import has_spare_log
from evalledger.ledger.store.store import Store, write_settings
from evalledger.ledger.store.writer import create_log, unfinished
from evalledger.ledger.system.files import PathLike, make_folder, place, staging, sweep
from evalledger.schemas.errors import Refused
from evalledger.schemas.settings import Settings
lazy from evalledger.ledger.store.stored_artifacts import prepare_bucket


def init(
    folder: PathLike | None = None,
    *,
    origin: str | None = None,
    passphrase: str | None = None,
    predecessor: bytes | None = None,
    vault_store: str | None = None,
    home: PathLike | None = None,
    clock: Clock = system_clock,
) -> Store:
    """Create a ledger and open it. `predecessor` is the last checkpoint of a ledger that this one succeeds."""
    path = named_folder(folder)
    key = new_key(f"evalledger/{os.urandom(8).hex()}" if origin is None else origin)
    require_passphrase(passphrase)
    _require_no_ledger(path)
    if vault_store is not None:
        open_bucket(vault_store)
    make_folder(path)
    sweep(path)
    make_vault(path)
    _choose_bucket(path, vault_store)
    keyring = Keyring(path / VAULT / KEYS, lambda: passphrase)
    keyring.keep(key, passphrase)
    # The database is what makes the folder a ledger, so it appears last, and whole.
    with staging(path, 0o700, folder=True) as staged:
        signed = create_log(staged / FILE_NAME, key, predecessor.decode() if predecessor else None, clock)
        set_pin(pin_path(state_folder(home), key.verifier), key.verifier, signed)
        _require_no_ledger(path)
        try:
            place(staged / FILE_NAME, path / FILE_NAME)
        except OSError as error:
            if not (path / FILE_NAME).exists():
                raise
            raise unfinished(0, f"the folder could not be synced: {error}") from error
    try:
        store = Store(path, home=home, passphrase=lambda: passphrase, clock=clock)
    except StorageError as error:
        raise unfinished(0, f"the new ledger could not be opened: {error}") from error
    store.keyring = keyring
    store.recorded_at_start = 0
    return store


def _require_no_ledger(path: Path) -> None:
    if (path / FILE_NAME).exists():
        sweep(path)
        raise Refused("already-initialised", f"there is already a ledger in {path}")
    if has_spare_log(path) or (path / f"{FILE_NAME}-wal").exists() or any(Shelf(path / VAULT).parts()[1].glob("*")):
        how = "run: ledger status" if has_spare_log(path) else "see: ledger restore --help"
        remedy = f"Choose another folder. To recover this one, {how}"
        raise Refused("already-initialised", f"{path} holds what is left of a ledger that lost its database", remedy)


def _choose_bucket(path: Path, url: str | None) -> None:
    if url is None:
        if (path / VAULT / STORE_KEY).exists():  # of an attempt that failed, with nothing sealed under it
            (path / SETTINGS).unlink(missing_ok=True)
            (path / VAULT / STORE_KEY).unlink()
        return
    prepare_bucket(url, path / VAULT)
    write_settings(path, Settings(vault_store=url))
