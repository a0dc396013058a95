"""The backup format: a zip of the log, of every file that the log refers to, and of the key.

The log is kept as lines, not as SQLite, so restoring never opens a stranger's database.
"""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from evalledger.commitments.digests import chunks
from evalledger.ledger.store.database import Database
from evalledger.ledger.store.layout import SETTINGS, SOURCES, VAULT
from evalledger.ledger.store.store import Store
from evalledger.ledger.system.progress import progress
from evalledger.schemas.bundle import CHECKPOINT, artifact_member, opening_member
from evalledger.schemas.errors import Malformed, Unsupported
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.replay import Replay, StoredEntry
from evalledger.verify.audit.scores import Access
from evalledger.verify.audit.verdict import AuditedBenchmark
from evalledger.verify.common.archives import Archive
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.artifacts import MAX_OPENING_BYTES, decode_opening
from evalledger.verify.record.codec import MAX_BODY_BYTES, MAX_HEADER_BYTES, subject_of

LABEL = "evalledger-backup"
LOG = "log.jsonl"
MAX_SMALL_FILE_BYTES = 1 << 20
_VERSION = b"1\n"


def benchmarks_in(database: Database) -> Iterator[BenchmarkState]:
    """Every benchmark with its submissions, loaded one at a time."""
    return filter(None, (database.state(subject_of(entry.body.rules.id)) for entry in database.publications()))


def source_notes(state: BenchmarkState) -> list[str]:
    """The files that say where each truth was read from, so that a sandbox goes on hiding it."""
    return [f"{VAULT}/{SOURCES}/{truth.body.commitment}" for truth in state.truths]


def write_contents(stream: IO[bytes], store: Store, key_file: Path, key: bytes) -> None:
    """Write the zip, inside a snapshot. Files are durable before their entries and never change, so need no lock.

    What is missing or damaged is left for the check that follows to report.
    """
    database, material = store.database, store.material
    with zipfile.ZipFile(stream, "w") as archive, progress("Backing up", database.size()) as advance:

        def add(name: str, parts: Iterable[bytes], *, large: bool = False) -> None:
            info = zipfile.ZipInfo(name)
            info.create_system, info.external_attr = 3, 0o100600 << 16
            with archive.open(info, "w", force_zip64=large) as member:
                member.writelines(parts)

        def add_artifacts(digests: Iterable[str]) -> None:
            for sha256 in digests:
                if sha256 not in added and (artifact := material.artifact(sha256)):
                    added.add(sha256)
                    with artifact:
                        add(artifact_member(sha256), chunks(artifact), large=True)

        added: set[str] = set()
        add(LABEL, [_VERSION])
        add(CHECKPOINT, [database.signed_checkpoint()])
        add(LOG, (b"%b\n%b\n" % row for row in database.stored()), large=True)
        add(key_file.relative_to(store.folder).as_posix(), [key])
        small = [SETTINGS]
        for state in benchmarks_in(database):
            small += source_notes(state)
            add_artifacts([digest.sha256 for digest in state.published_artifacts()])
            for commitment in state.openable():
                if commitment not in added and (opening := material.opening(commitment)) is not None:
                    added.add(commitment)
                    add(opening_member(commitment), [opening])
                    with suppress(Malformed):
                        add_artifacts(file.sha256 for file in decode_opening(opening).files)
                advance(1)
        for name in dict.fromkeys(small):
            if (store.folder / name).exists():
                add(name, [(store.folder / name).read_bytes()])


class BackupSource:
    """A backup as an input to the audit. Raises `Malformed` if it is none, and `Unsupported` for a later format."""

    only: str | None = None
    access: Access = "vault"

    def __init__(self, archive: Archive) -> None:
        self._archive, self._read = archive, {LOG}
        if not {LABEL, CHECKPOINT, LOG} <= archive.names:
            raise Malformed("this is not a whole backup of a ledger")
        if self.file(LABEL) != _VERSION:
            raise Unsupported("the backup is of a later format than this release reads; upgrade evalledger")

    def entries(self) -> Iterator[StoredEntry]:
        with self._archive.open(LOG) as stream:
            for header in iter(partial(stream.readline, MAX_HEADER_BYTES + 1), b""):
                body = stream.readline(MAX_BODY_BYTES + 1)
                if not (header.endswith(b"\n") and body.endswith(b"\n")):
                    raise Malformed(f"{LOG} has a line that is cut short or too long")
                yield header[:-1], body[:-1]

    def checkpoint(self) -> bytes:
        return self.file(CHECKPOINT) or b""

    def opening(self, commitment: str) -> bytes | None:
        return self.file(opening_member(commitment), MAX_OPENING_BYTES)

    def artifact(self, sha256: str) -> IO[bytes] | None:
        self._read.add(name := artifact_member(sha256))
        return self._archive.open(name) if name in self._archive.names else None

    def file(self, name: str, limit: int = MAX_SMALL_FILE_BYTES) -> bytes | None:
        self._read.add(name)
        return self._archive.read(name, limit) if name in self._archive.names else None

    def check_container(self, replay: Replay, benchmarks: list[AuditedBenchmark], findings: Findings) -> None:
        """Check the CRC of each unread member, which is all that guards those that the log does not bind."""
        for name in self._archive.names - self._read:
            with findings.catching("member-damaged", file=name), self._archive.open(name) as stream:
                for _ in chunks(stream):
                    pass
