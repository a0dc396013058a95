"""Steps 4 to 6: the checkpoint, whose it is, and whether it extends what the auditor saw before."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import UnverifiedCheckpoint, parse_checkpoint
from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.notes import Note
from evalledger.commitments.policy import Policy
from evalledger.commitments.receipts import Receipt
from evalledger.schemas.entries import LEDGER_SUBJECT
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.replay import Replay

if TYPE_CHECKING:
    from cryptography.x509 import Certificate


class Pin(NamedTuple):
    """What the auditor's own machine remembers of a ledger that it writes: its latest key and checkpoint."""

    key: VerifierKey
    checkpoint: bytes


@dataclass(frozen=True)
class Trust:
    """What the auditor brings. Nothing in the input ever adds to it."""

    keys: Sequence[VerifierKey] = ()
    roots: Sequence["Certificate"] = ()
    policies: Sequence[Policy] = ()
    since: Sequence[bytes | Receipt] = ()
    pin_for: Callable[[VerifierKey], Pin | None] = lambda _: None
    """Looks a pin up by the key that a ledger began with."""

    @property
    def policy_keys(self) -> list[VerifierKey]:
        return [log.key for policy in self.policies for log in policy.logs]


def check_checkpoint(data: bytes, replay: Replay, findings: Findings) -> None:
    """Step 4. The note must be exactly this log's checkpoint, with one signature, by its current key."""
    with findings.catching("checkpoint-malformed", file="checkpoint"):
        claimed, note = parse_checkpoint(data)
        actual = replay.checkpoint_at(replay.size)
        if claimed.size != actual.size:
            message = "the checkpoint is for another number of entries"
            findings.fail("size-mismatch", message, file="checkpoint", expected=claimed.size, found=actual.size)
        elif claimed.root != actual.root:
            roots = {"expected": claimed.root.hex(), "found": actual.root.hex()}
            findings.fail("root-mismatch", "the entries are not the ones signed", None, file="checkpoint", **roots)
        keys = replay.ledger.keys
        if not keys or LEDGER_SUBJECT in replay.unjudged:
            return
        exact = Note(claimed._replace(origin=keys[0].name).text(), note.signatures[:1]).encode()
        if data != exact or not note.is_signed_by(keys[-1]):
            findings.fail("checkpoint-signature", f"the checkpoint is not signed by {keys[-1]}", file="checkpoint")


def check_key(replay: Replay, trust: Trust, findings: Findings) -> str | None:
    """Step 5. Returns where trust in the log's key came from."""
    chain = replay.ledger.keys
    if not chain:
        if findings.status == "pass":
            findings.fail("genesis-misplaced", "the log does not begin with its genesis", 0)
        return None
    pin = trust.pin_for(chain[0])
    if trust.keys:
        if any(key in chain or (pin and key == pin.key) for key in trust.keys):
            return "key"
        if LEDGER_SUBJECT not in replay.unjudged:
            hint = " If the key was rotated since, give the earlier one." if chain[0].name == trust.keys[0].name else ""
            keys = {"expected": str(trust.keys[0]), "found": str(chain[-1])}
            findings.fail("key-mismatch", f"this log was not signed by the key given.{hint}", None, **keys)
        return None
    if any(key in chain for key in trust.policy_keys):
        return "policy"
    if pin:
        return "pin"
    message = "no trusted key: get the ledger's public key from its operator, and pass it with --key"
    findings.incomplete("key-untrusted", message, found=str(chain[-1]))
    return None


def check_history(replay: Replay, trust: Trust, findings: Findings, *, live: bool) -> None:
    """Step 6. A `live` log is a ledger's own folder, which may not be behind its pin as an old bundle may."""
    chain = replay.ledger.keys
    if chain and (pin := trust.pin_for(chain[0])):
        with findings.catching("pin-malformed"):
            pinned = parse_checkpoint(pin.checkpoint)
            if pinned.claimed.size <= replay.size:
                _check_prefix(pinned, replay, findings)
            elif live:
                message = "the ledger is shorter than the last checkpoint signed on this machine"
                findings.fail("rolled-back", message, expected=pinned.claimed.size, found=replay.size)
    for earlier in trust.since if chain else ():
        with findings.catching("since-malformed"):
            _check_since(earlier, replay, findings)


def _check_since(earlier: bytes | Receipt, replay: Replay, findings: Findings) -> None:
    seen = parse_checkpoint(earlier.checkpoint if isinstance(earlier, Receipt) else earlier)
    chain, size = replay.ledger.keys, seen.claimed.size
    if seen.claimed.origin == chain[0].name and size > replay.size:
        message = "--since is newer than the input, which may leave entries out; get a fresh one"
        findings.incomplete("since-newer", message, expected=size, found=replay.size)
    elif seen.claimed.origin != chain[0].name or not any(map(seen.note.is_signed_by, chain)):
        findings.fail("since-foreign", "--since is not signed by any key of this log", found=seen.claimed.origin)
    elif _check_prefix(seen, replay, findings) and isinstance(earlier, Receipt):
        leaf = replay.node(0, earlier.index) if earlier.index < size else b""
        proven = merkle.proves_inclusion(earlier.proof, leaf, earlier.index, size, seen.claimed.root)
        if not proven or (earlier.extra and merkle.leaf_hash(earlier.extra.partition(b"\n")[0]) != leaf):
            findings.fail("receipt-mismatch", "the receipt does not prove this entry of the log", earlier.index)


def _check_prefix(seen: UnverifiedCheckpoint, replay: Replay, findings: Findings) -> bool:
    actual = replay.checkpoint_at(seen.claimed.size)
    if actual.root != seen.claimed.root:
        message = f"the first {actual.size:,} entries are not the ones signed before; keep both as proof of a fork"
        findings.fail("fork", message, expected=seen.note.encode().decode(), found=actual.text())
    return actual.root == seen.claimed.root
