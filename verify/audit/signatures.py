"""Authors' signatures, which cost several times all the rest of a replay, checked beside it on every core."""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from evalledger.verify.audit.findings import Findings
from evalledger.verify.lifecycle.rules import BAD_SIGNATURE, Authorship

_AT_ONCE = 1_000  # so many are checked on the spot, and an everyday log needs no threads
_BATCH = 2_000


class Signatures:
    """A deferred signature counts as good for the replay. If it is not, `finish` fails the audit all the same."""

    def __init__(self, findings: Findings) -> None:
        self.entry = 0
        """The entry being replayed."""
        self._findings, self._seen = findings, 0
        self._workers = os.cpu_count() or 1
        self._pool = ThreadPoolExecutor(self._workers)
        self._batch: list[tuple[int, Authorship]] = []
        self._running: deque[Future[list[int]]] = deque()

    def holds(self, claim: Authorship) -> bool:
        self._seen += 1
        if self._seen <= _AT_ONCE:
            return claim.holds()
        self._batch.append((self.entry, claim))
        if len(self._batch) == _BATCH:
            self._start()
            self._collect(leaving=2 * self._workers)
        return True

    def finish(self) -> None:
        if self._batch:
            self._start()
        self._collect(leaving=0)
        self._pool.shutdown()

    def _start(self) -> None:
        batch, self._batch = self._batch, []
        self._running.append(self._pool.submit(lambda: [entry for entry, claim in batch if not claim.holds()]))

    def _collect(self, leaving: int) -> None:
        while len(self._running) > leaving:
            for entry in self._running.popleft().result():
                self._findings.fail("author-signature", BAD_SIGNATURE, entry)
