"""Verify authors' signatures in parallel batches. They cost several times all the rest of a replay."""

from evalledger.verify.audit.findings import Findings
from evalledger.verify.common.parallel import in_parallel
from evalledger.verify.lifecycle.admission import BAD_SIGNATURE, Authorship

_AT_ONCE = 1_000  # so many are checked on the spot, and an everyday log needs no threads
_BATCH = 10_000
_SHARE = 250


class Signatures:
    """A queue of signatures. One that is deferred counts as good in the replay, and `finish` fails a bad one."""

    def __init__(self, findings: Findings) -> None:
        self.entry = 0
        """The entry being replayed."""
        self._findings, self._seen = findings, 0
        self._deferred: list[tuple[int, Authorship]] = []

    def holds(self, claim: Authorship) -> bool:
        self._seen += 1
        if self._seen <= _AT_ONCE:
            return claim.holds()
        self._deferred.append((self.entry, claim))
        if len(self._deferred) == _BATCH:
            self.finish()  # the replay waits: beside it, the threads would queue for the GIL
        return True

    def finish(self) -> None:
        deferred, self._deferred = self._deferred, []
        shares = [deferred[start : start + _SHARE] for start in range(0, len(deferred), _SHARE)]
        for forged in in_parallel(lambda share: [entry for entry, claim in share if not claim.holds()], shares):
            for entry in forged:
                self._findings.fail("author-signature", BAD_SIGNATURE, entry)
