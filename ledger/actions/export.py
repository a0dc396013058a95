"""Bundles, for everyone or for one auditor."""

from pathlib import Path
from typing import IO
lazy import tempfile

import msgspec

from evalledger.commitments.checkpoints import Checkpoint
from evalledger.ledger.actions.cycle import Cycle
from evalledger.ledger.store.layout import VAULT
from evalledger.ledger.store.writer import new_nonce, require_signed
from evalledger.ledger.system.files import PathLike, new_output, require_new
from evalledger.schemas.bundle import Audience
from evalledger.schemas.entries import Disclosure
from evalledger.verify.lifecycle.state import BenchmarkState, Phase
from evalledger.verify.record.artifacts import Material
from evalledger.verify.record.codec import subject_of
lazy from evalledger.ledger.store.bundle_writer import write_bundle
lazy from evalledger.ledger.system.encryption import encrypt, parse_recipient


class Exported(msgspec.Struct):
    benchmark: str
    out: str
    phase: Phase
    audience: Audience
    opened: bool
    """Whether it holds truth, predictions and full reports."""
    entries: int
    key: str
    notes: list[str] = msgspec.field(default_factory=list)


class Exporting(Cycle):
    def export(self, benchmark: str, out: PathLike, *, anchor: bool = True) -> Exported:
        """Write a signed bundle. Before the reveal it holds commitments and public scores only.

        It first anchors with the saved targets, if they have not seen all that bears on the standings.
        """
        require_new(Path(out))
        self.release(self.state(benchmark))
        outage = "Nothing was exported. Try again, or go on without an anchor with: ledger export --no-anchor"
        with new_output(Path(out)) as stream:
            notes = self.anchor_standings(benchmark, outage) if anchor else []
            state, checkpoint = self.write_bundle(stream, benchmark, self.material)
        phase = state.phase(self.now())
        return Exported(benchmark, str(out), phase, "public", state.is_public, checkpoint.size, self.key, notes)

    def export_for_auditor(
        self, benchmark: str, out: PathLike, recipient: str, *, reason: str | None = None, anchor: bool = True
    ) -> Exported:
        """Write a bundle that opens a sealed benchmark, encrypted to an age key. It is recorded as a disclosure."""
        auditor = parse_recipient(recipient)
        require_new(Path(out))
        state = self.state(benchmark)
        body = Disclosure(new_nonce(), reason or "opened to an auditor", None, str(auditor))
        self.require_admissible(state, benchmark, body)
        self.check_material(state)
        notes = [] if state.is_closed(self.now()) else ["Submissions from now on are not blind, and will not rank."]
        # An anchor before the disclosure dates the submissions, and one after it covers the disclosure itself.
        if anchor:
            notes += self.anchor_standings(benchmark, "Nothing was disclosed. Try again, or give --no-anchor.")
        self._append_once(benchmark, body)
        if anchor:
            notes += self.anchor_standings(benchmark, "The disclosure is recorded. Try again, or give --no-anchor.")
        with tempfile.TemporaryFile(dir=self.folder / VAULT) as plain, new_output(Path(out)) as stream:
            state, checkpoint = self.write_bundle(plain, benchmark, self.material, "auditor")
            plain.seek(0)
            encrypt(plain, stream, auditor)
        return Exported(benchmark, str(out), state.phase(self.now()), "auditor", True, checkpoint.size, self.key, notes)

    def write_bundle(
        self, stream: IO[bytes], benchmark: str, material: Material, audience: Audience = "public"
    ) -> tuple[BenchmarkState, Checkpoint]:
        """Write to a seekable stream. With `material=ledger.public` no sealed file can be read."""
        self.check_head()  # a copy that is behind its pin would export a history that leaves entries out
        with self.database.snapshot():
            state = self.state(benchmark)
            require_signed(self.database, subject_of(benchmark), state.reveal or state.publication)
            write_bundle(stream, self.database, state, material, self.keyring.signer(self.keys[-1]), audience)
            return state, self.database.checkpoint()
