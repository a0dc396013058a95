"""Publish a benchmark's rules."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from evalledger.commitments.digests import digest_of
from evalledger.ledger.store.spares import keep_spares
from evalledger.ledger.store.store import Recorded, Store
from evalledger.ledger.store.writer import new_nonce
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.entries import Publication
from evalledger.schemas.errors import Refused
from evalledger.verify.record.codec import subject_of
lazy from evalledger.ledger.inputs.drafts import Draft, ManifestSource, draft
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource


def publish(
    store: Store,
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
    project = store.folder.parent
    drafted = draft(manifest, project=project, items=items, freeze=freeze, additions=additions, table=table)
    return publish_draft(store, drafted, confirm)


def publish_draft(store: Store, draft: Draft, confirm: Callable[[Draft], None] | None = None) -> Recorded:
    benchmark, subject = draft.rules.id, subject_of(draft.rules.id)
    body = Publication(new_nonce(), draft.rules, digest_of(draft.manifest) if draft.manifest else None)
    store.require_admissible(store.database.state_for(subject), benchmark, body)
    for other in (entry.body.rules.id for entry in store.database.publications()):
        if other.lower() == benchmark.lower():  # they would share a folder in a site on macOS or Windows
            raise Refused("duplicate-publication", f"{other} is already published", "Choose a less similar id.")
    if confirm:
        confirm(draft)
    for artifact in draft.artifacts:
        store.public.artifacts.put(artifact)
    store.public.artifacts.sync()
    with store.transaction() as transaction:
        entry = transaction.append(subject, body)
    keep_spares(store.folder, store.database)
    return Recorded.of(benchmark, entry, draft.notes)
