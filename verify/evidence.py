"""Step 7 of the audit: what anchors show, to someone who trusts particular authorities and witnesses."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import msgspec

from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.encoding import from_base64
from evalledger.commitments.notes import Note, parse_signature_lines
from evalledger.commitments.policy import Policy
from evalledger.schemas.entries import Anchor
from evalledger.schemas.errors import Malformed
from evalledger.schemas.primitives import format_time
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record import Entry

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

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


def date_anchor(
    anchor: Entry[Anchor],
    checkpoint: Checkpoint,
    earlier: Iterable[Entry[Anchor]] = (),
    roots: Sequence["Certificate"] = (),
    policies: Sequence[Policy] = (),
) -> Dating:
    """Raises `Malformed` if the evidence is not about `checkpoint`. `earlier` anchors may complete a quorum."""
    body = anchor.body
    if body.method == "git":
        if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", body.evidence):
            raise Malformed("not the id of a git commit")
        return Dating(anchor.index, body.size, body.method, body.evidence)
    if body.method == "rfc3161":
        from evalledger.commitments.timestamps import check_reply

        stamp = check_reply(from_base64(body.evidence), checkpoint.text().encode())
        span = format_time(stamp.earliest), format_time(stamp.latest)
        return Dating(anchor.index, body.size, body.method, stamp.authority, *span, stamp.is_trusted(roots))
    lines = parse_signature_lines(body.evidence)
    dating = Dating(anchor.index, body.size, body.method, ", ".join(sorted({line.name for line in lines})))
    for other in earlier:
        if (other.body.method, other.body.size) == ("witness", body.size):
            lines += parse_signature_lines(other.body.evidence)
    times = [time for policy in policies if (time := policy.quorum_time(Note(checkpoint.text(), lines))) is not None]
    if times:
        # A cosignature gives whole seconds, rounded down.
        moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=min(*times, _LAST_SECOND))
        dating.earliest, dating.latest = format_time(moment), format_time(moment + timedelta(seconds=1))
        dating.trusted = True
    return dating


def anchored_size(state: BenchmarkState, datings: Iterable[Dating]) -> int:
    """How many entries are shown to be older than the benchmark's first deadline and every disclosure of its truth."""
    if state.rules.visibility == "public":
        return 0
    return max((dating.size for dating in datings if _in_time(state, dating)), default=0)


def _in_time(state: BenchmarkState, dating: Dating) -> bool:
    if not (dating.trusted and dating.earliest and dating.latest):
        return False
    stated = [state.rules.closes_at, *(disclosure.body.occurred_at for disclosure in state.disclosures)]
    if any(limit is not None and dating.latest >= limit for limit in stated):
        return False
    for disclosure in (*state.disclosures, *filter(None, [state.reveal])):
        # Within the anchor's own accuracy the hash chain decides: a disclosure that chains to it came after it.
        chained = dating.entry < disclosure.index and dating.earliest <= disclosure.time
        if dating.size > disclosure.index or not (dating.latest < disclosure.time or chained):
            return False
    return True
