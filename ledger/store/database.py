"""The SQLite database `ledger.db`: its schema and its queries."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import Checkpoint, parse_checkpoint
from evalledger.commitments.digests import sha256_hex
from evalledger.schemas.entries import (
    LEDGER_SUBJECT,
    Anchor,
    Enrolled,
    Genesis,
    Header,
    Publication,
    Rotation,
    Score,
    Submission,
)
from evalledger.schemas.errors import Malformed, Refused, Unsupported
from evalledger.schemas.primitives import FORMAT_VERSION
from evalledger.verify.lifecycle.ledger import LedgerState
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.codec import Entry, decode_header, parse_body, subject_of, timeline_of
lazy from evalledger.commitments.tiles import Tile, encode_bundle, hash_tile

FILE_NAME = "ledger.db"
APPLICATION_ID = int.from_bytes(b"EvLg")
LOCK_WAIT_SECONDS = 120

# The audit compares this text with the database's own, so it is part of the format, down to the spaces.
# `nodes` holds the tree nodes that an entry completes. It and the columns after it derive from the entries.
SCHEMA = (
    "CREATE TABLE entries (position INTEGER PRIMARY KEY, header TEXT NOT NULL, body TEXT NOT NULL,"
    " nodes BLOB NOT NULL, subject TEXT NOT NULL, kind TEXT NOT NULL, name TEXT, author TEXT) STRICT",
    "CREATE INDEX entries_by_name ON entries (subject, name)",
    "CREATE INDEX entries_by_kind ON entries (kind, subject, author)",
    "CREATE TABLE head (id INTEGER PRIMARY KEY CHECK (id = 0), checkpoint TEXT NOT NULL) STRICT",
    "CREATE TRIGGER entries_no_update BEFORE UPDATE ON entries BEGIN SELECT RAISE(ABORT, 'append-only'); END",
    "CREATE TRIGGER entries_no_delete BEFORE DELETE ON entries BEGIN SELECT RAISE(ABORT, 'append-only'); END",
    "CREATE TRIGGER head_no_delete BEFORE DELETE ON head BEGIN SELECT RAISE(ABORT, 'append-only'); END",
)
BYTES = "CAST(header AS BLOB), CAST(body AS BLOB)"
_INSERT_ENTRY = (
    "INSERT INTO entries (header, body, position, nodes, subject, kind, name, author)"
    " VALUES (CAST(? AS TEXT), CAST(? AS TEXT), ?, ?, ?, ?, ?, ?)"
)
_SET_HEAD = "INSERT INTO head VALUES (0, CAST(? AS TEXT)) ON CONFLICT DO UPDATE SET checkpoint = excluded.checkpoint"

_SLICE_WITH = f"""
    SELECT position, {BYTES} FROM entries WHERE position IN (
        SELECT position FROM entries WHERE subject = :subject AND name IS NULL
        UNION ALL {{named}}
        UNION ALL SELECT position FROM entries
            WHERE kind = '{Enrolled.kind}' AND subject = :subject AND author = :author
        UNION ALL SELECT position FROM (SELECT position FROM entries
            WHERE kind = '{Submission.kind}' AND subject = :subject AND author = :author
            ORDER BY position DESC LIMIT coalesce((SELECT json_extract(body, '$.rules.max_per_day') FROM entries
                WHERE kind = '{Publication.kind}' AND subject = :subject), 1))
    ) ORDER BY position"""
_NAMED = "SELECT position FROM entries WHERE subject = :subject AND name = :name"
_SLICE = _SLICE_WITH.format(named=_NAMED)
# A name's owner is the author of its latest submission or, before there is one, whoever was enrolled under it.
_OWNER_SLICE = _SLICE_WITH.format(
    named=f"SELECT coalesce(({_NAMED} AND +kind = '{Submission.kind}' ORDER BY position DESC LIMIT 1), ({_NAMED}))"
)

# No index orders a subject's entries by position. A busy one is found near the end, and a quiet one in its index.
_RECENT = 1024
_LAST = """SELECT coalesce(
    (SELECT position FROM entries WHERE +subject = ?1 AND position > ?2 ORDER BY position DESC LIMIT 1),
    (SELECT max(+position) FROM entries WHERE subject = ?1))"""

_BY_AUTHOR = f"FROM entries WHERE kind = '{Submission.kind}' AND subject = :subject AND author"
_SUBMISSIONS = f"""
    WITH RECURSIVE authors(this) AS (
        SELECT '' UNION ALL SELECT (SELECT min(author) {_BY_AUTHOR} > this) FROM authors WHERE this IS NOT NULL)
    SELECT coalesce(sum(json_extract(body, '$.sequence')), 0) FROM entries
    WHERE position IN (SELECT (SELECT max(position) {_BY_AUTHOR} = this) FROM authors)"""


def connect(path: Path, query: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{query}"
    return sqlite3.connect(uri, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)


def refuse_newer_format(path: Path) -> None:
    """Refuse a newer release's database, read-only: a connection that may write would fold its WAL into it."""
    query = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    with suppress(sqlite3.Error, Malformed), closing(connect(path, query)) as connection:
        Database(connection).check_format()  # damage is reported by whoever opens it next


def make_durable(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache


@contextmanager
def transaction(connection: sqlite3.Connection, mode: str) -> Iterator[None]:
    connection.execute(f"BEGIN {mode}")
    try:
        yield
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


class Database:
    """The log's queries. It checks each body that it decodes against its header; all the rest is the audit's job."""

    def __init__(self, connection: sqlite3.Connection, path: Path | None = None) -> None:
        self.connection = connection
        self._opened: dict[str, os.stat_result] = {}
        if path is not None:
            self._opened[str(path)] = path.stat()
            with suppress(sqlite3.Error, FileNotFoundError):
                self._value("PRAGMA schema_version")  # the first read opens the WAL, which then lasts until the close
                wal = f"{path.resolve()}-wal"
                self._opened[wal] = os.stat(wal)

    def fold_wal(self) -> None:
        """Copy the latest entries into the database's own file, as far as readers allow. They are durable already."""
        with suppress(sqlite3.OperationalError):
            self.connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def require_in_place(self) -> None:
        """Refuse a database that was moved or removed. SQLite would go on writing to it, and lose those entries."""
        with suppress(FileNotFoundError):
            if all(os.path.samestat(os.stat(path), status) for path, status in self._opened.items()):
                return
        raise Refused("ledger-replaced", "the ledger's folder was moved or replaced while in use", "Start again.")

    def check_format(self) -> None:
        version = self._value("PRAGMA user_version")
        if self._value("PRAGMA application_id") != APPLICATION_ID or version < 1:
            raise Malformed(f"{FILE_NAME} is not a ledger's database")
        if version > FORMAT_VERSION:
            raise Unsupported(
                f"the ledger is in format {version}, which is newer than this release; upgrade evalledger"
            )

    def require_format(self, version: int) -> None:
        """Mark the database, in the running transaction, so that a release which lacks this format leaves it alone."""
        if self._value("PRAGMA user_version") < version:
            self.connection.execute(f"PRAGMA user_version = {version}")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """A read transaction: every read in the block sees the same log, whoever writes meanwhile."""
        if self.connection.in_transaction:
            yield
        else:
            with transaction(self.connection, "DEFERRED"):
                yield

    def signed_checkpoint(self) -> bytes:
        rows = self.connection.execute("SELECT id, CAST(checkpoint AS BLOB) FROM head").fetchmany(2)
        if len(rows) != 1 or rows[0][0] != 0 or rows[0][1] is None:
            raise Malformed(f"{FILE_NAME} does not hold exactly one checkpoint")
        checkpoint: bytes = rows[0][1]
        return checkpoint

    def checkpoint(self, size: int | None = None) -> Checkpoint:
        """The latest checkpoint, or the one that the log had at `size`."""
        latest = parse_checkpoint(self.signed_checkpoint()).claimed
        return latest if size is None else Checkpoint(latest.origin, size, merkle.root_at(size, self.node))

    def size(self) -> int:
        size: int = self._value("SELECT coalesce(max(position) + 1, 0) FROM entries")
        return size

    def last_time(self, timeline: str | None = None) -> str:
        """The time of the last entry, or of the last on one timeline. Empty if there is none."""
        end = self.size() - 1
        if end < 0:
            return ""
        header = self._header(end)
        if timeline is None or timeline == timeline_of(header.subject, header.v):
            return header.time
        subjects = [timeline, *(self._format_1_subjects() if timeline == LEDGER_SUBJECT else ())]
        found = [position for each in subjects if (position := self._value(_LAST, each, end - _RECENT)) is not None]
        return self._header(max(found)).time if found else ""

    def node(self, level: int, n: int) -> bytes:
        nodes = self._value("SELECT nodes FROM entries WHERE position = ?", merkle.completing_leaf(level, n))
        node: bytes = (nodes or b"")[level * merkle.HASH_BYTES :][: merkle.HASH_BYTES]
        if len(node) != merkle.HASH_BYTES:
            raise Malformed(f"{FILE_NAME} lacks a tree node; run: ledger verify")
        return node

    def tile(self, tile: Tile) -> bytes:
        """The content of a tile that exists in the log."""
        if tile.level is None:
            return encode_bundle(header for header, _ in self.stored(tile.span.start, tile.span.stop))
        return hash_tile(tile, self.node)

    def stored(self, start: int = 0, stop: int = 2**63 - 1) -> Iterable[tuple[bytes, bytes]]:
        """The bytes of the headers and bodies from `start` up to `stop`."""
        query = f"SELECT {BYTES} FROM entries WHERE position >= ? AND position < ? ORDER BY position"
        return self.connection.execute(query, (start, stop))

    def entries(self, subject: str | None = None, *, last: int = -1) -> list[tuple[str, Entry[Any]]]:
        """Entries with their subjects, oldest first: of one subject or of all, and only the `last` few if given."""
        where = "TRUE" if subject is None else "subject = :subject"
        chosen = f"SELECT position FROM entries WHERE {where} ORDER BY position DESC LIMIT :last"
        query = f"SELECT subject, position, {BYTES} FROM entries WHERE position IN ({chosen}) ORDER BY position"
        return [
            (row[0], _entry(*row[1:])) for row in self.connection.execute(query, {"subject": subject, "last": last})
        ]

    def ledger_state(self, *, anchors: bool = False) -> LedgerState:
        state = LedgerState()
        for entry in self._of_kinds(Genesis.kind, Rotation.kind, *([Anchor.kind] if anchors else [])):
            state.apply(entry)
        if not state.keys:
            raise Malformed(f"{FILE_NAME} has no genesis; run: ledger verify")
        return state

    def publications(self) -> list[Entry[Publication]]:
        return self._of_kinds(Publication.kind)

    def count(self, kind: str, subject: str) -> int:
        count: int = self._value("SELECT count(*) FROM entries WHERE kind = ? AND subject = ?", kind, subject)
        return count

    def count_submissions(self, subject: str) -> int:
        """Count submissions by summing each author's last sequence number, so the cost grows with the authors only."""
        count: int = self.connection.execute(_SUBMISSIONS, {"subject": subject}).fetchone()[0]
        return count

    def count_since(self, size: int, subject: str) -> int:
        # The plus keeps SQLite on the range of positions, and off the index of all that subject's entries.
        count: int = self._value("SELECT count(*) FROM entries WHERE position >= ? AND +subject = ?", size, subject)
        return count

    def of_kind(self, kind: str, subject: str) -> list[Entry[Any]]:
        query = f"SELECT position, {BYTES} FROM entries WHERE kind = ? AND subject = ?"
        return [_entry(*row) for row in self.connection.execute(query, (kind, subject))]

    def first_score(self, subject: str) -> int | None:
        query = "SELECT position FROM entries WHERE kind = ? AND subject = ? AND author IS NULL ORDER BY 1 LIMIT 1"
        index: int | None = self._value(query, Score.kind, subject)
        return index

    def bodies_with(self, text: str, subject: str, name: str, kind: str) -> list[tuple[int, bytes]]:
        """The index and body of each entry of this name and kind that contains `text`."""
        query = "SELECT position, CAST(body AS BLOB) FROM entries WHERE subject = ? AND name = ? AND +kind = ?"
        return self.connection.execute(f"{query} AND instr(body, ?)", (subject, name, kind, text)).fetchall()

    def any_since(self, kinds: Iterable[str], subject: str, index: int) -> bool:
        query = "SELECT 1 FROM entries WHERE kind = ? AND subject = ? AND position >= ? LIMIT 1"
        return any(self._value(query, kind, subject, index) for kind in kinds)

    def append(self, rows: Iterable[tuple[object, ...]]) -> None:
        """Insert entries: each row is the header, the body and the derived columns."""
        self.connection.executemany(_INSERT_ENTRY, rows)

    def set_checkpoint(self, signed: bytes) -> None:
        self.connection.execute(_SET_HEAD, (signed,))

    def has_final_score(self, subject: str) -> bool:
        """Whether there is a final score. Interim scores end with the close, so the latest score tells."""
        query = f"SELECT position, {BYTES} FROM entries WHERE kind = ? AND subject = ? AND author IS NULL"
        row = self.connection.execute(f"{query} ORDER BY position DESC LIMIT 1", (Score.kind, subject)).fetchone()
        return bool(row and _entry(*row).body.final)

    def state(self, subject: str) -> BenchmarkState | None:
        """A benchmark with all of its submissions."""
        query = f"SELECT position, {BYTES} FROM entries WHERE subject = ? ORDER BY position"
        if state := _fold(self.connection.execute(query, (subject,))):
            state.linked_scores = self.scores_of(state.linked)
        return state

    def scores_of(self, benchmarks: Iterable[str]) -> list[int]:
        """The indexes of these benchmarks' scores, in order."""
        query = f"SELECT position FROM entries WHERE kind = '{Score.kind}' AND subject = ?"
        return sorted(row[0] for each in benchmarks for row in self.connection.execute(query, (subject_of(each),)))

    def state_for(self, subject: str, name: str | None = None, author: str | None = None) -> BenchmarkState | None:
        """Just enough of a benchmark to judge an entry about this name and author, in O(log n)."""
        return _fold(self.stored_for(subject, name, author))

    def state_for_submission(self, subject: str, name: str, author: str) -> BenchmarkState | None:
        """Just enough of a benchmark to judge a new submission, however often its name has been used."""
        return _fold(self.connection.execute(_OWNER_SLICE, {"subject": subject, "name": name, "author": author}))

    def stored_for(self, subject: str, name: str | None, author: str | None) -> Iterable[tuple[int, bytes, bytes]]:
        """The index, header and body of each entry that `state_for` folds."""
        return self.connection.execute(_SLICE, {"subject": subject, "name": name, "author": author})

    def _header(self, position: int) -> Header:
        return decode_header(
            self._value("SELECT CAST(header AS BLOB) FROM entries WHERE position = ?", position) or b""
        )

    def _format_1_subjects(self) -> list[str]:
        rows = self.connection.execute("SELECT CAST(header AS BLOB) FROM entries WHERE kind = ?", (Publication.kind,))
        return [header.subject for (data,) in rows if (header := decode_header(data)).v == 1]

    def _of_kinds(self, *kinds: str) -> list[Entry[Any]]:
        query = (
            f"SELECT position, {BYTES} FROM entries WHERE kind IN ({', '.join('?' * len(kinds))}) ORDER BY +position"
        )
        return [_entry(*row) for row in self.connection.execute(query, kinds)]

    def _value(self, query: str, *parameters: object) -> Any:
        row = self.connection.execute(query, parameters).fetchone()
        return row and row[0]


def _entry(position: int, header_bytes: bytes, body_bytes: bytes) -> Entry[Any]:
    header = decode_header(header_bytes)
    if header.index != position or header.body != sha256_hex(body_bytes):
        raise Malformed(f"entry {position} is damaged; run: ledger verify")
    return Entry(position, header.time, merkle.leaf_hash(header_bytes), parse_body(header.kind, body_bytes, header.v))


# Rules can list thousands of classes or gates, and every append needs them. The key is the bytes themselves.
_first_entry = lru_cache(16)(_entry)


def _fold(rows: Iterable[tuple[int, bytes, bytes]]) -> BenchmarkState | None:
    state = None
    for row in rows:
        entry = _first_entry(*row) if state is None else _entry(*row)
        try:
            if state is None:
                state = BenchmarkState(entry)
            else:
                state.apply(entry)
        except (AttributeError, KeyError) as error:
            raise Malformed(f"an entry that entry {entry.index} rests on is missing; run: ledger verify") from error
    return state
