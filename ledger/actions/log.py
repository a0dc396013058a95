"""List the log's entries, or show one in full."""

from typing import Any

import msgspec

from evalledger.commitments.merkle import leaf_hash
from evalledger.ledger.store.store import Store
from evalledger.schemas.entries import LEDGER_SUBJECT
from evalledger.schemas.errors import BadInput
from evalledger.verify.record.codec import decode_body, decode_header, subject_of


class LogLine(msgspec.Struct, kw_only=True):
    index: int
    time: str
    kind: str
    benchmark: str | None
    body: Any


def log(store: Store, benchmark: str | None = None, *, last: int | None = None) -> list[LogLine]:
    """Entries, oldest first: all of them or one benchmark's, and only the `last` few if given."""
    with store.database.snapshot():
        subject = subject_of(store.state_for(benchmark).rules.id) if benchmark else None
        entries = store.database.entries(subject, last=-1 if last is None else min(last, 2**62))
        names = {each: _benchmark_of(store, each) for each in {subject for subject, _ in entries}}
    return [
        LogLine(index=entry.index, time=entry.time, kind=entry.body.kind, benchmark=names[of], body=entry.body)
        for of, entry in entries
    ]


def show(store: Store, index: int) -> dict[str, Any]:
    """One entry in full."""
    rows = list(store.database.stored(index, index + 1)) if 0 <= index < 2**62 else []
    if not rows:
        raise BadInput(f"the log has no entry {index}; its last is {store.database.size() - 1}")
    header = decode_header(rows[0][0])
    return {
        "index": index,
        "benchmark": _benchmark_of(store, header.subject),
        "leaf_hash": leaf_hash(rows[0][0]).hex(),
        "header": header,
        "body": decode_body(header.kind, rows[0][1], header.v),
    }


def _benchmark_of(store: Store, subject: str) -> str | None:
    state = None if subject == LEDGER_SUBJECT else store.database.state_for(subject)
    return state.rules.id if state else None
