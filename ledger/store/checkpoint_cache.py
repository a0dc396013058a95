"""The last checkpoint that this machine saw of each remote log. It is no pin, and `verify` never trusts it."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from evalledger.commitments.digests import sha256_hex
from evalledger.commitments.keys import VerifierKey, parse_vkey
from evalledger.ledger.store.database import connect, make_durable, transaction
from evalledger.ledger.system.files import make_folder, write_durably

REMOTE = "remote"


class Seen(NamedTuple):
    keys: list[VerifierKey]
    """The key that the user gave, and those that it handed the log to."""
    checkpoint: bytes | None


class CheckpointCache:
    """The cache for one key. It ignores the URL, so a server and its mirrors are held to one history."""

    def __init__(self, home: Path, key: VerifierKey) -> None:
        self.folder, self._key = home / REMOTE, key
        make_folder(self.folder, 0o700)

    def recall(self) -> Seen:
        with closing(self._connect()) as connection:
            return self._read(connection)

    def replace(self, old: Seen, new: Seen) -> bool:
        """Compare and swap. False if another process has got there first."""
        with closing(self._connect()) as connection, transaction(connection, "IMMEDIATE"):
            if self._read(connection) != old:
                return False
            for place, key in enumerate(new.keys):
                # A user who turns to a later key keeps the history seen under the earlier one.
                row = str(key), " ".join(map(str, new.keys[place:])), new.checkpoint
                connection.execute(f"INSERT OR {'IGNORE' if place else 'REPLACE'} INTO seen VALUES (?, ?, ?)", row)
        return True

    def keep_evidence(self, kept: bytes, served: bytes) -> Path:
        folder = self.folder / "evidence" / sha256_hex(kept + served)[:16]
        make_folder(folder)
        write_durably(folder / "kept.checkpoint", kept)
        write_durably(folder / "served.checkpoint", served)
        return folder

    def _connect(self) -> sqlite3.Connection:
        connection = connect(self.folder / "seen.db", "mode=rwc")
        make_durable(connection)
        connection.execute("CREATE TABLE IF NOT EXISTS seen (key TEXT PRIMARY KEY, keys TEXT, checkpoint BLOB)")
        return connection

    def _read(self, connection: sqlite3.Connection) -> Seen:
        row = connection.execute("SELECT keys, checkpoint FROM seen WHERE key = ?", (str(self._key),)).fetchone()
        return Seen([parse_vkey(key) for key in row[0].split()], row[1]) if row else Seen([self._key], None)
