"""A static site read from its folder, as it would be fetched from a host."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from evalledger.ledger.net.transport import MAX_SMALL_BYTES, Published
from evalledger.schemas.errors import Malformed


class SiteFolder(Published):
    def __init__(self, folder: Path) -> None:
        self.host, self._folder = str(folder), folder.resolve()

    def get(self, path: str, limit: int = MAX_SMALL_BYTES) -> bytes | None:
        file = self._file(path)
        if file and file.stat().st_size > limit:
            raise Malformed(f"{path} is larger than the {limit:,} bytes allowed for it")
        return file.read_bytes() if file else None

    @contextmanager
    def _downloaded(self, path: str) -> Iterator[IO[bytes] | None]:
        if (file := self._file(path)) is None:
            yield None
            return
        with open(file, "rb") as stream:
            yield stream

    def _file(self, path: str) -> Path | None:
        file = self._folder / path
        if not file.exists():
            return None
        if not (file.is_file() and file.resolve().is_relative_to(self._folder)):
            raise Malformed(f"{path} is not a regular file inside the site")
        return file
