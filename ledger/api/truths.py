"""Sealing a truth, and keeping it from leaking by another road."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evalledger.commitments.digests import digest_of, digest_of_file
from evalledger.ledger.api.base import LedgerBase, Recorded
from evalledger.ledger.files import make_folder, sync_folder, write_durably
from evalledger.ledger.store.layout import SOURCES, VAULT
from evalledger.ledger.store.shelves import Content, StoredData
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import ZERO_HASH, Amendment, TruthSeal
from evalledger.schemas.errors import Refused
from evalledger.schemas.manifest import Rules
from evalledger.schemas.primitives import Digest
from evalledger.verify.items import Items
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.material import DATA, decode_opening

if TYPE_CHECKING:
    from evalledger.ledger.reading.options import TableOptions, TableSource
    from evalledger.ledger.reading.settled import Settled


class TruthSource(NamedTuple):
    """Where a sealed truth was read from, and the digests of that file and of what was committed."""

    path: Path | None
    digests: list[Digest]


class Truths(LedgerBase):
    def commit_truth(self, benchmark: str, truth: "TableSource", *, table: "TableOptions | None" = None) -> Recorded:
        """Seal the truth: a table, data frame or array, or for other tasks a file, folder or zip."""
        return self.seal_truth(benchmark, truth, table, reason=None)

    def seal_truth(
        self, benchmark: str, truth: "TableSource", table: "TableOptions | None", *, reason: str | None
    ) -> Recorded:
        """The first truth, or with a `reason` a correction."""
        from evalledger.ledger.reading.settling import settled_truth
        from evalledger.verify.examiner import Examiner

        state = self.state_for(benchmark)
        self.release(state)  # finishes a command that was interrupted
        self.require_admissible(state, benchmark, _body(ZERO_HASH, reason))
        items = Examiner(state, self.public).items
        with settled_truth(truth, state.rules, items, table, correction=reason is not None) as settled:
            origin = Path(truth) if isinstance(truth, (str, os.PathLike)) else None
            return self.seal_settled_truth(state, items, settled, origin, reason)

    def seal_settled_truth(
        self, state: BenchmarkState, items: Items, settled: "Settled", origin: Path | None, reason: str | None = None
    ) -> Recorded:
        from evalledger.ledger.reading.settling import prepare, require_scorable

        rules, digests = state.rules, digests_of(settled.files)
        if not state.is_public:
            self._require_unexposed(rules, settled.source, digests)
        notes = [*settled.notes, *self.check_twins(rules, digests, public=state.is_public)]
        prepared = prepare(settled)
        sealed = self.seal(state, "truth", prepared.files)
        require_scorable(rules, items, StoredData(prepared.files, sealed.opening, self.vault), truth=True)
        last = state.truths[-1].body.commitment if state.truths else ZERO_HASH
        if self.holds_same(last, sealed) and (repeated := self.repeated(state, _body(last, reason))):
            return repeated
        if origin and not state.is_public:
            make_folder(self._sources)
            write_durably(self._sources / sealed.commitment, os.fsencode(origin.resolve()), batch=self.vault.folder)
            sync_folder(self._sources)
        self.keep(sealed)
        recorded = self.append(rules.id, _body(sealed.commitment, reason), notes)
        self.release(self.state_for(rules.id), [sealed.commitment])
        return recorded

    def truth_sources(self) -> list[TruthSource]:
        """Every truth that is still sealed, for a sandbox to hide."""
        import msgspec

        from evalledger.schemas.models import Declaration
        from evalledger.verify.examiner import Examiner
        from evalledger.verify.material import DECLARATION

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

    def twins(self, rules: Rules, digests: Mapping[str, str]) -> Iterator[BenchmarkState]:
        """The other benchmarks of this ledger that have this very truth."""
        for entry in self.database.publications():
            other = entry.body.rules
            if other.id != rules.id and (other.items, other.classes) == (rules.items, rules.classes):
                state = self.state_for(other.id)
                if any(_answers(self.data_digests(t.body.commitment)) == _answers(digests) for t in state.truths):
                    yield state

    def data_digests(self, commitment: str) -> dict[str, str]:
        data = self.material.opening(commitment)
        files = decode_opening(data).files if data else []
        return {file.path.removeprefix(DATA): file.sha256 for file in files if file.path.startswith(DATA)}

    def check_twins(self, rules: Rules, digests: Mapping[str, str], *, public: bool) -> list[str]:
        """One truth cannot be both sealed and public in a ledger, which may be served or shared whole."""
        notes = []
        for twin in self.twins(rules, digests):
            if public and not twin.is_public:
                raise Refused(
                    "truth-sealed-elsewhere",
                    f"this truth is sealed in {twin.rules.id}, and would become public here",
                    "Use a ledger of its own for this, with --ledger DIR.",
                )
            if not public and twin.rules.visibility == "public":
                raise Refused(
                    "truth-public-elsewhere",
                    f"this truth is public in {twin.rules.id}, so anyone who reads this ledger has it",
                    "Run the blind benchmark in a ledger of its own: ledger init --ledger DIR",
                )
            if not public and twin.is_public:
                notes.append(f"This truth was revealed in {twin.rules.id}. If that was shared, run: ledger disclose")
        return notes

    def _require_unexposed(self, rules: Rules, source: Digest | None, digests: Mapping[str, str]) -> None:
        from evalledger.verify.audit.publication import read_file_list

        listings = filter(None, (rules.frozen, *rules.development_truth.values()))
        exposed = {file.sha256 for listing in listings for file in read_file_list(self.public, listing)}
        by_item: dict[str, set[str]] = {"": {source.sha256}} if source else {}
        for path, sha256 in digests.items():
            by_item.setdefault(path.partition("/")[0], set()).add(sha256)
        if any(hashes <= exposed for hashes in by_item.values()):
            raise Refused(
                "truth-exposed",
                "this truth is among the frozen or development files, whose hashes are public",
                "Publish the benchmark under a new id without it.",
            )

    @property
    def _sources(self) -> Path:
        return self.folder / VAULT / SOURCES


def digests_of(files: Mapping[str, Content]) -> dict[str, str]:
    return {path: (digest_of_file(c) if isinstance(c, Path) else digest_of(c)).sha256 for path, c in files.items()}


def _answers(digests: Mapping[str, str]) -> Iterable[str]:
    """Two tables with the same answers are twins, whatever groups or splits come with them."""
    return [digests[name] for name in ("label.npy", "value.npy") if name in digests] or sorted(digests.values())


def _body(commitment: str, reason: str | None) -> TruthSeal | Amendment:
    return TruthSeal(new_nonce(), commitment) if reason is None else Amendment(new_nonce(), commitment, reason)
