"""Reading the log for a client: tiles, and entries with their proofs. None of it costs more as the log grows."""

from collections.abc import Iterable
from functools import cache
from typing import IO

from evalledger.commitments import merkle, tiles
from evalledger.ledger.api import Ledger
from evalledger.ledger.present.pages.static import tile_resource
from evalledger.ledger.server.rejections import not_found
from evalledger.ledger.store.database import Database
from evalledger.schemas.entries import Rotation, Score
from evalledger.schemas.errors import Malformed
from evalledger.schemas.protocol import BenchmarkExcerpt, Excerpt, ProvenEntry
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.codec import subject_of


def tile(ledger: Ledger, path: str) -> bytes:
    database = ledger.database
    try:
        wanted = tiles.parse_tile_path(path)
    except Malformed:
        raise not_found("tile") from None
    with database.snapshot():
        if not wanted.exists_at(database.size()):
            raise not_found("tile")
        return tile_resource(database, wanted).content


def rotations(ledger: Ledger) -> Excerpt:
    database = ledger.database
    with database.snapshot():
        query = "SELECT position FROM entries WHERE kind = ? ORDER BY +position"
        indexes = [index for (index,) in database.connection.execute(query, (Rotation.kind,))]
        return Excerpt(database.signed_checkpoint().decode(), _proven(database, indexes))


def benchmark_excerpt(
    ledger: Ledger, benchmark: str, name: str | None, author: str | None, max_upload_bytes: int
) -> BenchmarkExcerpt:
    database, subject = ledger.database, subject_of(benchmark)
    with database.snapshot():
        entries = _proven(database, [row[0] for row in database.stored_for(subject, name, author)])
        if not entries:
            raise not_found("benchmark")
        query = "SELECT position FROM entries WHERE kind = ? AND subject = ? AND author IS NULL ORDER BY 1 LIMIT 1"
        scores = _proven(database, [index for (index,) in database.connection.execute(query, (Score.kind, subject))])
        signed = database.signed_checkpoint().decode()
    return BenchmarkExcerpt(signed, entries, scores[0] if scores else None, max_upload_bytes)


def published(ledger: Ledger, benchmark: str) -> BenchmarkState:
    state = ledger.database.state_for(subject_of(benchmark))
    if state is None:
        raise not_found("benchmark")
    return state


def artifact(ledger: Ledger, benchmark: str, sha256: str) -> IO[bytes]:
    """Only what the publication names. `sha256` becomes a path only after it has matched one of those."""
    state = published(ledger, benchmark)
    rules = state.rules
    named = (rules.items, rules.frozen, state.publication.body.manifest, *rules.development_truth.values())
    stream = ledger.public.artifact(sha256) if sha256 in {digest.sha256 for digest in named if digest} else None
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
