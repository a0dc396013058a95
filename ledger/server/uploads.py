"""An upload: the opening on one line, then the bytes of its files in the order listed.

It is unpacked and checked on a shelf of its own, and reaches the vault only in the transaction of its entry.
"""

import io
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from evalledger.commitments.salted import commitment_to
from evalledger.ledger.net.upload_limits import MAX_OPENING_BYTES, oversize
from evalledger.ledger.scorers.runners import writer_runner
from evalledger.ledger.server.rejections import Rejection, too_large, unavailable
from evalledger.ledger.store.shelves import LocalArtifacts, Shelf, Shelves
from evalledger.ledger.store.store import Store
from evalledger.ledger.system.files import staging
from evalledger.schemas.entries import Submission
from evalledger.schemas.errors import CannotRun, EvalLedgerError, Malformed
from evalledger.schemas.primitives import Digest, ListedFile
from evalledger.verify.lifecycle.state import BenchmarkState, SubmissionState
from evalledger.verify.record.artifacts import decode_opening
from evalledger.verify.record.codec import Entry
from evalledger.verify.results.examiner import Examiner


class Upload:
    """An upload in progress: write it to `spool`, then `check`, then `shelve`. `discard` removes what is left."""

    def __init__(self, vault: Path, author: str, commitment: str) -> None:
        self._author, self._commitment = author, commitment
        self._opening, self._digests = b"", set[str]()
        with ExitStack() as stack:
            folder = stack.enter_context(staging(vault, 0o700, folder=True))
            self._staged, self.spool = LocalArtifacts(folder), stack.enter_context(open(folder / "spool", "x+b"))
            self.discard = stack.pop_all().close

    def opening(self, commitment: str) -> bytes | None:
        return self._opening if commitment == self._commitment else None

    def artifact(self, sha256: str) -> IO[bytes] | None:
        return self._staged.open(sha256)

    def check(self, store: Store, state: BenchmarkState) -> None:
        """Raise `Rejection` unless these are the files that the author signed for, and an audit would accept them."""
        files = self._read_opening(state)
        for file in files:
            if self._staged.put_stream(_part_of(self.spool, file.size)) != Digest(file.sha256, file.size):
                raise _mismatch(f"{file.path} is not the file that was committed")
        if self.spool.read(1):
            raise _mismatch("the upload goes on after its last file")
        self._digests = {file.sha256 for file in files}
        body = Submission("", "", self._author, 1, self._commitment, False, None, False, None)
        submission = SubmissionState.of(Entry(0, "", b"", body))
        try:
            Examiner(state, Shelves(self, store.public), writer_runner).check_predictions(submission)
        except (Malformed, CannotRun) as error:
            raise Rejection(422, "predictions-malformed", str(error)) from error
        if not isinstance(store.vault.artifacts, LocalArtifacts):
            for sha256 in self._digests:  # too slow for a transaction
                store.vault.artifacts.put(self._staged.path(sha256))

    def shelve(self, store: Store, *, public: bool) -> None:
        """Make salt and files durable in the vault. The files are on disk already, so this only links them."""
        shelves: list[Shelf] = [store.vault, *([store.public] if public else [])]
        try:
            for shelf in shelves:
                if isinstance(shelf.artifacts, LocalArtifacts):
                    for sha256 in self._digests:
                        shelf.artifacts.adopt(sha256, self._staged)
                shelf.put_openings([(self._commitment, self._opening)])
        except (OSError, EvalLedgerError) as error:
            raise unavailable(error) from error

    def _read_opening(self, state: BenchmarkState) -> list[ListedFile]:
        self.spool.seek(0)
        line = self.spool.readline(MAX_OPENING_BYTES + 1)
        if len(line) > MAX_OPENING_BYTES:
            raise too_large(f"the list of files is larger than {MAX_OPENING_BYTES >> 20} MiB")
        self._opening = line.removesuffix(b"\n")
        try:
            opening = decode_opening(self._opening)
            found = commitment_to(opening, role="predictions", publication=state.publication_hash, author=self._author)
        except Malformed as error:
            raise _mismatch(f"the upload does not begin with an opening: {error}") from error
        if found != self._commitment:
            raise _mismatch("the upload does not open the commitment that was signed")
        if excess := oversize(opening, state.rules):
            raise too_large(excess)
        return opening.files


def _mismatch(message: str) -> Rejection:
    return Rejection(422, "upload-mismatch", message)


def _part_of(stream: IO[bytes], size: int) -> IO[bytes]:
    return io.BufferedReader(_Part(stream, size))


class _Part(io.RawIOBase):
    """The next `size` bytes of a stream."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._left = stream, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), self._left))
        buffer[: len(data)] = data
        self._left -= len(data)
        return len(data)
