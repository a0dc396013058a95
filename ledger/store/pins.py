"""Pins: outside each ledger, its latest key and the last checkpoint that this machine signed.

A ledger's folder can be restored from a backup, or copied. The pin is what keeps the key from then signing a fork.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

lazy from platformdirs import user_state_path

from evalledger.commitments.digests import sha256_hex
from evalledger.commitments.keys import VerifierKey, parse_vkey
from evalledger.ledger.store.database import connect, make_durable, transaction
from evalledger.ledger.system.files import PathLike, make_folder
from evalledger.schemas.errors import Refused


def state_folder(named: PathLike | None = None) -> Path:
    """The folder of pins and identities: the one named, or `LEDGER_HOME`, or the system's place for state."""
    if home := named or os.environ.get("LEDGER_HOME"):
        return Path(home)
    return user_state_path("evalledger", appauthor=False)


def pin_path(home: Path, first_key: VerifierKey) -> Path:
    return home / "pins" / f"{sha256_hex(str(first_key).encode())}.db"


class PinFile:
    """One small database per ledger, for the atomic update and the lock that two copies of a ledger must share."""

    def __init__(self, path: Path) -> None:
        make_folder(path.parent, 0o700)
        self._connection = connect(path, "mode=rwc")
        with _explained(path):
            make_durable(self._connection)
            use_wal(self._connection)
            self._connection.execute(
                "CREATE TABLE IF NOT EXISTS pin (id INTEGER PRIMARY KEY, key TEXT, checkpoint BLOB)"
            )

    @contextmanager
    def locked(self) -> Iterator[tuple[VerifierKey, bytes] | None]:
        """Lock the pin and yield it. An `advance` in the block is durable when the block ends."""
        with transaction(self._connection, "IMMEDIATE"):
            yield _read(self._connection)

    def advance(self, key: VerifierKey, checkpoint: bytes) -> None:
        self._connection.execute("INSERT OR REPLACE INTO pin VALUES (0, ?, ?)", (str(key), checkpoint))

    def close(self) -> None:
        self._connection.close()


def set_pin(path: Path, key: VerifierKey, checkpoint: bytes) -> None:
    """Write a ledger's first pin on this machine. One that is already there stays."""
    with _explained(path), closing(PinFile(path)) as pin, pin.locked() as pinned:
        if pinned is None:
            pin.advance(key, checkpoint)


def read_pin(path: Path) -> tuple[VerifierKey, bytes] | None:
    if not path.exists():
        return None
    with _explained(path), closing(connect(path, "mode=rw")) as connection:
        return _read(connection) if connection.execute("SELECT 1 FROM sqlite_schema").fetchone() else None


def use_wal(connection: sqlite3.Connection) -> None:
    """Switch to WAL mode, with retries: SQLite does not wait for the lock that this takes."""
    for _ in range(1000):
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.01)
        else:
            return
    connection.execute("PRAGMA journal_mode = WAL").fetchall()


def _read(connection: sqlite3.Connection) -> tuple[VerifierKey, bytes] | None:
    row = connection.execute("SELECT key, checkpoint FROM pin").fetchone()
    return (parse_vkey(row[0]), row[1]) if row else None


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise Refused("pin-unreadable", f"the pin {path} cannot be used: {error}") from error
