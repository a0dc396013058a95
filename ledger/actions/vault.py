"""Putting files in the vault under a commitment, and on the public shelf once they are due there."""

import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from evalledger.commitments.salted import commitment_to, new_opening
from evalledger.ledger.actions.base import LedgerBase
from evalledger.ledger.store.shelves import Content, LocalArtifacts
from evalledger.ledger.store.writer import require_signed, unfinished
from evalledger.ledger.system.progress import progress
from evalledger.schemas.entries import OPERATOR
from evalledger.schemas.errors import Refused
from evalledger.schemas.opening import Opening, Role
from evalledger.schemas.primitives import ListedFile
from evalledger.verify.common.parallel import in_parallel
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.artifacts import decode_opening, encode_opening
from evalledger.verify.record.codec import subject_of


class Sealed(NamedTuple):
    commitment: str
    opening: Opening


class Sealing(LedgerBase):
    def holds_same(self, commitment: str, sealed: Sealed) -> bool:
        data = self.material.opening(commitment)
        return data is not None and decode_opening(data).files == sealed.opening.files

    def seal(self, state: BenchmarkState, role: Role, files: Mapping[str, Content], author: str = OPERATOR) -> Sealed:
        """Copy files into the vault under a fresh salt. `keep` then makes them durable."""
        paths, listed = list(files), []
        many = any(isinstance(content, Path) for content in files.values())
        stored = (in_parallel if many else map)(self.vault.artifacts.put, list(files.values()))
        with progress(f"Sealing the {role}", len(paths), shown=many) as advance:
            for path, digest in zip(paths, stored, strict=True):
                listed.append(ListedFile(path, digest.sha256, digest.size))
                advance(1)
        opening = new_opening(listed)
        return Sealed(commitment_to(opening, role=role, publication=state.publication_hash, author=author), opening)

    def keep(self, state: BenchmarkState, *sealed: Sealed) -> None:
        """Salts and files are on disk, and public if the benchmark is, before any entry names their commitment."""
        self.vault.put_openings((each.commitment, encode_opening(each.opening)) for each in sealed)
        self.release(state, [each.commitment for each in sealed])

    def release(self, state: BenchmarkState, commitments: Iterable[str] | None = None) -> None:
        """Once a benchmark is public, put what it committed on the public shelf. Safe to repeat after a crash."""
        if not state.is_public:
            return
        wanted = state.openable() if commitments is None else commitments
        pending = {each: self.vault.opening(each) for each in wanted if not self.public.opening_path(each).exists()}
        if not pending:
            return
        require_signed(self.database, subject_of(state.rules.id), state.reveal or state.publication)
        try:
            self.check_head()
            self._make_public(pending)
        except (OSError, sqlite3.OperationalError) as error:
            raise unfinished(self._recorded, f"the files are not yet on the public shelf: {error}") from error

    def _make_public(self, pending: Mapping[str, bytes | None]) -> None:
        artifacts, openings = LocalArtifacts(self.folder), []
        for commitment, data in pending.items():
            if data is None:
                raise Refused("material-missing", "an opening is missing from the vault", "Run: ledger verify")
            openings.append((commitment, data))
            for file in decode_opening(data).files:
                artifacts.adopt(file.sha256, self.vault.artifacts)
        self.public.put_openings(openings)
