"""The state and rules of the ledger's own entries: genesis, key rotations and anchors."""

from dataclasses import dataclass, field
from typing import Any

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.keys import ED25519, VerifierKey, parse_vkey
from evalledger.schemas.entries import Anchor, Body, Genesis, Rotation
from evalledger.schemas.errors import Malformed, Refused
from evalledger.verify.record.codec import Entry, rotation_message


@dataclass
class LedgerState:
    keys: list[VerifierKey] = field(default_factory=list)
    """Every key the log has had, oldest first. Each one's name is the log's origin."""
    predecessor: str | None = None
    anchors: list[Entry[Anchor]] = field(default_factory=list)

    def admit(self, index: int, prev: str, body: Body) -> None:
        """Raise `Refused` unless `body` may be entry `index`, after the entry whose leaf hash is `prev`."""
        if isinstance(body, Genesis) != (index == 0) or (index and not self.keys):
            raise Refused("genesis-misplaced", "a log begins with its genesis, and has only one")
        if isinstance(body, Genesis):
            _signing_key(body.key)
            if body.predecessor is not None:
                try:
                    parse_checkpoint(body.predecessor.encode())
                except Malformed as error:
                    raise Refused("predecessor-invalid", str(error)) from error
        elif isinstance(body, Rotation):
            old, new = self.keys[-1], _signing_key(body.key)
            if new.name != old.name or new in self.keys:
                raise Refused("rotation-invalid", "a rotation brings a new key under the same origin")
            message = rotation_message(prev=prev, old=str(old), new=body.key)
            for key, signature in ((old, body.old_signature), (new, body.new_signature)):
                if not key.verifies(message, bytes.fromhex(signature)):
                    raise Refused("rotation-signature", f"the rotation is not signed by {key}")
        elif isinstance(body, Anchor) and body.size > index:
            raise Refused("anchor-in-future", "an anchor can only cover entries that precede it")

    def apply(self, entry: Entry[Any]) -> None:
        body = entry.body
        if isinstance(body, Anchor):
            self.anchors.append(entry)
            return
        self.keys.append(parse_vkey(body.key))
        if isinstance(body, Genesis):
            self.predecessor = body.predecessor


def _signing_key(text: str) -> VerifierKey:
    try:
        key = parse_vkey(text)
    except Malformed as error:
        raise Refused("key-invalid", str(error)) from error
    if key.algorithm != ED25519:
        raise Refused("key-invalid", "a log signs with Ed25519")
    return key
