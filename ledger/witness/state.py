"""A witness's SQLite database: its keys, and the last checkpoint that it cosigned for each log.

Both are in one file. A key that outlived the record of what it had signed could be led to cosign a fork.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from evalledger.commitments.cosignatures import COSIGNATURE_ED25519, COSIGNATURE_ML_DSA_44
from evalledger.commitments.keys import is_key_name
from evalledger.ledger.system.files import make_folder, sync_folder
from evalledger.ledger.witness.cosigner import SEED_BYTES, Cosigner
from evalledger.schemas.errors import BadInput, Problem, Refused

DATABASE = "witness.sqlite"

_BUSY_SECONDS = 10
_MAX_NAME_BYTES = 255
_TABLES = (
    "CREATE TABLE IF NOT EXISTS keys (algorithm INTEGER PRIMARY KEY, name TEXT NOT NULL, seed BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS latest (origin_hash TEXT PRIMARY KEY, note BLOB NOT NULL)",
)


class WitnessState:
    """Opens a witness's folder, creating it under `name` if it is new. `ml_dsa` adds a second key, for good."""

    def __init__(self, folder: Path, name: str | None = None, *, ml_dsa: bool = False) -> None:
        self._path = folder.absolute() / DATABASE
        if name is not None and not (is_key_name(name) and len(name.encode()) <= _MAX_NAME_BYTES):
            raise BadInput(f"a witness's name has 1 to {_MAX_NAME_BYTES} bytes, and no space or '+'")
        unnamed = Problem("holds no witness yet", str(folder), remedy="Name a new one: --name lab.example/witness")
        if not self._path.exists():
            if name is None:
                raise BadInput(unnamed)
            make_folder(self._path.parent, 0o700)
            self._path.touch(0o600)
            sync_folder(self._path.parent)
        with self._connection() as database:
            database.execute("BEGIN IMMEDIATE")
            for table in _TABLES:
                database.execute(table)
            (known,) = database.execute("SELECT name FROM keys").fetchone() or (name,)
            if known is None:
                raise BadInput(unnamed)
            if name not in (None, known):
                raise BadInput(Problem(f"holds the witness {known}", str(folder), remedy="Leave out --name."))
            for algorithm in [COSIGNATURE_ED25519, COSIGNATURE_ML_DSA_44] if ml_dsa else [COSIGNATURE_ED25519]:
                row = (algorithm, known, os.urandom(SEED_BYTES))
                database.execute("INSERT OR IGNORE INTO keys VALUES (?, ?, ?)", row)
            keys = database.execute("SELECT name, seed, algorithm FROM keys ORDER BY algorithm")
            self.cosigners = [Cosigner(*key) for key in keys]
            database.commit()

    def latest(self, origin_hash: str) -> bytes | None:
        with self._connection() as database:
            row = database.execute("SELECT note FROM latest WHERE origin_hash = ?", (origin_hash,)).fetchone()
        return row[0] if row else None

    def replace(self, origin_hash: str, old: bytes | None, new: bytes) -> bool:
        """Store `new` durably if `old` is still the latest, as one step even across processes."""
        with self._connection() as database:
            stored = database.execute(
                "INSERT INTO latest VALUES (?, ?) ON CONFLICT (origin_hash) DO UPDATE SET note = excluded.note"
                " WHERE note = ?",
                (origin_hash, new, old),
            )
            return stored.rowcount == 1

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            # `mode=rw` keeps a file that was deleted under a running witness from coming back empty.
            uri = f"{self._path.as_uri()}?mode=rw"
            with closing(sqlite3.connect(uri, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)) as database:
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("PRAGMA fullfsync = ON")
                yield database
        except sqlite3.Error as error:
            remedy = "Check the disk. If the file is lost, start a new witness; never restore an older copy."
            raise Refused("witness-state", f"{self._path} cannot be used: {error}", remedy) from error
