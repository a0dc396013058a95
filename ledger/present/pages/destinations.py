"""Write a static site's files atomically, to a folder or an object store."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from evalledger.ledger.present.pages.html import Resource
from evalledger.ledger.store.objects import bucket_errors, open_bucket
from evalledger.ledger.system.files import PathLike, make_folder, replacing, sweep, sync_folder, write_durably
from evalledger.schemas.errors import BadInput, Problem

type Destination = _Folder | _Bucket


def destination_at(out: PathLike) -> Destination:
    return _Bucket(out) if isinstance(out, str) and "://" in out else _Folder(Path(out))


class _Folder:
    def __init__(self, folder: Path) -> None:
        if os.path.lexists(folder) and not folder.is_dir():
            raise BadInput(Problem("is not a folder", str(folder), remedy="Choose another name."))
        self._folder = folder.absolute()
        self._unsynced: set[Path] = set()

    def read(self, path: str) -> bytes | None:
        return (self._folder / path).read_bytes() if (self._folder / path).is_file() else None

    def taken(self, paths: Collection[str]) -> set[str]:
        """Those of `paths` that exist, and any file that stands where they need a folder."""
        one_in_each_folder = {os.path.dirname(path): path for path in paths}.values()
        folders = {str(parent) for path in one_in_each_folder for parent in PurePosixPath(path).parents}
        blocked = (each for each in folders if not (self._folder / each).is_dir())
        return {path for path in (*paths, *blocked) if os.path.lexists(self._folder / path)}

    def put(self, path: str, resource: Resource) -> None:
        """Threads may call it at once."""
        if self.read(path) != resource.content:
            write_durably(self._prepared(path), resource.content, batch=self._folder)

    def bundle(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """A seekable stream whose bytes become `path`."""
        return replacing(self._prepared(path), batch=self._folder)

    def sync(self) -> None:
        """Make all that was put so far durable."""
        sweep(self._folder)
        while self._unsynced:
            sync_folder(self._unsynced.pop())

    def _prepared(self, path: str) -> Path:
        file = self._folder / path
        make_folder(file.parent)
        self._unsynced.add(file.parent)
        return file


class _Bucket:
    def __init__(self, url: str) -> None:
        self._url, self._store = url, open_bucket(url)

    def read(self, path: str) -> bytes | None:
        with bucket_errors(self._url):
            try:
                return bytes(self._store.get(path).bytes())
            except FileNotFoundError:
                return None

    def taken(self, paths: Collection[str]) -> set[str]:
        with bucket_errors(self._url):
            return {found["path"] for batch in self._store.list() for found in batch if found["path"] in paths}

    def put(self, path: str, resource: Resource) -> None:
        self._upload(path, resource.content, resource.media_type)

    @contextmanager
    def bundle(self, path: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as stream:
            yield stream
            stream.seek(0)
            self._upload(path, stream, "application/zip")

    def sync(self) -> None:
        """A store answers once the object is durable."""

    def _upload(self, path: str, content: bytes | IO[bytes], media_type: str) -> None:
        caching = "public, max-age=31536000, immutable" if path.startswith("tile/") else "no-cache"
        with bucket_errors(self._url):
            self._store.put(path, content, attributes={"Content-Type": media_type, "Cache-Control": caching})
