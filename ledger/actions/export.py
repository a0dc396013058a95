"""Export a signed bundle, for everyone or for one auditor."""

from pathlib import Path
lazy import tempfile

import msgspec

from evalledger.ledger.actions.anchor import anchor_standings
from evalledger.ledger.actions.reveal import check_material
from evalledger.ledger.store.layout import VAULT
from evalledger.ledger.store.store import Store
from evalledger.ledger.store.writer import new_nonce
from evalledger.ledger.system.files import PathLike, new_output, require_new
from evalledger.schemas.bundle import Audience
from evalledger.schemas.entries import Disclosure
from evalledger.verify.lifecycle.state import BenchmarkState, Phase
lazy from evalledger.ledger.store.bundle_writer import write_latest_bundle
lazy from evalledger.ledger.system.encryption import encrypt, parse_recipient


class Exported(msgspec.Struct, kw_only=True):
    benchmark: str
    out: str
    phase: Phase
    audience: Audience
    opened: bool
    """Whether it holds truth, predictions and full reports."""
    entries: int
    key: str
    notes: list[str] = msgspec.field(default_factory=list)


def export(store: Store, benchmark: str, out: PathLike, *, anchor: bool = True) -> Exported:
    """Write a signed bundle. Before the reveal it holds commitments and public scores only.

    It first anchors with the saved targets, if they have not seen all that bears on the standings.
    """
    require_new(Path(out))
    store.release(store.state(benchmark))
    outage = "Nothing was exported. Try again, or go on without an anchor with: ledger export --no-anchor"
    with new_output(Path(out)) as stream:
        notes = anchor_standings(store, benchmark, outage) if anchor else []
        state, checkpoint = write_latest_bundle(store, stream, benchmark, store.material)
    return _exported(store, state, out, "public", checkpoint.size, notes)


def export_for_auditor(
    store: Store, benchmark: str, out: PathLike, recipient: str, *, reason: str | None = None, anchor: bool = True
) -> Exported:
    """Write a bundle that opens a sealed benchmark, encrypted to an age key. It is recorded as a disclosure."""
    auditor = parse_recipient(recipient)
    require_new(Path(out))
    state = store.state(benchmark)
    body = Disclosure(new_nonce(), reason or "opened to an auditor", None, str(auditor))
    store.require_admissible(state, benchmark, body)
    check_material(store, state)
    notes = [] if state.is_closed(store.now(state)) else ["Submissions from now on are not blind, and will not rank."]
    # An anchor before the disclosure dates the submissions, and one after it covers the disclosure itself.
    if anchor:
        notes += anchor_standings(store, benchmark, "Nothing was disclosed. Try again, or give --no-anchor.")
    store.append_once(benchmark, body)
    if anchor:
        notes += anchor_standings(store, benchmark, "The disclosure is recorded. Try again, or give --no-anchor.")
    with tempfile.TemporaryFile(dir=store.folder / VAULT) as plain, new_output(Path(out)) as stream:
        state, checkpoint = write_latest_bundle(store, plain, benchmark, store.material, "auditor")
        plain.seek(0)
        encrypt(plain, stream, auditor)
    return _exported(store, state, out, "auditor", checkpoint.size, notes)


def _exported(
    store: Store, state: BenchmarkState, out: PathLike, audience: Audience, entries: int, notes: list[str]
) -> Exported:
    return Exported(
        benchmark=state.rules.id,
        out=str(out),
        phase=state.phase(store.now(state)),
        audience=audience,
        opened=state.is_public or audience == "auditor",
        entries=entries,
        key=store.key,
        notes=notes,
    )
