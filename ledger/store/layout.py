"""The layout of a ledger's folder and its vault, beside the database and the shelves."""

import os
from pathlib import Path

from evalledger.ledger.store.shelves import Shelf
from evalledger.ledger.system.files import make_folder, sync_folder, write_durably
from evalledger.schemas.errors import Refused

VAULT = "private"
SETTINGS = "settings.json"
SERVED = "served"

# In the vault:
KEYS = "keys"
SOURCES = "sources"
STORE_KEY = "store.key"
SPARE = "spare-"
LAST_BACKUP = "last-backup-elsewhere"


def make_vault(folder: Path) -> None:
    """Create the vault with all its folders, so that no later command rests on one that a crash left unsynced."""
    vault = folder / VAULT
    make_folder(vault, 0o700)
    vault.chmod(0o700)
    for part in (*Shelf(folder).parts(), *Shelf(vault).parts(), vault / KEYS, vault / SOURCES):
        part.mkdir(0o700 if part.parent == vault else 0o777, exist_ok=True)
    write_durably(vault / ".gitignore", b"*\n")
    sync_folder(folder)


def has_vault(folder: Path) -> bool:
    """Whether a key or a salt is there to be read. A copy made to be shared may keep the vault's empty folders."""
    return any(any(part.glob("*")) for part in (folder / VAULT / KEYS, Shelf(folder / VAULT).parts()[1]))


def vault_missing(folder: Path) -> Refused:
    return Refused(
        "vault-missing",
        f"this copy has no vault ({folder / VAULT}), so it cannot record anything, or open what is sealed",
        "Use the original folder, or a backup: ledger restore BACKUP --catch-up THIS_FOLDER --ledger NEW_FOLDER",
    )


def on_one_disk(first: Path, second: Path) -> bool:
    return first.stat().st_dev == second.stat().st_dev


def is_exposed(vault: Path) -> bool:
    """Whether other users can enter the vault, as after a copy that dropped its mode. Windows has no such modes."""
    return os.name == "posix" and vault.is_dir() and bool(vault.stat().st_mode & 0o077)


def backed_up_size(vault: Path) -> int:
    """How many entries the last backup of this copy on another disk holds."""
    path = vault / LAST_BACKUP
    text = path.read_bytes()[:18] if path.exists() else b""
    return int(text) if text.isdigit() else 0


def note_backup(vault: Path, size: int) -> None:
    write_durably(vault / LAST_BACKUP, str(size).encode())
