"""Audit steps 4 to 6: check the checkpoint's signature, trust in its key, and that there is no fork or rollback."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import Checkpoint, UnverifiedCheckpoint, parse_checkpoint
from evalledger.commitments.digests import sha256_hex
from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.notes import Note
from evalledger.commitments.policy import Policy
from evalledger.commitments.receipts import Receipt
from evalledger.schemas.entries import Body, Header, Submission
from evalledger.schemas.errors import EvalLedgerError, Refused
from evalledger.verify.audit.anchor_dates import Certificate
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.replay import Replay
from evalledger.verify.audit.verdict import Extended
from evalledger.verify.lifecycle.admission import authorship
from evalledger.verify.record.codec import decode_body, decode_header, encode_header


class Pin(NamedTuple):
    """The latest key and checkpoint of a ledger, as remembered by the machine that writes it."""

    key: VerifierKey
    checkpoint: bytes


@dataclass(frozen=True)
class Trust:
    """The keys, certificates, policies and earlier checkpoints that the auditor trusts. The input never adds any."""

    keys: Sequence[VerifierKey] = ()
    roots: Sequence[Certificate] = ()
    policies: Sequence[Policy] = ()
    since: Sequence[bytes | Receipt] = ()
    pin_for: Callable[[VerifierKey], Pin | None] = lambda _: None
    """Looks a pin up by the key that a ledger began with."""

    @property
    def policy_keys(self) -> list[VerifierKey]:
        return [log.key for policy in self.policies for log in policy.logs]


def check_checkpoint(data: bytes, replay: Replay, findings: Findings) -> None:
    """Step 4: check that the note is exactly this log's checkpoint, with one signature, by its current key."""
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
        if not keys or replay.is_unjudged():
            return
        exact = Note(claimed._replace(origin=keys[0].name).text(), note.signatures[:1]).encode()
        if data != exact or not note.is_signed_by(keys[-1]):
            findings.fail("checkpoint-signature", f"the checkpoint is not signed by {keys[-1]}", file="checkpoint")


def check_key(replay: Replay, trust: Trust, findings: Findings) -> str | None:
    """Step 5: check that the log's key is trusted. Returns the source of that trust."""
    if not replay.ledger.keys or replay.is_unjudged():
        return None  # an earlier step has said why the log's current key is unknown
    chain, pin = replay.ledger.keys, _pin(replay, trust, Findings())
    if trust.keys:
        if any(key in chain for key in trust.keys):
            return "key" if chain[-1] in trust.keys else "key-rotated"
        if pin and pin.key in trust.keys:
            return "pin"  # only the pin says that the key given took over from this log's
        hint = " If the key was rotated since, give the earlier one." if chain[0].name == trust.keys[0].name else ""
        keys = {"expected": str(trust.keys[0]), "found": str(chain[-1])}
        findings.fail("key-mismatch", f"this log was not signed by the key given.{hint}", None, **keys)
        return None
    if any(key in chain for key in trust.policy_keys):
        return "policy" if chain[-1] in trust.policy_keys else "policy-rotated"
    if pin:
        return "pin"
    message = "no trusted key: get the ledger's public key from its operator, and pass it with --key"
    findings.incomplete("key-untrusted", message, found=str(chain[-1]))
    return None


def check_history(replay: Replay, trust: Trust, findings: Findings, *, live: bool) -> list[Extended]:
    """Step 6: check for a fork or a rollback. Returns each `since` that the log was found to extend.

    A `live` log is a ledger's own folder, which may not be behind its pin as an old bundle may.
    """
    if not replay.ledger.keys:
        return []
    if pin := _pin(replay, trust, findings):
        pinned = parse_checkpoint(pin.checkpoint)
        if pinned.claimed.size <= replay.size:
            _check_prefix(pinned, replay, findings)
        elif live:
            message = "the ledger is shorter than the last checkpoint signed on this machine"
            findings.fail("rolled-back", message, expected=pinned.claimed.size, found=replay.size)
    extended = []
    for earlier in trust.since:
        with findings.catching("since-malformed"):
            before = findings.total
            if (compared := _check_since(earlier, replay, findings)) and findings.total == before:
                extended.append(compared)
    return extended


def signed_checkpoints(trust: Trust, keys: Sequence[VerifierKey], remedy: str) -> list[bytes]:
    """The checkpoints of `trust.since`. Raises `Refused` unless they, and any key given, are of the log with `keys`."""
    if trust.keys and not any(key in keys for key in trust.keys):
        raise Refused("key-mismatch", f"this ledger's key is {keys[-1]}, which is not the key given")
    seen = [each.checkpoint if isinstance(each, Receipt) else each for each in trust.since]
    if not all(any(map(parse_checkpoint(each).note.is_signed_by, keys)) for each in seen):
        raise Refused("since-foreign", "--since is not signed by a key that this ledger is known to have had", remedy)
    return seen


def proven_entry(receipt: Receipt, checkpoint: Checkpoint) -> tuple[Header, Body]:
    """The entry that a receipt carries. Raises `Refused` unless it is in the tree of `checkpoint`."""
    header_bytes, _, body_bytes = (receipt.extra or b"").partition(b"\n")
    _require_included(merkle.leaf_hash(header_bytes), receipt, checkpoint)
    header = decode_header(header_bytes)
    if header.index != receipt.index or header.body != sha256_hex(body_bytes):
        raise Refused("receipt-mismatch", "the receipt's index or body is not its header's")
    return header, decode_body(header.kind, body_bytes, header.v)


def _require_included(leaf: bytes, receipt: Receipt, checkpoint: Checkpoint) -> None:
    if not merkle.proves_inclusion(receipt.proof, leaf, receipt.index, checkpoint.size, checkpoint.root):
        raise Refused("receipt-mismatch", "the proof does not lead from the receipt's entry to its checkpoint")


def _pin(replay: Replay, trust: Trust, findings: Findings) -> Pin | None:
    try:
        if pin := trust.pin_for(replay.ledger.keys[0]):
            parse_checkpoint(pin.checkpoint)
    except EvalLedgerError as error:
        findings.incomplete("pin-unreadable", str(error))  # the auditor's trouble, and no fault of the input
        return None
    return pin


def _check_since(earlier: bytes | Receipt, replay: Replay, findings: Findings) -> Extended | None:
    """Compare an earlier checkpoint with the log. Returns it, whatever the findings, if this log signed it."""
    seen = parse_checkpoint(earlier.checkpoint if isinstance(earlier, Receipt) else earlier)
    chain, size = replay.ledger.keys, seen.claimed.size
    same_origin = seen.claimed.origin == chain[0].name
    signed = same_origin and any(map(seen.note.is_signed_by, chain))
    if same_origin and size > replay.size:
        message = "--since is newer than the input, which may leave entries out; get a fresh one"
        findings.incomplete("since-newer", message, expected=size, found=replay.size)
    elif signed:
        _check_prefix(seen, replay, findings)
    elif not replay.is_unjudged():
        findings.fail("since-foreign", "--since is not signed by any key of this log", found=seen.claimed.origin)
    if signed and isinstance(earlier, Receipt):
        _check_receipt(earlier, seen, replay, findings)
    entry = earlier.index if isinstance(earlier, Receipt) else None
    return Extended(size=size, root=seen.claimed.root, entry=entry) if signed else None


def _check_receipt(receipt: Receipt, seen: UnverifiedCheckpoint, replay: Replay, findings: Findings) -> None:
    if receipt.extra is None:  # the standard lets the entry travel apart, and here the log supplies it
        if seen.claimed.size <= replay.size:
            _require_included(replay.node(0, receipt.index), receipt, seen.claimed)
        return
    header, body = proven_entry(receipt, seen.claimed)
    if receipt.index < replay.size and replay.node(0, receipt.index) != merkle.leaf_hash(encode_header(header)):
        message = "the log has another entry in the place of the receipt's; keep both as proof of a fork"
        findings.fail("entry-left-out", message, receipt.index, expected=seen.note.encode().decode())
    # A bundle withholds other benchmarks' bodies, so only its author can show that one was filed there.
    for subject, state in replay.benchmarks.items():
        claim = authorship(state, body) if subject != header.subject and isinstance(body, Submission) else None
        if isinstance(body, Submission) and claim and claim.holds():
            message = f"{body.name} was signed for {state.rules.id}, and is filed under another benchmark"
            findings.fail("entry-left-out", message, receipt.index)


def _check_prefix(seen: UnverifiedCheckpoint, replay: Replay, findings: Findings) -> None:
    actual = replay.checkpoint_at(seen.claimed.size)
    if actual.root != seen.claimed.root:
        message = f"the first {actual.size:,} entries are not the ones signed before; keep both as proof of a fork"
        findings.fail("fork", message, expected=seen.note.encode().decode(), found=actual.text())
