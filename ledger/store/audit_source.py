"""A ledger's folder as an input to the audit. Nothing in the folder is written to, or taken on trust."""

import shutil
import sqlite3
import stat
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from evalledger.commitments.keys import VerifierKey, parse_vkey
from evalledger.ledger.store.database import BYTES, FILE_NAME, SCHEMA, Database, connect
from evalledger.schemas.entries import Genesis
from evalledger.schemas.errors import Malformed, Refused
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.replay import Replay, StoredEntry
from evalledger.verify.audit.scores import Access
from evalledger.verify.audit.verdict import AuditedBenchmark
from evalledger.verify.record.artifacts import Material
from evalledger.verify.record.codec import decode_body

_ROWS = f"SELECT {BYTES}, position, nodes, subject, kind, name, author FROM entries ORDER BY position"
_MAX_VALUE_BYTES = 64 << 20
_WAL, _SHARED_MEMORY = f"{FILE_NAME}-wal", f"{FILE_NAME}-shm"


def fingerprint(folder: Path) -> list[tuple[int, int, int]]:
    """The database files' times, sizes and inodes. Raises `Malformed` for a pipe or device, which would block."""
    found = []
    for name in (FILE_NAME, _WAL, _SHARED_MEMORY, f"{FILE_NAME}-journal"):
        with suppress(FileNotFoundError):
            status = (folder / name).stat()
            if not stat.S_ISREG(status.st_mode):
                raise Malformed(f"{name} is not a regular file")
            found.append((status.st_mtime_ns, status.st_size, status.st_ino))
    return found


def is_in_use(folder: Path) -> bool:
    return (folder / _WAL).exists() and (folder / _SHARED_MEMORY).exists()


@contextmanager
def at_rest(folder: Path) -> Iterator[Path]:
    """A folder whose database is whole in one file. A copy taken in use needs its WAL folded in, and not in place."""
    if not (folder / _WAL).exists():
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="evalledger-", ignore_cleanup_errors=True) as scratch:
        for name in (FILE_NAME, _WAL):
            with suppress(FileNotFoundError):  # a writer has just finished, which the fingerprint will show
                shutil.copyfile(folder / name, Path(scratch, name))
        with _as_damage(), closing(connect(Path(scratch, FILE_NAME), "mode=rw")) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        yield Path(scratch)


@contextmanager
def read_only(folder: Path, *, immutable: bool) -> Iterator[Database]:
    """Open a database for the audit. Unless it is `immutable`, SQLite makes two files beside it even to read it."""
    with _as_damage(), closing(connect(folder / FILE_NAME, "immutable=1" if immutable else "mode=ro")) as connection:
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
        connection.execute("PRAGMA trusted_schema = OFF")
        database = Database(connection)
        with database.snapshot():
            database.check_format()
            yield database


def has_our_schema(database: Database) -> bool:
    query = "SELECT sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_stat[0-9]' OR type != 'table'"
    return sorted(str(sql) for (sql,) in database.connection.execute(query)) == sorted(SCHEMA)


def first_key(database: Database) -> VerifierKey | None:
    """The key that the log claims to begin with."""
    for _, body in database.stored(0, 1) if has_our_schema(database) else ():
        if isinstance(genesis := decode_body(Genesis.kind, body or b"", 1), Genesis):
            return parse_vkey(genesis.key)
    return None


class FolderSource:
    only: str | None = None

    def __init__(self, folder: Path, database: Database, material: Material, access: Access, immutable: bool) -> None:
        self.access = access
        self._database, self._material = database, material
        self._our_schema = has_our_schema(database)
        # A view or a generated column in place of a table would be the stranger's code, and is never run.
        if not self._our_schema and not self._has_our_tables():
            raise Refused("schema-changed", f"the tables of {FILE_NAME} are not a ledger's")
        pool = ThreadPoolExecutor(1)
        self._integrity = pool.submit(_integrity_faults, folder, immutable) if self._our_schema else None
        pool.shutdown(wait=False)

    def entries(self) -> Iterator[StoredEntry]:
        with _as_damage():
            for row in self._database.connection.execute(_ROWS):
                if row[0] is None:
                    raise sqlite3.DatabaseError("an entry has no header")
                yield row

    def checkpoint(self) -> bytes:
        with _as_damage():
            return self._database.signed_checkpoint()

    def opening(self, commitment: str) -> bytes | None:
        return self._material.opening(commitment)

    def artifact(self, sha256: str) -> IO[bytes] | None:
        return self._material.artifact(sha256)

    def check_container(self, replay: Replay, benchmarks: list[AuditedBenchmark], findings: Findings) -> None:
        if self._integrity is None:
            findings.fail("schema-changed", "a table, index or trigger was added, removed or changed", file=FILE_NAME)
            return
        for fault in self._integrity.result():
            findings.fail("database-damaged", fault, file=FILE_NAME)

    def _has_our_tables(self) -> bool:
        found = self._database.connection.execute("SELECT sql FROM sqlite_schema WHERE name IN ('entries', 'head')")
        return sorted(str(sql) for (sql,) in found) == sorted(sql for sql in SCHEMA if sql.startswith("CREATE TABLE"))


def _integrity_faults(folder: Path, immutable: bool) -> list[str]:
    """Run SQLite's integrity check of the indexes against the table. It runs beside the replay, on another core."""
    with read_only(folder, immutable=immutable) as database:
        database.connection.execute("PRAGMA cache_size = -65536")
        return [fault for (fault,) in database.connection.execute("PRAGMA integrity_check(10)") if fault != "ok"]


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeError, MemoryError) as error:
        raise Refused("database-damaged", f"{FILE_NAME} cannot be read: {error}") from error
