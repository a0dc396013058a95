"""Report each benchmark's phase and next step, and what puts this copy of the ledger at risk."""

import os
import shlex
from collections.abc import Iterator
from contextlib import closing

import msgspec

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger.store.database import FILE_NAME, Database, connect
from evalledger.ledger.store.layout import VAULT, backed_up_size, has_vault, is_exposed, vault_missing
from evalledger.ledger.store.pins import pin_path, read_pin
from evalledger.ledger.store.shelves import Shelf, Shelves
from evalledger.ledger.store.spares import is_behind_spare
from evalledger.ledger.store.stale_copies import SigningHold
from evalledger.ledger.store.store import Store
from evalledger.ledger.store.writer import require_extends
from evalledger.schemas.entries import LEDGER_SUBJECT, Amendment, Opened, Rotation, Score, Submission, TruthSeal
from evalledger.schemas.errors import Malformed, Refused
from evalledger.verify.lifecycle.state import BenchmarkState, Phase
from evalledger.verify.record.codec import subject_of
from evalledger.verify.tasks.registry import task_label, task_of

_SALTED = [body.kind for body in (TruthSeal, Amendment, Opened, Score, Submission)]
_RESTORE = "ledger restore --help"


class BenchmarkStatus(msgspec.Struct, kw_only=True):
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


class Status(msgspec.Struct, kw_only=True):
    origin: str
    key: str
    entries: int
    root: str
    checkpoint: str
    benchmarks: list[BenchmarkStatus]
    notes: list[str] = msgspec.field(default_factory=list)
    """For the operator, what puts this copy at risk. For a participant, what awaits opening."""


def status(store: Store, benchmark: str | None = None) -> Status:
    """The log's size and root, and the phase and next step of one benchmark or of all."""
    with store.database.snapshot():
        checkpoint = store.database.checkpoint()
        states = [store.state_for(benchmark)] if benchmark else list(store.states())
        return Status(
            origin=checkpoint.origin,
            key=store.key,
            entries=checkpoint.size,
            root=to_base64(checkpoint.root),
            checkpoint=store.database.signed_checkpoint().decode(),
            benchmarks=[_status_of(store, state, store.now(state)) for state in states],
            notes=list(_risks(store, states)),
        )


def _risks(store: Store, states: list[BenchmarkState]) -> Iterator[str]:
    vault, keys = store.folder / VAULT, store.keys
    if not has_vault(store.folder):
        refusal = vault_missing(store.folder)
        yield f"{str(refusal)[0].upper()}{str(refusal)[1:]}. {refusal.remedy}"
        return
    if not os.path.exists(store.keyring.path(keys[-1])):
        yield f"The vault has lost the ledger's key. See: {_RESTORE}"
    if lost := [state.rules.id for state in states if _lacks_salt(store, state)]:
        yield f"The vault has lost the salt of {', '.join(lost)}, and a reveal needs it. See: {_RESTORE}"
    try:
        _require_able_to_sign(store, keys[0])
    except (Refused, Malformed) as error:
        yield f"This copy will not sign: {error}. {getattr(error, 'remedy', None) or ''}".strip()
    if is_behind_spare(store.folder, store.database):
        yield f"The vault holds a later log. To put it back, delete {store.folder / FILE_NAME} and run this again."
    if is_exposed(vault):
        yield f"Other users can read the vault. Run: chmod 700 {shlex.quote(str(vault))}"
    saved = backed_up_size(vault)
    sealed = [state.rules.id for state in states if not state.is_public]
    if alone := [each for each in sealed if store.database.any_since(_SALTED, subject_of(each), saved)]:
        yield (
            f"Salts of {', '.join(alone)} exist in only one place, this disk. Without them nothing can be"
            " revealed. Run, with FILE on another disk: ledger backup --out FILE"
        )
    elif saved and store.database.any_since([Rotation.kind], LEDGER_SUBJECT, saved):
        yield "The new key exists in only one place, this disk. Run: ledger backup --out FILE"


def _lacks_salt(store: Store, state: BenchmarkState) -> bool:
    shelves = Shelves(store.public, Shelf(store.folder / VAULT))
    return any(shelves.opening(truth.body.commitment) is None for truth in state.truths)


def _require_able_to_sign(store: Store, first_key: VerifierKey) -> None:
    # The pin may have moved on since the snapshot began, so it is held against a later view of the log.
    pin, hold = read_pin(pin_path(store.home, first_key)), SigningHold(store.folder / VAULT)
    with closing(connect(store.folder / FILE_NAME, "mode=ro")) as connection:
        latest = Database(connection)
        for known in filter(None, (pin and pin[1], hold.newest_known())):
            require_extends(latest, latest.checkpoint().size, parse_checkpoint(known).claimed)
    if refusal := hold.refusal(pinned=pin is not None):
        raise refusal


def _status_of(store: Store, state: BenchmarkState, time: str) -> BenchmarkStatus:
    rules, subject = state.rules, subject_of(state.rules.id)
    submissions, scores = store.database.count_submissions(subject), store.database.count(Score.kind, subject)
    phase, scored = state.phase(time), store.database.has_final_score(subject)
    whole = os.path.exists(store.keyring.path(store.keys[-1])) and not _lacks_salt(store, state)
    unopened, awaited = 0, bool(submissions) and not scored
    # Only between the close and the first final score are all of a benchmark's entries folded.
    if phase == "closed" and awaited:
        folded = store.state(rules.id)
        unopened = len(folded.unopened())
        awaited = any(folded.counts(each, rules.ranked_per_team) for each in folded.submissions.values())
    step = _next_step(state, time, submissions, awaits_scores=awaited or unopened > 0) if whole else _RESTORE
    return BenchmarkStatus(
        benchmark=rules.id,
        task=task_label(rules),
        visibility=rules.visibility,
        phase=phase,
        submissions=submissions,
        scores=scores,
        closes_at=state.closes_at,
        next=step,
        unopened=unopened,
    )


def _next_step(state: BenchmarkState, time: str, submissions: int, *, awaits_scores: bool) -> str:
    rules, closed = state.rules, state.is_closed(time)
    if not state.truths and (closed or not rules.prospective):
        return f"ledger commit truth {rules.id} TRUTH_FILE"
    if not closed and not submissions:
        return f"ledger commit predictions {rules.id} FILE --name NAME"
    if not closed and not state.is_public:
        return f"ledger close {rules.id}"
    if awaits_scores and task_of(rules).is_scored:
        return f"ledger {'score' if state.close or state.is_public else 'close'} {rules.id}"
    return f"ledger export {rules.id} --out {rules.id}.zip" if state.is_public else f"ledger reveal {rules.id}"
