"""Rebuild one ledger from several copies of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

from evalledger.commitments import merkle
from evalledger.commitments.keys import VerifierKey
from evalledger.ledger.actions.backup.contents import benchmarks_in, source_notes
from evalledger.ledger.actions.backup.copies import Copy, Log
from evalledger.ledger.store.database import FILE_NAME
from evalledger.ledger.store.keyring import Keyring, require_key_file
from evalledger.ledger.store.layout import KEYS, SOURCES, VAULT
from evalledger.ledger.store.new_database import new_database
from evalledger.ledger.store.shelves import LocalArtifacts, Shelf
from evalledger.ledger.system.files import sync_folder, write_durably
from evalledger.schemas.errors import Malformed, Refused
from evalledger.verify.lifecycle.state import BenchmarkState, derived_columns
from evalledger.verify.record.artifacts import Committed, encode_opening
from evalledger.verify.record.codec import decode_body, decode_header


def furthest_whole(logs: Sequence[Log]) -> tuple[Log, Counter[str]]:
    """The longest log whose every body is in some copy, and the kinds of the entries whose body is in none."""
    newest, lacking = max(logs, key=lambda log: log.size), Counter[str]()
    whole = newest.size
    if all(log.source.only or log.size < whole for log in logs):
        for index, (header, body) in enumerate(_merged(logs)):
            if not body:
                lacking[decode_header(header).kind] += 1
                whole = min(whole, index)
    return max((log for log in logs if log.size <= whole), key=lambda log: log.size), lacking


def rebuild(folder: Path, target: Log, logs: Sequence[Log], copies: Sequence[Copy]) -> None:
    """Write `target`'s entries, and whatever the copies have of the files that they call for."""
    with new_database(folder / FILE_NAME) as database:
        database.append(_rows(islice(_merged(logs), target.size)))
        database.set_checkpoint(target.signed)
        for state in benchmarks_in(database):
            _gather(folder, state, copies)


def recover_key(folder: Path, key: VerifierKey, copies: Sequence[Copy]) -> bool:
    """Copy the key from the first copy that has it. Give the newest first: the passphrase may have changed."""
    path = Keyring(folder / VAULT / KEYS, lambda: None).path(key)
    for copy in copies:
        with suppress(Malformed):
            if (data := copy.file(path.relative_to(folder).as_posix())) is not None:
                require_key_file(data, key)
                write_durably(path, data, 0o600)
                return True
    return False


def _merged(logs: Sequence[Log]) -> Iterator[tuple[bytes, bytes]]:
    for rows in zip_longest(*(log.source.entries() for log in logs)):
        yield max(((row[0], row[1]) for row in rows if row), key=lambda entry: len(entry[1]))


def _rows(entries: Iterator[tuple[bytes, bytes]]) -> Iterator[tuple[object, ...]]:
    frontier = merkle.Frontier()
    for index, (header_bytes, body_bytes) in enumerate(entries):
        header, nodes = decode_header(header_bytes), frontier.append(merkle.leaf_hash(header_bytes))
        yield (
            header_bytes,
            body_bytes,
            *derived_columns(index, nodes, header, decode_body(header.kind, body_bytes, header.v)),
        )


def _gather(folder: Path, state: BenchmarkState, copies: Sequence[Copy]) -> None:
    """Copy a benchmark's files. The log and its openings say which, and what is public; a copy never does."""
    public, sealed = LocalArtifacts(folder), LocalArtifacts(folder / VAULT)
    for sha256 in (digest.sha256 for digest in state.published_artifacts()):
        _fetch(sha256, public, copies)
    openings = []
    for commitment, (role, author) in state.openable().items():
        for copy in copies:
            with suppress(Refused, Malformed):
                found = Committed(
                    copy.material, commitment, role=role, publication=state.publication_hash, author=author
                )
                openings.append((commitment, encode_opening(found.opening)))
                for file in found.opening.files:
                    if _fetch(file.sha256, sealed, copies) and state.is_public:
                        public.adopt(file.sha256, sealed)
                break
    Shelf(folder / VAULT).put_openings(openings)
    Shelf(folder).put_openings(openings if state.is_public else ())
    for name in source_notes(state):
        if note := next(filter(None, (copy.file(name) for copy in copies)), None):
            write_durably(folder / name, note, batch=folder / VAULT)
    sync_folder(folder / VAULT / SOURCES)


def _fetch(sha256: str, shelf: LocalArtifacts, copies: Sequence[Copy]) -> bool:
    """Copy an artifact from the first copy that has it undamaged."""
    for copy in copies:
        with suppress(Malformed):
            if not shelf.path(sha256).exists() and (stream := copy.material.artifact(sha256)):
                with stream:
                    shelf.put_stream(stream, only=sha256)
    return shelf.path(sha256).exists()
