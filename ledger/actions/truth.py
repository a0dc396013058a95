"""Sealing a truth, and keeping it from leaking by another road."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, get_args

lazy import msgspec

from evalledger.commitments.digests import digest_of, digest_of_file
from evalledger.ledger.actions.base import Recorded
from evalledger.ledger.actions.vault import Sealing
from evalledger.ledger.store.layout import SOURCES, VAULT
from evalledger.ledger.store.shelves import Content, StoredData
from evalledger.ledger.store.writer import Transaction, new_nonce
from evalledger.ledger.system.files import make_folder, sync_folder, write_durably
from evalledger.schemas.entries import ZERO_HASH, Amendment, Disclosure, Link, TruthSeal
from evalledger.schemas.errors import BadInput, Refused
from evalledger.schemas.manifest import Leak
from evalledger.schemas.primitives import Digest
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.lifecycle.manifest import gives_feedback
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.artifacts import DATA, decode_opening
from evalledger.verify.record.codec import subject_of
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import table_task_of
lazy from evalledger.ledger.inputs.leaks import Answers, is_listed
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource
lazy from evalledger.ledger.inputs.readers import prepare, require_scorable, settled_truth
lazy from evalledger.ledger.inputs.settled import Settled
lazy from evalledger.ledger.inputs.tables import split
lazy from evalledger.ledger.inputs.tables.leaks import Truth, can_leak, find_leaks, refuse_leaks
lazy from evalledger.ledger.inputs.tables.orders import public_listings
lazy from evalledger.schemas.models import Declaration
lazy from evalledger.verify.audit.publication import read_file_list
lazy from evalledger.verify.record.artifacts import DECLARATION
lazy from evalledger.verify.results.examiner import Examiner
lazy from evalledger.verify.tasks.tables.splits import Sides

_REVEALED_ELSEWHERE = "its truth is revealed in another benchmark of this ledger"
MOST = 0.5


class TruthSource(NamedTuple):
    """Where a sealed truth was read from, and the digests of that file and of what was committed."""

    path: Path | None
    digests: list[Digest]


class Truths(Sealing):
    def commit_truth(
        self,
        benchmark: str,
        truth: TableSource,
        *,
        table: TableOptions | None = None,
        accept_leaks: Iterable[Leak] = (),
    ) -> Recorded:
        """Seal the truth: a table, data frame or array, or for other tasks a file, folder or zip.

        A truth that the ids, their order or the classes give away is refused, unless `accept_leaks` names that leak.
        """
        return self.seal_truth(benchmark, truth, table, reason=None, accept_leaks=accept_leaks)

    def seal_truth(
        self,
        benchmark: str,
        truth: TableSource,
        table: TableOptions | None,
        *,
        reason: str | None,
        accept_leaks: Iterable[Leak] = (),
        yes: bool = False,
    ) -> Recorded:
        """The first truth, or with a `reason` a correction."""
        state = self.state_for(benchmark)
        self.release(state)  # finishes a command that was interrupted
        self.require_admissible(state, benchmark, _body(ZERO_HASH, reason))
        items = Examiner(state, self.public).items
        with settled_truth(truth, state.rules, items, table, correction=reason is not None) as settled:
            origin = Path(truth) if isinstance(truth, (str, os.PathLike)) else None
            return self.seal_settled_truth(state, items, settled, origin, reason, accept_leaks, yes=yes)

    def seal_settled_truth(
        self,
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
            self._require_unexposed(rules, settled.source, digests)
        known = self.check_twins(rules, items, settled, digests, public=state.is_public)
        if table_task_of(rules) and not state.is_public:
            self._require_no_leak(state, items, settled, accepted)
        twins = [] if state.is_public else self._sealed_twins(rules, items, settled, digests)
        settled = self._with_split(state, items, settled, twins, yes=yes)
        prepared = prepare(settled)
        sealed = self.seal(state, "truth", prepared.files)
        require_scorable(rules, items, StoredData(prepared.files, sealed.opening, self.vault), truth=True)
        last = state.truths[-1].body.commitment if state.truths else ZERO_HASH
        if self.holds_same(last, sealed) and (repeated := self.repeated(state, _body(last, reason, on_record))):
            return repeated
        if origin and not state.is_public:
            make_folder(self._sources)
            write_durably(self._sources / sealed.commitment, os.fsencode(origin.resolve()), batch=self.vault.folder)
            sync_folder(self._sources)
        self.keep(state, sealed)
        with self.transaction() as transaction:
            entry = transaction.append(subject_of(rules.id), _body(sealed.commitment, reason, on_record))
            notes = [*settled.notes, *self.disclose_twins(transaction, [rules.id] if known else [])]
            for twin in twins:
                self._link(transaction, rules.id, twin.rules.id)
                self._link(transaction, twin.rules.id, rules.id)
                notes.append(
                    f"{twin.rules.id} has the same answers, so the scores of each count as feedback in the other."
                )
        if accepted != on_record:
            notes.append(f"The accepted leak is not on record: {rules.id} is in format 1. Tell its readers yourself.")
        recorded = Recorded.of(rules.id, entry, notes)
        self.release(self.state_for(rules.id), [sealed.commitment])
        return recorded

    def truth_sources(self) -> list[TruthSource]:
        """Every truth that is still sealed, for a sandbox to hide."""
        sources = []
        for state in (state for state in self.states() if not state.is_public):
            for version, truth in enumerate(state.truths, 1):
                files = Examiner(state, self.material).truth(version)
                source = msgspec.json.decode(files[DECLARATION], type=Declaration).source
                digests = [Digest(file.sha256, file.size) for file in files.opening.files if file.path.startswith(DATA)]
                note = self._sources / truth.body.commitment
                path = Path(os.fsdecode(note.read_bytes())) if note.exists() else None
                sources.append(TruthSource(path, [source, *digests] if source else digests))
        return sources

    def states(self) -> Iterator[BenchmarkState]:
        """Every benchmark, without its submissions."""
        return (self.state_for(entry.body.rules.id) for entry in self.database.publications())

    def answers_of(self, state: BenchmarkState, version: int) -> Answers:
        examiner, commitment = Examiner(state, self.material), state.truths[version - 1].body.commitment
        return Answers(state.rules, examiner.items, examiner.truth(version).data, self.data_digests(commitment))

    def twins(self, rules: Rules, answers: Answers, *, public: bool) -> Iterator[tuple[BenchmarkState, float]]:
        """The other benchmarks, public or sealed ones, that share answers with this truth.

        With each comes the share of the sealed side's answers that the public side gives away.
        """
        for state in self.states():
            if state.rules.id != rules.id and state.is_public == public:
                theirs = (self.answers_of(state, version) for version in range(1, len(state.truths) + 1))
                shares = (
                    answers.share_known_from(each) if public else each.share_known_from(answers) for each in theirs
                )
                if share := max(shares, default=0):
                    yield state, share

    def data_digests(self, commitment: str) -> dict[str, str]:
        data = self.material.opening(commitment)
        files = decode_opening(data).files if data else []
        return {file.path.removeprefix(DATA): file.sha256 for file in files if file.path.startswith(DATA)}

    def check_twins(
        self, rules: Rules, items: Items, settled: Settled, digests: Mapping[str, str], *, public: bool
    ) -> bool:
        """A ledger may be served or shared whole, so one truth is never both sealed and public in it by accident.

        Returns whether most of a truth about to be sealed has been revealed in another benchmark.
        """
        arrays = {name: content for name, content in settled.files.items() if isinstance(content, bytes)}
        revealed = False
        for twin, share in self.twins(rules, Answers(rules, items, arrays, digests), public=not public):
            if public:
                raise Refused(
                    "truth-sealed-elsewhere",
                    f"this truth, or part of it, is sealed in {twin.rules.id}, and would become public here",
                    "Use a ledger of its own for this, with --ledger DIR.",
                )
            if twin.rules.visibility == "public":
                raise Refused(
                    "truth-public-elsewhere",
                    f"this truth, or part of it, is public in {twin.rules.id}, so anyone who reads this ledger has it",
                    "Run the blind benchmark in a ledger of its own: ledger init --ledger DIR",
                )
            revealed |= share >= MOST
        return revealed

    def disclose_twins(self, transaction: Transaction, benchmarks: Iterable[str]) -> list[str]:
        """Whatever is submitted against a truth that this ledger has revealed is not blind."""
        notes = []
        for benchmark in benchmarks:
            state = self.state_for(benchmark)
            if not (state.is_public or state.disclosures):
                transaction.append(
                    subject_of(benchmark), Disclosure(new_nonce(), _REVEALED_ELSEWHERE, None, None), state
                )
                notes.append(
                    f"Recorded a disclosure in {benchmark}: {_REVEALED_ELSEWHERE}. Later submissions will not rank."
                )
        return notes

    def _require_unexposed(self, rules: Rules, source: Digest | None, digests: Mapping[str, str]) -> None:
        listings = filter(None, (rules.frozen, *rules.development_truth.values()))
        listed = {file.sha256 for listing in listings for file in read_file_list(self.public, listing)}
        if is_listed(listed, source.sha256 if source else None, digests):
            raise Refused(
                "truth-exposed",
                "this truth is among the frozen or development files, whose hashes are public",
                "Publish the benchmark under a new id without it.",
            )

    def _require_no_leak(self, state: BenchmarkState, items: Items, settled: Settled, accepted: list[Leak]) -> None:
        """What the rules or an earlier version of the truth accepted stays accepted."""
        if can_leak(rules := state.rules):
            lists = [
                read_file_list(self.public, each) for each in (rules.frozen, *rules.development_truth.values()) if each
            ]
            listings = public_listings(Examiner(state, self.public).manifest_bytes, lists, self.folder.parent)
            earlier = [kind for truth in state.truths for kind in truth.body.accepted_leaks]
            leaks = find_leaks(Truth.settled(rules, items, settled.files), listings)
            refuse_leaks(leaks, rules, [*rules.accepted_leaks, *earlier, *accepted], published=True)

    def _sealed_twins(
        self, rules: Rules, items: Items, settled: Settled, digests: Mapping[str, str]
    ) -> list[BenchmarkState]:
        arrays = {name: content for name, content in settled.files.items() if isinstance(content, bytes)}
        return [twin for twin, _ in self.twins(rules, Answers(rules, items, arrays, digests), public=False)]

    def _with_split(
        self, state: BenchmarkState, items: Items, settled: Settled, twins: list[BenchmarkState], *, yes: bool
    ) -> Settled:
        def sides(of: BenchmarkState, version: int) -> Sides:
            return Sides.of(Examiner(of, self.material).truth(version).data, of.rules.item_count)

        if not table_task_of(state.rules):
            for twin in twins if gives_feedback(state.rules) else ():
                if not gives_feedback(twin.rules):
                    raise split.split_conflict(twin.rules.id)
            return settled
        if state.truths:
            return split.with_same_split(items, settled, sides(state, 1), sides(state, len(state.truths)), yes=yes)
        known = [split.Twin(twin.rules, Examiner(twin, self.public).items, sides(twin, 1)) for twin in twins]
        return split.with_first_split(state.rules, items, settled, known)

    def _link(self, transaction: Transaction, benchmark: str, other: str) -> None:
        state = self.state_for(benchmark)
        if state.rules.rules_version > 1 and other not in state.linked:
            transaction.append(subject_of(benchmark), Link(new_nonce(), other), state)

    @property
    def _sources(self) -> Path:
        return self.folder / VAULT / SOURCES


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
