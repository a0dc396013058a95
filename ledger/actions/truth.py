"""Commit a benchmark's truth, or a correction of it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import get_args

import msgspec

from evalledger.commitments.digests import digest_of, digest_of_file
from evalledger.ledger.actions.leak_checks import require_no_leak, require_unexposed
from evalledger.ledger.actions.twins import answers_in, answers_of, check_twins, disclose_twins, find_twins, link_twin
from evalledger.ledger.store.layout import SOURCES, VAULT
from evalledger.ledger.store.shelves import Content, StoredData
from evalledger.ledger.store.store import Recorded, Store
from evalledger.ledger.store.writer import new_nonce
from evalledger.ledger.system.files import make_folder, sync_folder, write_durably
from evalledger.schemas.entries import ZERO_HASH, Amendment, TruthSeal
from evalledger.schemas.errors import BadInput
from evalledger.schemas.manifest import Leak
from evalledger.verify.lifecycle.manifest import gives_feedback
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.codec import subject_of
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import table_task_of
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource
lazy from evalledger.ledger.inputs.readers import prepare, require_scorable, settled_truth
lazy from evalledger.ledger.inputs.settled import Settled
lazy from evalledger.ledger.inputs.tables import split
lazy from evalledger.verify.results.examiner import Examiner
lazy from evalledger.verify.tasks.tables.splits import Sides


def commit_truth(
    store: Store,
    benchmark: str,
    truth: TableSource,
    *,
    table: TableOptions | None = None,
    accept_leaks: Iterable[Leak] = (),
) -> Recorded:
    """Seal the truth: a table, data frame or array, or for other tasks a file, folder or zip.

    A truth that the ids, their order or the classes give away is refused, unless `accept_leaks` names that leak.
    """
    return seal_truth(store, benchmark, truth, table, reason=None, accept_leaks=accept_leaks)


def seal_truth(
    store: Store,
    benchmark: str,
    truth: TableSource,
    table: TableOptions | None,
    *,
    reason: str | None,
    accept_leaks: Iterable[Leak] = (),
    yes: bool = False,
) -> Recorded:
    """Commit the first truth, or with a `reason` a correction."""
    state = store.state_for(benchmark)
    store.release(state)  # finishes a command that was interrupted
    store.require_admissible(state, benchmark, _body(ZERO_HASH, reason))
    items = store.items(state)
    with settled_truth(truth, state.rules, items, table, correction=reason is not None) as settled:
        origin = Path(truth) if isinstance(truth, (str, os.PathLike)) else None
        return seal_settled_truth(store, state, items, settled, origin, reason, accept_leaks, yes=yes)


def seal_settled_truth(
    store: Store,
    state: BenchmarkState,
    items: Items,
    settled: Settled,
    origin: Path | None,
    reason: str | None = None,
    accept_leaks: Iterable[Leak] = (),
    *,
    yes: bool = False,
) -> Recorded:
    rules, digests = state.rules, digests_of(settled.files)
    accepted = _leak_kinds(accept_leaks)
    on_record = accepted if rules.rules_version > 1 else []
    if not state.is_public:
        require_unexposed(store, rules, settled.source, digests)
    answers = answers_in(rules, items, settled, digests)
    known = check_twins(store, rules, answers, public=state.is_public)
    if not state.is_public:
        require_no_leak(store, state, items, settled, accepted)
    twins = [] if state.is_public else [twin for twin, _ in find_twins(store, rules, answers, public=False)]
    settled = _with_split(store, state, items, settled, twins, yes=yes)
    notes = list(settled.notes)
    if state.truths and table_task_of(rules):
        changed = answers.changed_from(answers_of(store, state, len(state.truths)))
        notes.append(f"The correction changes {changed:,} of the {len(items):,} answers.")
    prepared = prepare(settled)
    sealed = store.seal(state, "truth", prepared.files)
    require_scorable(rules, items, StoredData(prepared.files, sealed.opening, store.vault), truth=True)
    last = state.truths[-1].body.commitment if state.truths else ZERO_HASH
    if store.holds_same(last, sealed) and (repeated := store.repeated(state, _body(last, reason, on_record))):
        return repeated
    if origin and not state.is_public:
        make_folder(sources := store.folder / VAULT / SOURCES)
        # After the path come the digests of files that were converted, so that a sandbox can hide their copies.
        note = [os.fsencode(origin.resolve()), *map(msgspec.json.encode, settled.originals)]
        write_durably(sources / sealed.commitment, b"\0".join(note), batch=store.vault.folder)
        sync_folder(sources)
    store.keep(state, sealed)
    with store.transaction() as transaction:
        entry = transaction.append(subject_of(rules.id), _body(sealed.commitment, reason, on_record))
        notes += disclose_twins(store, transaction, [rules.id] if known else [])
        for twin in twins:
            link_twin(store, transaction, rules.id, twin.rules.id)
            link_twin(store, transaction, twin.rules.id, rules.id)
            notes.append(f"{twin.rules.id} has the same answers, so the scores of each count as feedback in the other.")
    if accepted != on_record:
        notes.append(f"The accepted leak is not on record: {rules.id} is in format 1. Tell its readers yourself.")
    recorded = Recorded.of(rules.id, entry, notes)
    store.release(store.state_for(rules.id), [sealed.commitment])
    return recorded


def _with_split(
    store: Store, state: BenchmarkState, items: Items, settled: Settled, twins: list[BenchmarkState], *, yes: bool
) -> Settled:
    def sides(of: BenchmarkState, version: int) -> Sides:
        return Sides.of(Examiner(of, store.material).truth(version).data, of.rules.item_count)

    if not table_task_of(state.rules):
        for twin in twins if gives_feedback(state.rules) else ():
            if not gives_feedback(twin.rules):
                raise split.split_conflict(twin.rules.id)
        return settled
    if state.truths:
        return split.with_same_split(items, settled, sides(state, 1), sides(state, len(state.truths)), yes=yes)
    known = [split.Twin(twin.rules, store.items(twin), sides(twin, 1)) for twin in twins]
    return split.with_first_split(state.rules, items, settled, known)


def digests_of(files: Mapping[str, Content]) -> dict[str, str]:
    return {path: (digest_of_file(c) if isinstance(c, Path) else digest_of(c)).sha256 for path, c in files.items()}


def _leak_kinds(given: Iterable[Leak]) -> list[Leak]:
    kinds = set(given)
    if not kinds <= set(get_args(Leak)):
        raise BadInput(f"accept_leaks is a list of any of: {', '.join(get_args(Leak))}")
    return sorted(kinds)


def _body(commitment: str, reason: str | None, accepted_leaks: Iterable[Leak] = ()) -> TruthSeal | Amendment:
    if reason is None:
        return TruthSeal(new_nonce(), commitment, list(accepted_leaks))
    return Amendment(new_nonce(), commitment, reason, list(accepted_leaks))
