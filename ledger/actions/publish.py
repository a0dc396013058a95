"""Publishing a benchmark's rules, and admitting its participants."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from evalledger.commitments.digests import digest_of
from evalledger.commitments.keys import ED25519, parse_vkey
from evalledger.ledger.actions.base import LedgerBase, Recorded
from evalledger.ledger.store.spares import keep_spares
from evalledger.ledger.store.writer import new_nonce
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.entries import Enrolled, Publication
from evalledger.schemas.errors import BadInput, Malformed, Problem, Refused
from evalledger.verify.record.codec import subject_of
lazy from evalledger.ledger.inputs.drafts import Draft, ManifestSource, draft
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource


class Publishing(LedgerBase):
    def publish(
        self,
        manifest: ManifestSource,
        *,
        items: TableSource | None = None,
        freeze: Iterable[PathLike] = (),
        additions: Mapping[str, Any] | None = None,
        table: TableOptions | None = None,
        confirm: Callable[[Draft], None] | None = None,
    ) -> Recorded:
        """Fix a benchmark's rules for good. `manifest` is a file, a `Manifest` or a mapping with its keys.

        `items` is any table with the ids; the truth will do. `confirm` sees what would become public, and may raise.
        """
        project = self.folder.parent
        drafted = draft(manifest, project=project, items=items, freeze=freeze, additions=additions, table=table)
        return self.publish_draft(drafted, confirm)

    def publish_draft(self, draft: Draft, confirm: Callable[[Draft], None] | None = None) -> Recorded:
        benchmark, subject = draft.rules.id, subject_of(draft.rules.id)
        body = Publication(new_nonce(), draft.rules, digest_of(draft.manifest) if draft.manifest else None)
        self.require_admissible(self.database.state_for(subject), benchmark, body)
        for other in (entry.body.rules.id for entry in self.database.publications()):
            if other.lower() == benchmark.lower():  # they would share a folder in a site on macOS or Windows
                raise Refused("duplicate-publication", f"{other} is already published", "Choose a less similar id.")
        if confirm:
            confirm(draft)
        for artifact in draft.artifacts:
            self.public.artifacts.put(artifact)
        self.public.artifacts.sync()
        with self.transaction() as transaction:
            entry = transaction.append(subject, body)
        keep_spares(self.folder, self.database)
        return Recorded.of(benchmark, entry, draft.notes)

    def enrol(self, benchmark: str, name: str, key: str) -> Recorded:
        """Admit a participant's public key, and reserve `name` for it."""
        try:
            if parse_vkey(key := key.strip()).algorithm != ED25519:
                raise Malformed("not an Ed25519 signing key")
        except Malformed as error:
            raise BadInput(Problem(str(error), remedy="Give the line that `ledger keygen` printed.")) from error
        return self.append(benchmark, Enrolled(new_nonce(), name, key))
