"""Shelves of files: artifacts named by their SHA-256, and openings named by their commitment.

A ledger has two, laid out like a bundle. The public one is the ledger's folder, the sealed one its vault.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Protocol

from evalledger.commitments.digests import chunks, digest_of, digest_of_file
from evalledger.ledger.system.files import make_folder, staging, sync_folder, sync_stream, write_durably
from evalledger.schemas.bundle import artifact_member, opening_member
from evalledger.schemas.errors import Refused, Unsupported
from evalledger.schemas.opening import Opening
from evalledger.schemas.primitives import Digest
from evalledger.verify.record.artifacts import DATA, MAX_OPENING_BYTES, Material, read_artifact

Content = bytes | Path


class Artifacts(Protocol):
    """Where a shelf's artifacts are kept."""

    def put(self, content: Content) -> Digest:
        """Keep a copy. It is durable once `sync` returns."""
        ...

    def sync(self) -> None: ...

    def open(self, sha256: str) -> IO[bytes] | None: ...


class LocalArtifacts:
    """Artifacts as files in a folder."""

    def __init__(self, shelf: Path) -> None:
        self._shelf = shelf
        self._folder = self.path("_").parent

    def path(self, sha256: str) -> Path:
        return self._shelf / artifact_member(sha256)

    def put(self, content: Content) -> Digest:
        make_folder(self._folder)
        if isinstance(content, Path):
            with open(content, "rb") as stream:
                return self.put_stream(stream)
        digest = digest_of(content)
        if not self._holds(digest):
            write_durably(self.path(digest.sha256), content, batch=self._shelf)
        return digest

    def put_stream(self, stream: IO[bytes], only: str | None = None) -> Digest:
        """Copy a stream in. The digest is of the bytes written, so a source that changes meanwhile does no harm.

        With `only`, bytes that have another SHA-256 are not kept.
        """
        make_folder(self._folder)
        hasher = hashlib.sha256()
        with staging(self._shelf) as staged:
            with open(staged, "wb") as copy:
                for chunk in chunks(stream):
                    hasher.update(chunk)
                    copy.write(chunk)
                digest = Digest(hasher.hexdigest(), copy.tell())
                sync_stream(copy)
            if only in (None, digest.sha256):
                os.replace(staged, self.path(digest.sha256))
        return digest

    def adopt(self, sha256: str, source: Artifacts) -> None:
        """Take an artifact from another shelf, without a second copy on disk where links are possible."""
        make_folder(self._folder)
        if self.path(sha256).exists():
            return
        if isinstance(source, LocalArtifacts):
            try:
                os.link(source.path(sha256), self.path(sha256))
                return
            except OSError:
                pass  # FAT and some network drives have no links
        stream = source.open(sha256)
        if stream is None:
            raise Refused("material-missing", "a committed file is missing from the vault")
        with stream:
            if self.put_stream(stream, only=sha256).sha256 != sha256:
                raise Refused("artifact-mismatch", "a committed file in the vault is damaged")

    def sync(self) -> None:
        if self._folder.exists():
            sync_folder(self._folder)

    def open(self, sha256: str) -> IO[bytes] | None:
        return _open_regular(self.path(sha256))

    def _holds(self, digest: Digest) -> bool:
        return self.path(digest.sha256).exists() and digest_of_file(self.path(digest.sha256)) == digest


class Shelf:
    """A folder of artifacts and openings."""

    def __init__(self, folder: Path, artifacts: Artifacts | None = None) -> None:
        self.folder = folder
        self.artifacts = artifacts or LocalArtifacts(folder)

    def parts(self) -> tuple[Path, Path]:
        """The folders of artifacts and of openings. Files are staged above them, where a sweep has little to list."""
        return self.folder / Path(artifact_member("_")).parent, self.opening_path("_").parent

    def artifact(self, sha256: str) -> IO[bytes] | None:
        return self.artifacts.open(sha256)

    def opening(self, commitment: str) -> bytes | None:
        stream = _open_regular(self.opening_path(commitment))
        if stream is None:
            return None
        with stream:
            return stream.read(min(os.fstat(stream.fileno()).st_size, MAX_OPENING_BYTES))

    def opening_path(self, commitment: str) -> Path:
        return self.folder / opening_member(commitment)

    def put_openings(self, openings: Iterable[tuple[str, bytes]]) -> None:
        """Make the artifacts put so far durable, then these openings. So an opening's files are always there."""
        self.artifacts.sync()
        folder = self.opening_path("_").parent
        make_folder(folder)
        for commitment, data in openings:
            write_durably(self.opening_path(commitment), data, batch=self.folder)
        sync_folder(folder)


class Shelves:
    """Several shelves as one, searched in order."""

    def __init__(self, *shelves: Material) -> None:
        self._shelves = shelves

    def opening(self, commitment: str) -> bytes | None:
        return next((found for shelf in self._shelves if (found := shelf.opening(commitment)) is not None), None)

    def artifact(self, sha256: str) -> IO[bytes] | None:
        return next((found for shelf in self._shelves if (found := shelf.artifact(sha256)) is not None), None)


class OutOfReach:
    """A vault whose files are in an object store. What it alone holds is not missing, but cannot be checked."""

    def __init__(self, vault: Path) -> None:
        self._shelf = Shelf(vault)

    def opening(self, commitment: str) -> None:
        if os.path.isfile(self._shelf.opening_path(commitment)):
            raise Unsupported("these files are still in the vault's object store; `ledger export` brings them here")

    def artifact(self, sha256: str) -> None:
        return None


class Absent:
    """A shelf that this copy lacks. Asking it for anything raises the refusal."""

    def __init__(self, refusal: Refused) -> None:
        self._refusal = refusal

    def opening(self, commitment: str) -> None:
        raise self._refusal

    def artifact(self, sha256: str) -> None:
        raise self._refusal


class StoredData(Mapping[str, bytes]):
    """The `data/` part of files just sealed: from memory where they came as bytes, otherwise from the shelf's copy."""

    def __init__(self, files: Mapping[str, Content], opening: Opening, shelf: Material) -> None:
        self._files, self._shelf = files, shelf
        self._listed = {file.path.removeprefix(DATA): file for file in opening.files if file.path.startswith(DATA)}

    def __getitem__(self, path: str) -> bytes:
        file = self._listed[path]
        content = self._files.get(file.path)
        return (
            content if isinstance(content, bytes) else read_artifact(self._shelf, Digest(file.sha256, file.size), path)
        )

    def __contains__(self, path: object) -> bool:
        return path in self._listed

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)


def _open_regular(path: Path) -> IO[bytes] | None:
    # A pipe or a device in a stranger's folder would block the audit for ever.
    return open(path, "rb") if os.path.isfile(path) else None
