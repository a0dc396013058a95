"""Write a bundle: a zip whose bytes depend on nothing but the log, the committed files and the key."""

import hashlib
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO

from evalledger.commitments import dsse
from evalledger.commitments.canonical import canonical_json
from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.digests import chunks
from evalledger.ledger.scorers.runners import writer_runner
from evalledger.ledger.store.clock import timeline_for
from evalledger.ledger.store.database import Database
from evalledger.ledger.store.store import Store
from evalledger.ledger.store.writer import require_signed
from evalledger.ledger.system.progress import progress
from evalledger.schemas import bundle
from evalledger.schemas.entries import LEDGER_SUBJECT
from evalledger.schemas.errors import Refused
from evalledger.schemas.primitives import Digest
from evalledger.verify.audit.bundle import encode_statement
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.artifacts import Material, encode_opening
from evalledger.verify.record.codec import MAX_HEADER_BYTES, subject_of
from evalledger.verify.results.examiner import Examiner
from evalledger.verify.results.readable_members import readable_members
from evalledger.verify.results.reports import results_of
from evalledger.verify.results.standings import leaderboard

_LINES_AT_ONCE = 4096


def write_latest_bundle(
    store: Store, stream: IO[bytes], benchmark: str, material: Material, audience: bundle.Audience = "public"
) -> tuple[BenchmarkState, Checkpoint]:
    """Write to a seekable stream. With `material=store.public` no sealed file can be read."""
    store.check_head()  # a copy that is behind its pin would export a history that leaves entries out
    with store.database.snapshot():
        write_bundle(store, stream, state := store.state(benchmark), material, audience)
        return state, store.database.checkpoint()


def write_bundle(
    store: Store, stream: IO[bytes], state: BenchmarkState, material: Material, audience: bundle.Audience = "public"
) -> None:
    """Write a bundle in the snapshot that `state` was read in. A sealed benchmark's openings go only to an auditor."""
    database, rules, subject = store.database, state.rules, subject_of(state.rules.id)
    require_signed(database, subject, state.reveal or state.publication)
    signer = store.keyring.signer(store.keys[-1])
    examiner, time = Examiner(state, material, writer_runner), database.last_time(timeline_for(state))
    opened = state.is_public or audience == "auditor"
    standings = leaderboard(state, results_of(examiner, time, opened=opened), time=time).published()
    artifacts = {digest.sha256: digest for digest in state.published_artifacts()}
    size_hint = database.size() * MAX_HEADER_BYTES * 16
    with zipfile.ZipFile(stream, "w") as archive:
        members = _Members(archive)
        members.add(bundle.CHECKPOINT, [database.signed_checkpoint()])
        members.add(bundle.HEADERS, _lines(database, "header", {}), size_hint)
        shown = "CASE WHEN subject IN (:own, :subject) THEN body ELSE '' END"
        members.add(bundle.BODIES, _lines(database, shown, {"own": LEDGER_SUBJECT, "subject": subject}), size_hint)
        members.add(bundle.STANDINGS, [canonical_json(standings)])
        for name, data in readable_members(rules.rules_version, standings).items():
            members.add(name, [data])
        for commitment, (role, author) in sorted(state.openable().items() if opened else ()):
            opening = examiner.open(commitment, role, author).opening
            members.add(bundle.opening_member(commitment), [encode_opening(opening)])
            artifacts |= {file.sha256: Digest(file.sha256, file.size) for file in opening.files}
        with progress("Writing the bundle", sum(digest.size for digest in artifacts.values())) as advance:
            for _, digest in sorted(artifacts.items()):
                _add_artifact(members, material, digest)
                advance(digest.size)
        statement = encode_statement(members.digests, rules.id, audience, rules.rules_version)
        members.add(bundle.ENVELOPE, [dsse.sign_envelope(bundle.PAYLOAD_TYPE, statement, signer)])


class _Members:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.digests: dict[str, str] = {}

    def add(self, name: str, parts: Iterable[bytes], size_hint: int = 0) -> str:
        # Stored, since deflate's output differs between zlib builds. The date is zipfile's fixed default.
        info = zipfile.ZipInfo(name)
        info.create_system, info.external_attr, info.file_size = 3, 0o100644 << 16, size_hint
        hasher = hashlib.sha256()
        with self._archive.open(info, "w") as member:
            for part in parts:
                hasher.update(part)
                member.write(part)
        self.digests[name] = hasher.hexdigest()
        return self.digests[name]


def _add_artifact(members: _Members, material: Material, digest: Digest) -> None:
    stream = material.artifact(digest.sha256)
    if stream is None:
        raise Refused("material-missing", "a committed file is missing", "Run: ledger verify")
    with stream:
        if members.add(bundle.artifact_member(digest.sha256), chunks(stream), digest.size) != digest.sha256:
            raise Refused("artifact-mismatch", "a committed file is damaged", "Run: ledger verify")


def _lines(database: Database, column: str, parameters: dict[str, str]) -> Iterator[bytes]:
    cursor = database.connection.execute(f"SELECT CAST({column} AS BLOB) FROM entries ORDER BY position", parameters)
    while rows := cursor.fetchmany(_LINES_AT_ONCE):
        yield b"\n".join([row[0] for row in rows]) + b"\n"
