"""Anchor the current checkpoint with time-stamp authorities, witnesses or git."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.cosignatures import claimed_time
from evalledger.commitments.keys import VerifierKey, parse_vkey
from evalledger.commitments.notes import parse_signature_lines
from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger.store.proofs import consistency_proof
from evalledger.ledger.store.store import Store
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import LEDGER_SUBJECT, Anchor
from evalledger.schemas.errors import BadInput, EvalLedgerError, Malformed, Problem, Refused
from evalledger.schemas.settings import AnchorTargets, Witness
from evalledger.verify.audit.anchor_dates import Dater, Dating
from evalledger.verify.audit.cover import Cover, Mark, cover_of
from evalledger.verify.record.codec import Entry, subject_of
lazy from evalledger.commitments.policy import parse_policy
lazy from evalledger.ledger.net.anchors.git import commit_checkpoint
lazy from evalledger.ledger.net.anchors.tsa import request_timestamp
lazy from evalledger.ledger.net.anchors.witnesses import gather_cosignature, key_texts

Method = Literal["rfc3161", "witness", "git"]


def anchor(store: Store, targets: AnchorTargets | None = None) -> list[Dating]:
    """Anchor the current checkpoint with `targets`, by default those in the settings.

    Every target is tried, and every answer recorded, before `Refused` is raised for those that gave none.
    """
    targets = targets or store.settings.anchor
    if not targets:
        raise BadInput(Problem("nothing to anchor with", remedy="Give --tsa, --witness or --git."))
    signed = durable_checkpoint(store)
    size = parse_checkpoint(signed).claimed.size
    datings, failures = [], []
    for method, fetch in list(_fetchers(store, targets, signed)):
        try:
            evidence = fetch()
        except EvalLedgerError as error:
            failures.append(error)
        else:
            datings.append(record_anchor(store, size, method, evidence))
    if failures:
        kept = f" {len(datings)} other anchor(s) were recorded." if datings else " Nothing was recorded."
        remedy = f"{getattr(failures[0], 'remedy', None) or 'Try again with: ledger anchor'}{kept}"
        raise Refused(failures[0].code, "; ".join(map(str, failures)), remedy)
    return datings


def anchor_from_now_on(store: Store, targets: AnchorTargets) -> None:
    """Save the targets to use for every close, reveal and export. With none, the ledger contacts nobody."""
    store.save_settings(msgspec.structs.replace(store.settings, anchor=targets))


def anchor_automatically(store: Store, consequence: str) -> list[str]:
    """Anchor if the settings ask for it. `consequence` tells the user where an outage leaves them."""
    if not store.settings.anchor:
        return []
    try:
        return [f"Anchored {dating.size} entries with {dating.by}." for dating in anchor(store)]
    except Refused as error:
        raise Refused(error.code, f"anchoring failed: {error}", consequence) from error


def anchor_standings(store: Store, benchmark: str, consequence: str) -> list[str]:
    """Anchor automatically, unless the saved targets have seen all that bears on the benchmark's standings."""
    if not store.settings.anchor:
        return []
    with store.database.snapshot():
        state, entries = store.state(benchmark), store.database.entries(subject_of(benchmark))
        marks = [Mark(entry.index, entry.body.kind, entry.time) for _, entry in entries]
        covered = _is_anchored(store, cover_of(state, marks, store.now(state)))
    return [] if covered else anchor_automatically(store, consequence)


def _is_anchored(store: Store, cover: Cover) -> bool:
    """Whether all the saved targets answered for one checkpoint that meets `cover`.

    An anchor does not name its URL, so targets are told apart by their keys, or else counted.
    """
    targets, dater = store.settings.anchor, Dater(store.database.checkpoint)
    due = Counter[object](method for method, _ in _fetchers(store, targets, store.database.signed_checkpoint()))
    due.update({(key.name, key.key_id) for each in targets.witnesses for key in witness_keys(each.key)})
    answered: defaultdict[int, Counter[object]] = defaultdict(Counter)
    for anchor in store.database.ledger_state(anchors=True).anchors:
        body = anchor.body
        if body.size < cover.size:
            continue
        lines = parse_signature_lines(body.evidence) if body.method == "witness" else ()
        stated = datetime.fromisoformat(dater.date(anchor).earliest or anchor.time).timestamp()
        if cover.is_met(body.size, min((claimed_time(line) or 0 for line in lines), default=stated)):
            answered[body.size].update([body.method, *(line[:2] for line in lines)])
    return any(due <= each for each in answered.values())


def durable_checkpoint(store: Store) -> bytes:
    """The latest checkpoint, once the pin agrees that this copy of the ledger is the one to build on."""
    with store.transaction():
        return store.database.signed_checkpoint()


def _fetchers(store: Store, targets: AnchorTargets, signed: bytes) -> Iterator[tuple[Method, Callable[[], str]]]:
    checkpoint = parse_checkpoint(signed).claimed

    def stamp(url: str) -> str:
        return to_base64(request_timestamp(url, checkpoint.text().encode()))

    prove = partial(consistency_proof, store, size=checkpoint.size)
    for url in dict.fromkeys(targets.authorities):
        yield "rfc3161", partial(stamp, url)
    keys_at: dict[str, list[VerifierKey]] = {}  # a witness with several keys cosigns with all in one answer
    for witness in targets.witnesses:
        keys_at.setdefault(witness.url.rstrip("/"), []).extend(witness_keys(witness.key))
    for url, keys in keys_at.items():
        yield "witness", partial(gather_cosignature, url, keys, signed, prove)
    for repository in targets.repositories:
        yield "git", partial(commit_checkpoint, Path(repository), signed)


def record_anchor(store: Store, size: int, method: Method, evidence: str) -> Dating:
    body = Anchor(new_nonce(), size, method, evidence)
    # The auditor's own check comes first: evidence that fails it would fail every later audit.
    dating = Dater(store.database.checkpoint).date(Entry(0, "", b"", body))
    with store.transaction() as transaction:
        dating.entry = transaction.append(LEDGER_SUBJECT, body).index
    return dating


def witnesses_in(target: str, key: str | None = None) -> list[Witness]:
    """The witness at a URL, or all those with a URL in a policy file."""
    if "://" in target:
        return [Witness(target, str(each)) for each in witness_keys(key)] or [Witness(target)]
    try:
        policy = parse_policy(Path(target).read_bytes())
    except Malformed as error:
        raise BadInput(Problem(str(error), target)) from error
    return [Witness(witness.url, str(witness.key)) for witness in policy.witnesses if witness.url]


def witness_keys(given: str | None) -> list[VerifierKey]:
    try:
        return [] if given is None else [parse_vkey(text.strip()) for text in key_texts(given)]
    except Malformed as error:
        raise BadInput(f"the witness's key is not usable: {error}") from error
