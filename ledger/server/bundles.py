"""Bundles, built from the public shelf at most once for each size of the log."""

import tempfile
import threading
import weakref
from collections.abc import Iterator

from evalledger.ledger.store.bundle_writer import write_latest_bundle
from evalledger.ledger.store.store import Store

_PART_BYTES = 256 << 10


class Bundle:
    """A bundle in a nameless file, which is gone when its last download ends, or the server does in any way."""

    def __init__(self, store: Store, benchmark: str) -> None:
        self._file = tempfile.TemporaryFile(dir=store.folder)  # noqa: SIM115  # closed with its last reference
        weakref.finalize(self, self._file.close)
        self.entries = write_latest_bundle(store, self._file, benchmark, store.public)[1].size
        self.size = self._file.tell()
        self._lock = threading.Lock()

    def parts(self) -> Iterator[bytes]:
        for offset in range(0, self.size, _PART_BYTES):
            with self._lock:
                self._file.seek(offset)
                part = self._file.read(_PART_BYTES)
            yield part


class Bundles:
    def __init__(self) -> None:
        self._latest: dict[str, Bundle] = {}

    def cached(self, benchmark: str, entries: int) -> Bundle | None:
        """A bundle that covers at least the first `entries` of the log."""
        found = self._latest.get(benchmark)
        return found if found and found.entries >= entries else None

    def build(self, store: Store, benchmark: str, entries: int) -> Bundle:
        """Build a bundle, from one thread only. Requests that waited behind a build then share its result."""
        self._latest[benchmark] = bundle = self.cached(benchmark, entries) or Bundle(store, benchmark)
        return bundle
