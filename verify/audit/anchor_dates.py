"""Check each anchor's timestamp or cosignatures, and date it if its authority or witnesses are trusted."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import Any

import msgspec

from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.cosignatures import cosigned_at
from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.notes import Note, SignatureLine, parse_signature_lines
from evalledger.commitments.policy import Policy
from evalledger.commitments.text_codecs import from_base64
from evalledger.schemas.entries import Anchor
from evalledger.schemas.errors import Malformed
from evalledger.schemas.primitives import format_time
from evalledger.verify.record.codec import Entry

Certificate = Any
"""A `cryptography.x509.Certificate`. That library has no WebAssembly wheel, so it is loaded only on demand."""

_LAST_SECOND = 253_402_300_798  # of the year 9999


class Dating(msgspec.Struct, kw_only=True):
    """An anchor's date. If `trusted`, the first `size` entries existed at some time from `earliest` to `latest`."""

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
        self._keys = {witness.key for policy in policies if policy.has_quorum_rule for witness in policy.witnesses}
        self._listed = {(key.name, key.key_id) for key in self._keys}
        self.cosignatures: list[tuple[VerifierKey, int, int]] = []
        """Every sound cosignature of a listed witness so far: its key, the size that it saw, and the POSIX time."""
        self._first_lines: dict[int, dict[tuple[str, bytes], SignatureLine]] = {}
        """For each size, the first sound line of each listed witness."""

    def date(self, anchor: Entry[Anchor]) -> Dating:
        """Raises `Malformed` if the evidence is not about the checkpoint that the log had at the anchor's size."""
        body = anchor.body
        dating = Dating(entry=anchor.index, size=body.size, method=body.method, by=body.evidence)
        if body.method == "git":
            if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", body.evidence):
                raise Malformed("not the id of a git commit")
            return dating
        text = self._checkpoint_at(body.size).text()
        if body.method == "witness":
            return self._date_cosignatures(anchor, text)
        timestamps = import_module("evalledger.commitments.timestamps")  # which needs cryptography
        stamp = timestamps.check_reply(from_base64(body.evidence), text.encode())
        dating.earliest, dating.latest = format_time(stamp.earliest), format_time(stamp.latest)
        dating.by, dating.trusted = stamp.authority, stamp.is_trusted(self._roots)
        return dating

    def _date_cosignatures(self, anchor: Entry[Anchor], text: str) -> Dating:
        own, earlier = parse_signature_lines(anchor.body.evidence), self._first_lines.setdefault(anchor.body.size, {})
        note = Note(text, (*own, *earlier.values()))
        times = [time for policy in self._policies if (time := policy.quorum_time(note)) is not None]
        seen = ((key, cosigned_at(Note(text, own), key)) for key in self._keys)
        self.cosignatures += [(key, anchor.body.size, time) for key, time in seen if time is not None]
        for line in own:
            if (line.name, line.key_id) in self._listed:
                earlier.setdefault((line.name, line.key_id), line)
        # Anyone can add a line under a famous name. Once trusted, only those that were verified are credited.
        names = ", ".join(sorted({line.name for line in (earlier.values() if times else own)}))
        dating = Dating(entry=anchor.index, size=anchor.body.size, method="witness", by=names, trusted=bool(times))
        if times:
            # A cosignature gives whole seconds, rounded down.
            moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=min(*times, _LAST_SECOND))
            dating.earliest, dating.latest = format_time(moment), format_time(moment + timedelta(seconds=1))
        return dating
