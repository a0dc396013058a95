"""Refuse a sealed truth that the benchmark's public files, ids or item order give away."""

from collections.abc import Mapping

from evalledger.ledger.store.store import Store
from evalledger.schemas.errors import Refused
from evalledger.schemas.manifest import Leak
from evalledger.schemas.primitives import Digest, ListedFile
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import table_task_of
lazy from evalledger.ledger.inputs.leaks import is_listed
lazy from evalledger.ledger.inputs.region_leaks import require_secret
lazy from evalledger.ledger.inputs.settled import Settled
lazy from evalledger.ledger.inputs.tables.leaks import Truth, can_leak, find_leaks, refuse_leaks
lazy from evalledger.ledger.inputs.tables.orders import public_listings
lazy from evalledger.verify.audit.publication import read_file_list
lazy from evalledger.verify.results.examiner import Examiner


def require_unexposed(store: Store, rules: Rules, source: Digest | None, digests: Mapping[str, str]) -> None:
    listed = {file.sha256 for files in _file_lists(store, rules) for file in files}
    if is_listed(listed, source.sha256 if source else None, digests):
        raise Refused(
            "truth-exposed",
            "this truth is among the frozen or development files, whose hashes are public",
            "Publish the benchmark under a new id without it.",
        )


def require_no_leak(store: Store, state: BenchmarkState, items: Items, settled: Settled, accepted: list[Leak]) -> None:
    """Run the leak checks. What the rules or an earlier version of the truth accepted stays accepted."""
    rules = state.rules
    accepted = [*rules.accepted_leaks, *(kind for each in state.truths for kind in each.body.accepted_leaks), *accepted]
    if settled.originals:
        require_secret(rules, settled, {file.sha256 for files in _file_lists(store, rules) for file in files}, accepted)
    elif table_task_of(rules) and can_leak(rules):
        listings = public_listings(
            Examiner(state, store.public).manifest_bytes, _file_lists(store, rules), store.folder.parent
        )
        leaks = find_leaks(Truth.settled(rules, items, settled.files), listings)
        refuse_leaks(leaks, rules, accepted, published=True)


def _file_lists(store: Store, rules: Rules) -> list[list[ListedFile]]:
    return [read_file_list(store.public, each) for each in (rules.frozen, *rules.development_truth.values()) if each]
