"""The outbox: an author's salts, files and signed requests, written before they are sent, and their receipts."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from evalledger.commitments.digests import chunks, digest_of, digest_of_file, sha256_hex
from evalledger.ledger.store.checkpoint_cache import REMOTE
from evalledger.ledger.store.database import connect, transaction
from evalledger.ledger.store.shelves import Content, Shelf
from evalledger.ledger.system.files import make_folder, sync_folder, write_durably
from evalledger.schemas.errors import Refused
from evalledger.schemas.opening import Opening
from evalledger.schemas.primitives import Digest
from evalledger.schemas.protocol import SubmissionRequest
from evalledger.verify.common.json_input import parse_contract
from evalledger.verify.record.artifacts import decode_opening, encode_opening

_RECEIPT = ".tlog-proof"


class Outbox:
    """One author's outbox for one benchmark. No salt is ever deleted: a server that refused may have recorded."""

    def __init__(self, home: Path, publication: str, author: str) -> None:
        self.folder = _folder_for(home, publication, author)
        self.shelf = Shelf(self.folder)
        self._pending, self._answered, self._receipts = (self.folder / n for n in ("pending", "answered", "receipts"))
        for folder in (self._pending, self._answered, self._receipts):
            make_folder(folder)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the outbox, so that one process at a time numbers submissions. SQLite's lock works on every system."""
        with closing(connect(self.folder / "lock.db", "mode=rwc")) as connection, transaction(connection, "IMMEDIATE"):
            yield

    def keep(self, request: SubmissionRequest, opening: Opening) -> None:
        self.shelf.put_openings([(request.commitment, encode_opening(opening))])
        write_durably(self._pending / _file_name(request.commitment), msgspec.json.encode(request))

    def pending(self) -> list[SubmissionRequest]:
        """The requests whose fate is not known."""
        return sorted(map(_read, self._pending.glob("*.json")), key=lambda request: request.sequence)

    def answered(self) -> list[SubmissionRequest]:
        return sorted(map(_read, self._answered.glob("*.json")), key=lambda request: request.sequence)

    def request_for(self, commitment: str) -> SubmissionRequest | None:
        paths = (folder / _file_name(commitment) for folder in (self._pending, self._answered))
        return next(
            (found for path in paths if path.exists() and (found := _read(path)).commitment == commitment), None
        )

    def mark_answered(self, request: SubmissionRequest) -> None:
        if (self._pending / (name := _file_name(request.commitment))).exists():
            os.replace(self._pending / name, self._answered / name)
            sync_folder(self._answered)

    def holds(self, commitment: str, files: Mapping[str, Content]) -> bool:
        """Whether the commitment is to exactly these files."""
        listed = {file.path: Digest(file.sha256, file.size) for file in self.opening(commitment).files}
        return listed.keys() == files.keys() and all(
            listed[path] == (digest_of(content) if isinstance(content, bytes) else digest_of_file(content))
            for path, content in files.items()
        )

    def opening(self, commitment: str) -> Opening:
        data = self.shelf.opening(commitment)
        if data is None:
            remedy = "Use the machine and the state folder (LEDGER_HOME) that it was committed from."
            raise Refused("material-missing", f"the salt of this submission is not in {self.folder}", remedy)
        return decode_opening(data)

    def contents(self, opening: Opening) -> Iterator[bytes]:
        for file in opening.files:
            stream = self.shelf.artifact(file.sha256)
            if stream is None or stream.seek(0, os.SEEK_END) != file.size:
                raise Refused("material-missing", f"the copy of {file.path} in {self.folder} is missing or damaged")
            with stream:
                stream.seek(0)
                yield from chunks(stream)

    def keep_receipt(self, index: int, receipt: bytes) -> Path:
        """Save a receipt. The first for an entry is the one that stays."""
        path = self._receipts / f"{index}{_RECEIPT}"
        if not path.exists():
            write_durably(path, receipt)
        return path

    def last_receipt(self) -> Path | None:
        paths = [path for path in self._receipts.glob(f"*{_RECEIPT}") if path.stem.isdecimal()]
        return max(paths, key=lambda path: int(path.stem), default=None)


def hash_only_requests(home: Path, publication: str) -> list[SubmissionRequest]:
    """What any identity has sent from this state folder by hash alone. Finding them unlocks no key."""
    found = []
    for folder in (home / REMOTE / "submissions").glob("*/"):
        paths = [*folder.glob("answered/*.json"), *folder.glob("pending/*.json")]
        if paths and folder == _folder_for(home, publication, _read(paths[0]).author):
            found += [request for request in map(_read, paths) if request.hash_only]
    return found


def _folder_for(home: Path, publication: str, author: str) -> Path:
    return home / REMOTE / "submissions" / sha256_hex(f"{publication} {author}".encode())[:32]


def _file_name(commitment: str) -> str:
    return f"{commitment[:32]}.json"


def _read(path: Path) -> SubmissionRequest:
    return parse_contract(path.read_bytes(), SubmissionRequest, str(path))
