"""Appending: each transaction checks the head against the pin, asks the rules, and signs a new checkpoint."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, TypeVar

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import Checkpoint, parse_checkpoint
from evalledger.commitments.digests import sha256_hex
from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.notes import Signer, sign_note
from evalledger.ledger.store.database import APPLICATION_ID, SCHEMA, Database, transaction
from evalledger.ledger.store.pins import PinFile
from evalledger.schemas.entries import LEDGER_SUBJECT, ZERO_HASH, Body, Genesis, Header
from evalledger.schemas.errors import BadInput, Malformed, Refused
from evalledger.schemas.primitives import FORMAT_VERSION, format_time
from evalledger.verify.audit.replay import derived_columns
from evalledger.verify.lifecycle.ledger import LedgerState
from evalledger.verify.lifecycle.rules import admit
from evalledger.verify.lifecycle.state import BenchmarkState, lookup_keys
from evalledger.verify.record import Entry, decode_body, decode_header, encode_body, encode_header

MAX_LEAP = timedelta(days=366)
CONFIRM_CLOCK = "LEDGER_CONFIRM_CLOCK"

B = TypeVar("B", bound=Body)
Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


def new_nonce() -> str:
    return os.urandom(16).hex()


class Head(NamedTuple):
    """The end of a log that has been checked against its signed checkpoint."""

    signed: bytes
    frontier: merkle.Frontier
    prev: str
    time: str
    keys: list[VerifierKey]


class Transaction:
    """Entries appended here become durable together. A refused one leaves the others as they are."""

    def __init__(self, database: Database, head: Head, time: str) -> None:
        self.database, self.time, self.prev = database, time, head.prev
        self._frontier = head.frontier.copy()
        self._ledger = LedgerState(list(head.keys))

    @property
    def size(self) -> int:
        return self._frontier.size

    @property
    def key(self) -> VerifierKey:
        return self._ledger.keys[-1]

    def append(self, subject: str, body: B, state: BenchmarkState | None = None) -> Entry[B]:
        """Raises `Refused` if the rules forbid it. `state`, if given, was read for this entry in this transaction."""
        body_bytes = encode_checked(body)
        if subject == LEDGER_SUBJECT:
            self._ledger.admit(self.size, self.prev, body)
        else:
            admit(state or self.database.state_for(subject, *lookup_keys(body)), subject, self.time, body)
        index = self.size
        header = Header(sha256_hex(body_bytes), index, body.kind, self.prev, subject, self.time, FORMAT_VERSION)
        header_bytes = encode_header(header)
        leaf = merkle.leaf_hash(header_bytes)
        self.database.connection.execute(
            "INSERT INTO entries (header, body, position, nodes, subject, kind, name, author)"
            " VALUES (CAST(? AS TEXT), CAST(? AS TEXT), ?, ?, ?, ?, ?, ?)",
            (header_bytes, body_bytes, *derived_columns(index, self._frontier.append(leaf), header, body)),
        )
        self.prev = leaf.hex()
        entry = Entry(index, self.time, leaf, body)
        if subject == LEDGER_SUBJECT:
            self._ledger.apply(entry)
        return entry

    def sign(self, signer: Signer) -> Head:
        checkpoint = Checkpoint(self.key.name, self.size, self._frontier.root())
        signed = sign_note(checkpoint.text(), [signer]).encode()
        self.database.connection.execute(
            "INSERT INTO head VALUES (0, CAST(? AS TEXT)) ON CONFLICT DO UPDATE SET checkpoint = excluded.checkpoint",
            (signed,),
        )
        return Head(signed, self._frontier, self.prev, self.time, self._ledger.keys)


class Writer:
    def __init__(
        self, database: Database, pin: PinFile, signer_for: Callable[[VerifierKey], Signer], clock: Clock
    ) -> None:
        self.pin = pin
        self._database, self._signer_for, self._clock = database, signer_for, clock
        self._head: Head | None = None

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """When the block ends, its entries and their checkpoint are durable, and then the pin is."""
        with self.pin.locked() as pinned:
            with transaction(self._database.connection, "IMMEDIATE"):
                head = self._checked_head(pinned[1] if pinned else None)
                current = Transaction(self._database, head, entry_time(self._clock(), head.time))
                yield current
                if current.size > head.frontier.size:
                    head = current.sign(self._signer_for(current.key))
            self._head = head
            self.pin.advance(head.keys[-1], head.signed)

    def _checked_head(self, pinned: bytes | None) -> Head:
        """The key signs nothing on top of entries that it did not sign before, or short of those that it did."""
        database, head = self._database, self._head
        signed = database.signed_checkpoint()
        if head is None or head.signed != signed:
            head = _read_head(database, signed)
        if pinned not in (None, signed):
            require_extends(database, head.frontier.size, parse_checkpoint(pinned or b"").claimed)
        return head


def require_extends(database: Database, size: int, pinned: Checkpoint) -> None:
    if pinned.size <= size:
        proof = merkle.consistency_proof(pinned.size, size, database.node)
        if merkle.proves_consistency(proof, pinned.size, pinned.root, size, merkle.root_at(size, database.node)):
            return
    raise Refused(
        "rolled-back",
        f"this machine has signed {pinned.size:,} entries of this ledger, and this copy does not hold them all",
        "Signing here would fork the log. Use the newest copy, or see: ledger restore --help",
    )


def create_log(database: Database, signer: Signer, predecessor: str | None, clock: Clock) -> None:
    """Create the tables and the genesis, all or nothing."""
    connection = database.connection
    with transaction(connection, "IMMEDIATE"):
        if not database.is_blank():
            raise Refused("already-initialised", "there is already a ledger in this folder")
        for statement in SCHEMA:
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        first = Transaction(database, Head(b"", merkle.Frontier(), ZERO_HASH, "", []), format_time(clock()))
        first.append(LEDGER_SUBJECT, Genesis(new_nonce(), str(signer.verifier), predecessor))
        first.sign(signer)


def encode_checked(body: Body) -> bytes:
    """Records check their fields when they are read, so nothing is written that would not be read back."""
    try:
        data = encode_body(body)
        decode_body(body.kind, data)
    except (Malformed, UnicodeError) as error:
        raise BadInput(f"this cannot be recorded: {error}") from error
    return data


def entry_time(now: datetime, last: str) -> str:
    """Time never decreases, so one wrong date in the future would stay with the log for good."""
    if now - datetime.fromisoformat(last) > MAX_LEAP and not os.environ.get(CONFIRM_CLOCK):
        raise Refused(
            "clock-leap",
            f"the clock says {now:%Y-%m-%d}, more than a year after the last entry ({last[:10]})",
            f"If the clock is right, run the command again with {CONFIRM_CLOCK}=1 in the environment.",
        )
    return max(format_time(now), last)


def _read_head(database: Database, signed: bytes) -> Head:
    keys = database.ledger_state().keys
    checkpoint = parse_checkpoint(signed).verify(keys[-1])
    frontier = merkle.Frontier.read(checkpoint.size, database.node)
    last: list[Any] = list(database.stored(checkpoint.size - 1, checkpoint.size + 1))
    leaf = merkle.leaf_hash(last[0][0]) if len(last) == 1 else b""
    proof = merkle.inclusion_proof(checkpoint.size - 1, checkpoint.size, database.node)
    if frontier.root() != checkpoint.root or not merkle.proves_inclusion(
        proof, leaf, checkpoint.size - 1, checkpoint.size, checkpoint.root
    ):
        raise Malformed("the log does not match its signed checkpoint; run: ledger verify")
    return Head(signed, frontier, leaf.hex(), decode_header(last[0][0]).time, keys)
