"""Spare copies in the vault, which let a ledger survive `git clean`.

Git leaves alone a folder that is itself a repository, so the vault is made an empty one. The ledger's own folder cannot
be, or it could never be committed. What the vault needs from there has a second name inside the vault: a hard link,
which takes no room and is never out of date.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from evalledger.ledger.store.database import FILE_NAME, Database, connect
from evalledger.ledger.store.layout import SERVED, SETTINGS, SPARE, VAULT, has_vault
from evalledger.ledger.system.files import make_folder, new_output, sync_folder, write_durably
from evalledger.schemas.bundle import artifact_member
from evalledger.schemas.errors import BadInput, EvalLedgerError
from evalledger.verify.lifecycle.state import BenchmarkState

# Nothing lies deeper than the vault's top, where release 0.1.0 would take it for a sign that the salts are there.
_REPOSITORY = {
    ".gitignore": b"*\n",
    "HEAD": b"ref: refs/heads/main\n",
    "config": b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n",
    ".git": b"gitdir: .\n",
}
# Without this, `git add` would stop at a repository that has no commit.
_IGNORED = f"/{VAULT}/".encode()
_OPTIONAL = (SETTINGS, SERVED)


def in_work_tree(folder: Path) -> bool:
    return any(os.path.lexists(place / ".git") for place in (folder, *folder.resolve().parents))


def has_spare_log(folder: Path) -> bool:
    """Whether the database is gone and can be put back. A WAL that is left may belong to a later state of it."""
    left = (os.path.lexists(folder / name) for name in (FILE_NAME, f"{FILE_NAME}-wal"))
    return not any(left) and os.path.isfile(_spare(folder, FILE_NAME))


def is_behind_spare(folder: Path, database: Database) -> bool:
    """Whether an older database has taken the place of the one that the vault holds, as after `git reset --hard`."""
    with suppress(OSError, sqlite3.Error):
        if not (spare := _spare(folder, FILE_NAME)).samefile(folder / FILE_NAME):
            with closing(connect(spare, "immutable=1")) as connection:
                return Database(connection).size() > database.size()
    return False


def keep_spares(folder: Path, database: Database) -> None:
    """Update the spares where possible: a disk that is read-only, or has no hard links, must not stop a command."""
    if not has_vault(folder):
        return
    with suppress(OSError, sqlite3.Error, EvalLedgerError):  # damage is for the command itself to report
        _fence_off(folder)
        for name in _OPTIONAL:
            if not (folder / name).exists():
                _spare(folder, name).unlink(missing_ok=True)
        _link(folder, _OPTIONAL if is_behind_spare(folder, database) else (*_OPTIONAL, FILE_NAME))
        states = map(BenchmarkState, database.publications())
        _link(folder, (digest.sha256 for state in states for digest in state.published_artifacts()))


def put_back(folder: Path) -> None:
    """Restore what was cleaned away. They are copies, so that a process with the old database open stays shut out."""
    names = (path.name.removeprefix(SPARE) for path in (folder / VAULT).glob(f"{SPARE}*"))
    lost = {name for name in names if not os.path.lexists(_original(folder, name))}
    if not lost or not (has_spare_log(folder) or in_work_tree(folder)):
        return  # what is gone was not taken by git
    if not has_spare_log(folder):
        lost.discard(FILE_NAME)
    for name in sorted(lost, key=FILE_NAME.__eq__):  # the database last, as it makes the folder a ledger
        make_folder((path := _original(folder, name)).parent)
        # Another command may be doing the same.
        with suppress(BadInput), new_output(path) as copy, open(_spare(folder, name), "rb") as spare:
            shutil.copyfileobj(spare, copy)


def _fence_off(folder: Path) -> None:
    ignore, vault = folder / ".gitignore", folder / VAULT
    if _IGNORED not in (theirs := ignore.read_bytes() if ignore.exists() else b"").splitlines():
        write_durably(ignore, _IGNORED + b"\n" + theirs)
    for name in ("objects", "refs"):
        make_folder(vault / name, 0o700)
    for name, data in _REPOSITORY.items():
        if not os.path.lexists(vault / name):
            write_durably(vault / name, data)


def _link(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        path, spare = _original(folder, name), _spare(folder, name)
        if path.exists() and not (spare.exists() and spare.samefile(path)):
            spare.unlink(missing_ok=True)
            os.link(path, spare)
            sync_folder(spare.parent)


def _spare(folder: Path, name: str) -> Path:
    return folder / VAULT / f"{SPARE}{name}"


def _original(folder: Path, name: str) -> Path:
    return folder / (name if name in (*_OPTIONAL, FILE_NAME) else artifact_member(name))
