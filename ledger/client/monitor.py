"""Monitor a remote log for forks and dropped entries."""

from collections import Counter
from pathlib import Path

import msgspec

from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger.client.checkpoint_follower import FollowedLog
from evalledger.ledger.net.tiles import survey
from evalledger.ledger.net.transport import Transport


class Sighting(msgspec.Struct, kw_only=True):
    """A checkpoint that extends the one kept. `new` counts the entries since then by kind; at first it is empty."""

    origin: str
    entries: int
    root: str
    key: str
    entries_before: int
    new: dict[str, int]


def look_at(url: str, key: VerifierKey, home: Path) -> Sighting:
    """Fetch the checkpoint. Raises `Equivocation` if the log has forked or lost entries since it was last seen."""
    transport = Transport(url)
    try:
        log = FollowedLog(transport, key, home)
        before, (checkpoint, _) = log.size(), log.refresh()
        grown = 0 < before < checkpoint.size
        new = sum(survey(transport.get, checkpoint, before).kinds.values(), Counter[str]()) if grown else {}
        return Sighting(
            origin=checkpoint.origin,
            entries=checkpoint.size,
            root=to_base64(checkpoint.root),
            key=str(log.key),
            entries_before=before,
            new=dict(new),
        )
    finally:
        transport.close()
