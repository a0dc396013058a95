"""Read the log for a client: tiles, and entries with their proofs. None of it costs more as the log grows."""

from collections.abc import Iterable
from functools import cache
from typing import IO

from evalledger.commitments import merkle, tiles
from evalledger.ledger.server.rejections import not_found
from evalledger.ledger.store.database import Database
from evalledger.ledger.store.store import Store
from evalledger.schemas.entries import LEDGER_SUBJECT, Rotation
from evalledger.schemas.errors import Malformed
from evalledger.schemas.protocol import BenchmarkExcerpt, Excerpt, ProvenEntry
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.codec import subject_of


def tile(store: Store, path: str) -> bytes:
    database = store.database
    try:
        wanted = tiles.parse_tile_path(path)
    except Malformed:
        raise not_found("tile") from None
    with database.snapshot():
        if not wanted.exists_at(database.size()):
            raise not_found("tile")
        return database.tile(wanted)


def rotations(store: Store) -> Excerpt:
    database = store.database
    with database.snapshot():
        indexes = sorted(entry.index for entry in database.of_kind(Rotation.kind, LEDGER_SUBJECT))
        return Excerpt(database.signed_checkpoint().decode(), _proven(database, indexes))


def benchmark_excerpt(
    store: Store, benchmark: str, name: str | None, author: str | None, max_upload_bytes: int
) -> BenchmarkExcerpt:
    database, subject = store.database, subject_of(benchmark)
    with database.snapshot():
        entries = _proven(database, [row[0] for row in database.stored_for(subject, name, author)])
        if not entries:
            raise not_found("benchmark")
        scores = _proven(database, filter(None, [database.first_score(subject)]))
        signed = database.signed_checkpoint().decode()
    return BenchmarkExcerpt(signed, entries, scores[0] if scores else None, max_upload_bytes)


def published(store: Store, benchmark: str) -> BenchmarkState:
    state = store.database.state_for(subject_of(benchmark))
    if state is None:
        raise not_found("benchmark")
    return state


def artifact(store: Store, benchmark: str, sha256: str) -> IO[bytes]:
    """Open a file that the publication names. `sha256` becomes a path only after it has matched one of those."""
    state = published(store, benchmark)
    rules = state.rules
    named = (rules.items, rules.frozen, state.publication.body.manifest, *rules.development_truth.values())
    stream = store.public.artifact(sha256) if sha256 in {digest.sha256 for digest in named if digest} else None
    if stream is None:
        raise not_found("artifact")
    return stream


def _proven(database: Database, indexes: Iterable[int]) -> list[ProvenEntry]:
    size, node = database.size(), cache(database.node)
    return [
        ProvenEntry(header.decode(), body.decode(), merkle.inclusion_proof(index, size, node))
        for index in indexes
        for header, body in database.stored(index, index + 1)
    ]
