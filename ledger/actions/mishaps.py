"""Record a withdrawal, a disqualification, an extension of the deadline, or a leak of the truth."""

from datetime import datetime

from evalledger.ledger.inputs.times import parse_time
from evalledger.ledger.store.store import Recorded, Store
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import Disclosure, Disqualification, Extension, Withdrawal


def withdraw(store: Store, benchmark: str, name: str, *, reason: str) -> Recorded:
    """Take one of the operator's own submissions out of the ranking. It stays visible, with its score."""
    _, submission = store.submission(benchmark, name)
    return store.append(benchmark, Withdrawal(new_nonce(), submission.name, submission.index, reason, None))


def disqualify(store: Store, benchmark: str, name: str, *, reason: str) -> Recorded:
    """Take anyone's submission out of the ranking. It stays visible, with its score."""
    _, submission = store.submission(benchmark, name)
    return store.append(benchmark, Disqualification(new_nonce(), submission.name, submission.index, reason))


def extend(store: Store, benchmark: str, closes_at: str | datetime, *, reason: str) -> Recorded:
    """Move the deadline later, while the benchmark is open."""
    return store.append_once(benchmark, Extension(new_nonce(), parse_time(closes_at), reason))


def disclose(store: Store, benchmark: str, *, reason: str, occurred_at: str | datetime | None = None) -> Recorded:
    """Record that the truth got out. Submissions from then on are not blind, and are not ranked."""
    when = None if occurred_at is None else parse_time(occurred_at)
    return store.append_once(benchmark, Disclosure(new_nonce(), reason, when, None))
