"""Fetch from a server or a static site. What comes back is bounded in size, and not yet verified."""

import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO

import msgspec

from evalledger.ledger.net import requests
from evalledger.schemas.errors import Malformed, Refused
from evalledger.schemas.primitives import Name
from evalledger.schemas.protocol import ErrorReply

MAX_SMALL_BYTES = 1 << 20
MAX_DOCUMENT_BYTES = 128 << 20
MAX_DOWNLOAD_BYTES = 256 << 30
DOWNLOAD_SECONDS = 6 * 3600.0

_PAUSES = (0.2, 1.0)
_LONGEST_PAUSE = 10
_SLOWEST_UPLOAD = 16 << 10  # bytes a second
_WRITE_SECONDS = 180.0  # longer than the server waits for the organiser's own commands


class _Listed(msgspec.Struct):
    id: Name


class _Listing(msgspec.Struct):
    benchmarks: list[_Listed]


class Published(ABC):
    """The files that a server and a static site both have."""

    host: str

    @abstractmethod
    def get(self, path: str, limit: int = MAX_SMALL_BYTES) -> bytes | None:
        """Fetch a small file. None if there is no such file."""

    def checkpoint(self) -> bytes:
        return self._required("checkpoint", self.get("checkpoint"))

    def benchmarks(self) -> list[str]:
        data = self._required("benchmarks.json", self.get("benchmarks.json", MAX_DOCUMENT_BYTES))
        return list(dict.fromkeys(listed.id for listed in decoded(data, _Listing).benchmarks))

    def bundle(self, benchmark: str) -> AbstractContextManager[IO[bytes] | None]:
        """A benchmark's bundle in a file, or None if none is served."""
        return self._downloaded(f"benchmarks/{benchmark}/bundle.zip")

    @abstractmethod
    def _downloaded(self, path: str) -> AbstractContextManager[IO[bytes] | None]: ...

    def _required(self, path: str, data: bytes | None) -> bytes:
        if data is None:
            raise Refused("not-a-ledger", f"{self.host} has no {path} there", "Give the address of the first page.")
        return data


class Transport(Published):
    """HTTP access to a server. Raises `Refused` with the server's own code, or else as `requests.request` does."""

    def __init__(self, url: str) -> None:
        self.host = requests.host_of(url)
        self._base, self._client = url.rstrip("/"), requests.new_client()

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, limit: int = MAX_SMALL_BYTES) -> bytes | None:
        reply = self._patiently(lambda: requests.request("GET", self._url(path), limit=limit, client=self._client))
        return None if reply.status == 404 else self._accepted(reply)

    def download(self, path: str, stream: IO[bytes], limit: int) -> bool:
        """Download a file to a stream. Returns whether there is such a file."""

        def attempt() -> requests.Reply:
            stream.seek(0)
            stream.truncate()
            url, seconds = self._url(path), DOWNLOAD_SECONDS
            return requests.request("GET", url, limit=limit, seconds=seconds, client=self._client, sink=stream.write)

        reply = self._patiently(attempt)
        if reply.status != 404:
            self._accepted(reply)
        return reply.status != 404

    @contextmanager
    def _downloaded(self, path: str) -> Iterator[IO[bytes] | None]:
        room = min(MAX_DOWNLOAD_BYTES, shutil.disk_usage(tempfile.gettempdir()).free * 9 // 10)
        with tempfile.TemporaryFile() as stream:
            yield stream if self.download(path, stream, room) else None

    def post(self, path: str, content: Callable[[], Iterable[bytes]], size: int, media_type: str) -> bytes:
        """Post a write, and again if the answer is lost: every write is safe to repeat."""

        def attempt() -> requests.Reply:
            return requests.request(
                "POST",
                self._url(path),
                limit=MAX_SMALL_BYTES,
                content=content(),
                headers={"Content-Length": str(size), "Content-Type": media_type},
                seconds=_WRITE_SECONDS + size / _SLOWEST_UPLOAD,
                client=self._client,
            )

        return self._accepted(self._patiently(attempt))

    def _url(self, path: str) -> str:
        return f"{self._base}/{path}"

    def _patiently(self, attempt: Callable[[], requests.Reply]) -> requests.Reply:
        for pause in _PAUSES:
            try:
                reply = attempt()
            except Refused as error:
                if error.code != "unreachable":
                    raise
            else:
                asked = reply.headers.get("Retry-After", "")[:6]
                pause = max(pause, int(asked) if asked.isdecimal() else 0)
                if reply.status not in (429, 502, 503, 504) or pause > _LONGEST_PAUSE:
                    return reply
            time.sleep(pause)
        return attempt()

    def _accepted(self, reply: requests.Reply) -> bytes:
        if reply.status == 200:
            return reply.body
        try:
            error = decoded(reply.body, ErrorReply).error
        except Malformed:
            code = {413: "too-large", 429: "rate-limited"}.get(reply.status, "bad-reply")
            raise Refused(code, f"{self.host} answered {reply}") from None
        # The words are the server's, so each stays on one line behind its name.
        message, remedy = (" ".join(text.split())[:1000] for text in (error.message, error.remedy or ""))
        raise Refused(error.code, f"{self.host} says: {message}{'. ' if remedy else ''}{remedy}")


def decoded[T](data: bytes, record: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=record)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Malformed(f"the server's reply cannot be read: {error}") from error
