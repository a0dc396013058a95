"""Step 7 of the audit: what anchors show, to someone who trusts particular authorities and witnesses."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import TYPE_CHECKING

import msgspec

from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.encoding import from_base64
from evalledger.commitments.notes import Note, SignatureLine, parse_signature_lines
from evalledger.commitments.policy import Policy
from evalledger.schemas.entries import Anchor, Extension
from evalledger.schemas.errors import Malformed
from evalledger.schemas.primitives import format_time
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record import Entry

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

CLOCK_GRACE = timedelta(minutes=10)
"""How slow an honest operator's clock may be."""

_LAST_SECOND = 253_402_300_798  # of the year 9999


class Dating(msgspec.Struct):
    """One anchor. If `trusted`, the first `size` entries existed at some time from `earliest` to `latest`."""

    entry: int
    size: int
    method: str
    by: str
    earliest: str | None = None
    latest: str | None = None
    trusted: bool = False


class Dater:
    """Dates a log's anchors, in their order: an earlier one may complete a later one's quorum."""

    def __init__(
        self,
        checkpoint_at: Callable[[int], Checkpoint],
        roots: Sequence[Certificate] = (),
        policies: Sequence[Policy] = (),
    ) -> None:
        self._checkpoint_at, self._roots, self._policies = checkpoint_at, roots, policies
        keys = [witness.key for policy in policies if policy.has_quorum_rule for witness in policy.witnesses]
        self._listed = {(key.name, key.key_id) for key in keys}
        self._first_lines: dict[int, dict[tuple[str, bytes], SignatureLine]] = {}
        """For each size, the first sound line of each listed witness."""

    def date(self, anchor: Entry[Anchor]) -> Dating:
        """Raises `Malformed` if the evidence is not about the checkpoint that the log had at the anchor's size."""
        body = anchor.body
        if body.method == "git":
            if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", body.evidence):
                raise Malformed("not the id of a git commit")
            return Dating(anchor.index, body.size, body.method, body.evidence)
        text = self._checkpoint_at(body.size).text()
        if body.method == "witness":
            return self._date_cosignatures(anchor, text)
        from evalledger.commitments.timestamps import check_reply

        stamp = check_reply(from_base64(body.evidence), text.encode())
        span = format_time(stamp.earliest), format_time(stamp.latest)
        return Dating(anchor.index, body.size, body.method, stamp.authority, *span, stamp.is_trusted(self._roots))

    def _date_cosignatures(self, anchor: Entry[Anchor], text: str) -> Dating:
        own, earlier = parse_signature_lines(anchor.body.evidence), self._first_lines.setdefault(anchor.body.size, {})
        note = Note(text, (*own, *earlier.values()))
        times = [time for policy in self._policies if (time := policy.quorum_time(note)) is not None]
        for line in own:
            if (line.name, line.key_id) in self._listed:
                earlier.setdefault((line.name, line.key_id), line)
        # Anyone can add a line under a famous name. Once trusted, only those that were verified are credited.
        names = {line.name for line in (earlier.values() if times else own)}
        dating = Dating(anchor.index, anchor.body.size, "witness", ", ".join(sorted(names)), trusted=bool(times))
        if times:
            # A cosignature gives whole seconds, rounded down.
            moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=min(*times, _LAST_SECOND))
            dating.earliest, dating.latest = format_time(moment), format_time(moment + timedelta(seconds=1))
        return dating


def backdated(state: BenchmarkState, datings: Iterable[Dating]) -> Iterator[int]:
    """The entries that claim to be in time for a deadline, yet follow a trusted anchor dated after it."""
    if (deadline := state.rules.closes_at) is None:
        return
    trusted = [(dating.entry, dating.earliest) for dating in datings if dating.trusted and dating.earliest]
    reached = list(accumulate((datetime.fromisoformat(earliest) for _, earliest in trusted), max))

    def follows(index: int, deadline: str) -> bool:
        before = bisect_left(trusted, (index,))
        return before > 0 and reached[before - 1] - datetime.fromisoformat(deadline) > CLOCK_GRACE

    for event in state.events:
        if isinstance(event.body, Extension):
            if follows(event.index, deadline):
                yield event.index
            deadline = event.body.closes_at
    if trusted:
        yield from (index for index, each in state.submissions.items() if not each.late and follows(index, deadline))


def anchored_size(state: BenchmarkState, datings: Iterable[Dating]) -> int:
    """How many entries are shown to be older than the benchmark's first deadline and every disclosure of its truth."""
    if state.rules.visibility == "public":
        return 0
    return max((dating.size for dating in datings if _in_time(state, dating)), default=0)


def _in_time(state: BenchmarkState, dating: Dating) -> bool:
    if not dating.trusted:
        return False
    assert dating.earliest is not None and dating.latest is not None  # noqa: PT018
    if any(limit is not None and dating.latest >= limit for limit in (state.rules.closes_at, state.leaked_at)):
        return False
    if (exposure := state.first_exposure) is None:
        return True
    # Within the anchor's own accuracy the hash chain decides: a disclosure that chains to it came after it.
    chained = dating.entry < exposure.index and dating.earliest <= exposure.time
    return dating.size <= exposure.index and (dating.latest < exposure.time or chained)
