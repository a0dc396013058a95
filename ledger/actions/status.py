"""Where each benchmark stands, and what the log holds."""

import os
import shlex
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import msgspec

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.merkle import leaf_hash
from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger.actions.truth import Truths
from evalledger.ledger.store.database import FILE_NAME, Database, connect
from evalledger.ledger.store.layout import VAULT, backed_up_size, has_vault, is_exposed, vault_missing
from evalledger.ledger.store.pins import pin_path, read_pin
from evalledger.ledger.store.shelves import Shelf, Shelves
from evalledger.ledger.store.spares import is_behind_spare
from evalledger.ledger.store.stale_copies import Standing
from evalledger.ledger.store.writer import require_extends
from evalledger.schemas.entries import LEDGER_SUBJECT, Amendment, Opened, Rotation, Score, Submission, TruthSeal
from evalledger.schemas.errors import BadInput, Malformed, Refused
from evalledger.verify.lifecycle.state import BenchmarkState, Phase
from evalledger.verify.record.codec import decode_body, decode_header, subject_of
from evalledger.verify.tasks.registry import task_label, task_of

_SALTED = [body.kind for body in (TruthSeal, Amendment, Opened, Score, Submission)]
_RESTORE = "ledger restore --help"


class BenchmarkStatus(msgspec.Struct):
    benchmark: str
    task: str
    visibility: str
    phase: Phase
    submissions: int
    scores: int
    closes_at: str | None
    next: str
    unopened: int = 0
    """Hash-only submissions that the operator's next steps would bar from ranking, unless they are opened first."""


class Status(msgspec.Struct):
    origin: str
    key: str
    entries: int
    root: str
    checkpoint: str
    benchmarks: list[BenchmarkStatus]
    notes: list[str] = msgspec.field(default_factory=list)
    """For the operator, what puts this copy at risk. For a participant, what awaits opening."""


class LogLine(msgspec.Struct):
    index: int
    time: str
    kind: str
    benchmark: str | None
    body: Any


class Inspecting(Truths):
    def status(self, benchmark: str | None = None) -> Status:
        with self.database.snapshot():
            checkpoint = self.database.checkpoint()
            states = [self.state_for(benchmark)] if benchmark else list(self.states())
            return Status(
                checkpoint.origin,
                self.key,
                checkpoint.size,
                to_base64(checkpoint.root),
                self.database.signed_checkpoint().decode(),
                [self._status_of(state, self.now(state)) for state in states],
                list(self._risks(states)),
            )

    def log(self, benchmark: str | None = None, *, last: int | None = None) -> list[LogLine]:
        """Entries, oldest first: all of them or one benchmark's, and only the `last` few if given."""
        with self.database.snapshot():
            subject = subject_of(self.state_for(benchmark).rules.id) if benchmark else None
            entries = self.database.entries(subject, last=-1 if last is None else min(last, 2**62))
            names = {each: self._benchmark_of(each) for each in {subject for subject, _ in entries}}
        return [LogLine(entry.index, entry.time, entry.body.kind, names[of], entry.body) for of, entry in entries]

    def show(self, index: int) -> dict[str, Any]:
        """One entry in full."""
        rows = list(self.database.stored(index, index + 1)) if 0 <= index < 2**62 else []
        if not rows:
            raise BadInput(f"the log has no entry {index}; its last is {self.database.size() - 1}")
        header = decode_header(rows[0][0])
        return {
            "index": index,
            "benchmark": self._benchmark_of(header.subject),
            "leaf_hash": leaf_hash(rows[0][0]).hex(),
            "header": header,
            "body": decode_body(header.kind, rows[0][1], header.v),
        }

    def _risks(self, states: list[BenchmarkState]) -> Iterator[str]:
        vault, keys = self.folder / VAULT, self.keys
        if not has_vault(self.folder):
            refusal = vault_missing(self.folder)
            yield f"{str(refusal)[0].upper()}{str(refusal)[1:]}. {refusal.remedy}"
            return
        if not os.path.exists(self.keyring.path(keys[-1])):
            yield f"The vault has lost the ledger's key. See: {_RESTORE}"
        if lost := [state.rules.id for state in states if self._lacks_salt(state)]:
            yield f"The vault has lost the salt of {', '.join(lost)}, and a reveal needs it. See: {_RESTORE}"
        try:
            self._require_able_to_sign(keys[0])
        except (Refused, Malformed) as error:
            yield f"This copy will not sign: {error}. {getattr(error, 'remedy', None) or ''}".strip()
        if is_behind_spare(self.folder, self.database):
            yield f"The vault holds a later log. To put it back, delete {self.folder / FILE_NAME} and run this again."
        if is_exposed(vault):
            yield f"Other users can read the vault. Run: chmod 700 {shlex.quote(str(vault))}"
        saved = backed_up_size(vault)
        sealed = [state.rules.id for state in states if not state.is_public]
        if alone := [each for each in sealed if self.database.any_since(_SALTED, subject_of(each), saved)]:
            yield (
                f"Salts of {', '.join(alone)} exist in only one place, this disk. Without them nothing can be"
                " revealed. Run, with FILE on another disk: ledger backup --out FILE"
            )
        elif saved and self.database.any_since([Rotation.kind], LEDGER_SUBJECT, saved):
            yield "The new key exists in only one place, this disk. Run: ledger backup --out FILE"

    def _lacks_salt(self, state: BenchmarkState) -> bool:
        shelves = Shelves(self.public, Shelf(self.folder / VAULT))
        return any(shelves.opening(truth.body.commitment) is None for truth in state.truths)

    def _require_able_to_sign(self, first_key: VerifierKey) -> None:
        # The pin may have moved on since the snapshot began, so it is held against a later view of the log.
        pin, standing = read_pin(pin_path(self.home, first_key)), Standing(self.folder / VAULT)
        with closing(connect(self.folder / FILE_NAME, "mode=ro")) as connection:
            latest = Database(connection)
            for known in filter(None, (pin and pin[1], standing.newest_known())):
                require_extends(latest, latest.checkpoint().size, parse_checkpoint(known).claimed)
        if refusal := standing.refusal(pinned=pin is not None):
            raise refusal

    def _benchmark_of(self, subject: str) -> str | None:
        state = None if subject == LEDGER_SUBJECT else self.database.state_for(subject)
        return state.rules.id if state else None

    def _status_of(self, state: BenchmarkState, time: str) -> BenchmarkStatus:
        rules, subject = state.rules, subject_of(state.rules.id)
        submissions, scores = self.database.count_submissions(subject), self.database.count(Score.kind, subject)
        phase, scored = state.phase(time), self.database.has_final_score(subject)
        whole = os.path.exists(self.keyring.path(self.keys[-1])) and not self._lacks_salt(state)
        step = next_step(state, time, submissions, scored=scored) if whole else _RESTORE
        unopened = self._count_unopened(rules.id) if phase == "closed" and not scored else 0
        return BenchmarkStatus(
            rules.id, task_label(rules), rules.visibility, phase, submissions, scores, state.closes_at, step, unopened
        )

    def _count_unopened(self, benchmark: str) -> int:
        # Most benchmarks have no hash-only submission, and are spared the folding of all their entries.
        query = "SELECT 1 FROM entries WHERE kind = ? AND subject = ? AND instr(body, '\"hash_only\":true') LIMIT 1"
        if not self.database.connection.execute(query, (Submission.kind, subject_of(benchmark))).fetchone():
            return 0
        return len(self.state(benchmark).unopened())


def next_step(state: BenchmarkState, time: str, submissions: int, *, scored: bool) -> str:
    rules, closed = state.rules, state.is_closed(time)
    if not state.truths and (closed or not rules.prospective):
        return f"ledger commit truth {rules.id} TRUTH_FILE"
    if not closed and not submissions:
        return f"ledger commit predictions {rules.id} FILE --name NAME"
    if not closed and not state.is_public:
        return f"ledger close {rules.id}"
    if submissions and not scored and task_of(rules).is_scored:
        return f"ledger {'score' if state.close or state.is_public else 'close'} {rules.id}"
    return f"ledger export {rules.id} --out {rules.id}.zip" if state.is_public else f"ledger reveal {rules.id}"
