"""Append to the log: each transaction checks the head against the pin, applies the rules, and signs a checkpoint."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import Checkpoint, parse_checkpoint
from evalledger.commitments.digests import sha256_hex
from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.notes import Signer, sign_note
from evalledger.ledger.store.clock import Clock, ClockReading, timeline_for
from evalledger.ledger.store.database import FILE_NAME, Database, transaction
from evalledger.ledger.store.layout import VAULT
from evalledger.ledger.store.new_database import new_database
from evalledger.ledger.store.pins import PinFile
from evalledger.ledger.store.spares import in_work_tree
from evalledger.ledger.store.stale_copies import SigningHold
from evalledger.ledger.system.files import sync_file
from evalledger.schemas.entries import LEDGER_SUBJECT, ZERO_HASH, Body, Genesis, Header, Publication
from evalledger.schemas.errors import BadInput, Malformed, Refused
from evalledger.schemas.primitives import FORMAT_VERSION
from evalledger.verify.lifecycle.admission import admit
from evalledger.verify.lifecycle.ledger import LedgerState
from evalledger.verify.lifecycle.state import BenchmarkState, derived_columns, format_of, lookup_keys
from evalledger.verify.record.codec import Entry, decode_body, decode_header, encode_body, encode_header, timeline_of


def new_nonce() -> str:
    return os.urandom(16).hex()


class Head(msgspec.Struct, kw_only=True):
    """The end of a log that has been checked against its signed checkpoint."""

    signed: bytes
    frontier: merkle.Frontier
    prev: str
    keys: list[VerifierKey]


class Transaction:
    """A batch of entries that become durable together. A refused one leaves the others as they are."""

    def __init__(self, database: Database, head: Head, clock: Clock) -> None:
        self.database, self.prev = database, head.prev
        self._clock = clock
        self._frontier = head.frontier.copy()
        self._ledger = LedgerState(list(head.keys))

    @cached_property
    def _reading(self) -> ClockReading:
        return ClockReading(self.database, self._clock)

    def time_for(self, state: BenchmarkState) -> str:
        """The time that this benchmark's entries get."""
        return self._reading.time_on(timeline_for(state))

    def require_plausible_time(self, state: BenchmarkState, body: Body) -> None:
        """Run the clock check of `append` early, for a caller who has files to write first."""
        self._reading.require_plausible(timeline_for(state), state, body)

    @property
    def size(self) -> int:
        return self._frontier.size

    @property
    def key(self) -> VerifierKey:
        return self._ledger.keys[-1]

    def append[B: Body](self, subject: str, body: B, state: BenchmarkState | None = None) -> Entry[B]:
        """Append an entry, or raise `Refused`. `state`, if given, was read for this entry in this transaction."""
        if subject != LEDGER_SUBJECT:
            state = state or self.database.state_for(subject, *lookup_keys(body))
        version = format_of(state, body)
        body_bytes = encode_checked(body, version if state else FORMAT_VERSION)
        timeline = timeline_of(subject, version)
        time = self._reading.time_on(timeline)
        self._reading.require_plausible(timeline, state, body)
        if subject == LEDGER_SUBJECT:
            self._ledger.admit(self.size, self.prev, body)
        else:
            admit(state, subject, time, body)
        if isinstance(body, Publication):
            self.database.require_format(version)
        index = self.size
        header = Header(sha256_hex(body_bytes), index, body.kind, self.prev, subject, time, version)
        header_bytes = encode_header(header)
        leaf = merkle.leaf_hash(header_bytes)
        derived = derived_columns(index, self._frontier.append(leaf), header, body)
        self.database.append([(header_bytes, body_bytes, *derived)])
        self.prev = leaf.hex()
        entry = Entry(index, time, leaf, body)
        if subject == LEDGER_SUBJECT:
            self._ledger.apply(entry)
        return entry

    def sign(self, signer: Signer) -> Head:
        checkpoint = Checkpoint(self.key.name, self.size, self._frontier.root())
        signed = sign_note(checkpoint.text(), [signer]).encode()
        self.database.set_checkpoint(signed)
        return Head(signed=signed, frontier=self._frontier, prev=self.prev, keys=self._ledger.keys)


class Writer:
    def __init__(
        self, folder: Path, database: Database, pin: PinFile, signer_for: Callable[[VerifierKey], Signer], clock: Clock
    ) -> None:
        self.pin = pin
        self.recorded: int | None = None
        """The index of the last entry that this writer made durable."""
        self._database, self._signer_for, self._clock = database, signer_for, clock
        self._wal, self._hold = folder / f"{FILE_NAME}-wal", SigningHold(folder / VAULT)
        self._head: Head | None = None
        self._may_be_cleaned = in_work_tree(folder)

    @contextmanager
    def transaction(self, *, as_latest: bool = False) -> Iterator[Transaction]:
        """A write transaction. When the block ends, its entries and their checkpoint are durable, and then the pin is.

        `as_latest` is the operator's word that no copy of the ledger is newer than this one.
        """
        appended = False
        try:
            with self.pin.locked() as pinned:
                with transaction(self._database.connection, "IMMEDIATE"):
                    head = self._checked_head(pinned[1] if pinned else None, as_latest)
                    current = Transaction(self._database, head, self._clock)
                    yield current
                    if grown := current.size > head.frontier.size:
                        head = current.sign(self._signer_for(current.key))
                self._head, appended = head, grown
                self.recorded = current.size - 1 if grown else self.recorded
                if not pinned or pinned[1] != head.signed:
                    self.pin.advance(head.keys[-1], head.signed)
            if appended and self._may_be_cleaned:
                self._database.fold_wal()  # `git clean` takes the WAL, and spares only the database
        except sqlite3.Error as error:
            if not appended:
                raise
            raise unfinished(self.recorded, f"the pin was not updated: {error}") from error

    def _checked_head(self, pinned: bytes | None, as_latest: bool) -> Head:
        """Read the head. Refuse one with entries that the key did not sign, or short of those that it did."""
        database, head = self._database, self._head
        database.require_in_place()
        signed = database.signed_checkpoint()
        if head is None or head.signed != signed:
            head = _read_head(database, signed)
        if database.size() != head.frontier.size:
            raise _not_signed()
        for known in (pinned, self._hold.newest_known()):
            if known is not None and known != signed:
                require_extends(database, head.frontier.size, parse_checkpoint(known).claimed)
        if not as_latest and (refusal := self._hold.refusal(pinned=pinned is not None)):
            raise refusal
        if pinned != signed and self._wal.exists():
            sync_file(self._wal)  # a writer killed before its own sync leaves entries that a power cut would take back
        return head


def unfinished(recorded: int | None, cause: str) -> Refused:
    done = "earlier entries are recorded" if recorded is None else f"entries up to {recorded} are recorded"
    return Refused("unfinished", f"{done}, but {cause}", "Mend the cause, and run the command again to finish.")


def require_signed(database: Database, subject: str, entry: Entry[Any]) -> None:
    """Raise `Malformed` unless the signed tree holds this entry. A row alone must never open the vault."""
    with database.snapshot():
        signed = parse_checkpoint(database.signed_checkpoint()).verify(database.ledger_state().keys[-1])
        if _proven_header(database, entry.index, signed).subject != subject:
            raise _not_signed()


def require_extends(database: Database, size: int, pinned: Checkpoint) -> None:
    if pinned.size <= size:
        proof = merkle.consistency_proof(pinned.size, size, database.node)
        if merkle.proves_consistency(proof, pinned.size, pinned.root, size, merkle.root_at(size, database.node)):
            return
    raise Refused(
        "rolled-back",
        f"{pinned.size:,} entries of this ledger have been signed, and this copy does not hold them all",
        "Signing here would fork the log. Use the newest copy, or see --catch-up in: ledger restore --help",
    )


def create_log(path: Path, signer: Signer, predecessor: str | None, clock: Clock) -> bytes:
    """Write a database that holds only its genesis, and return its checkpoint."""
    with new_database(path) as database:
        first = Transaction(database, Head(signed=b"", frontier=merkle.Frontier(), prev=ZERO_HASH, keys=[]), clock)
        first.append(LEDGER_SUBJECT, Genesis(new_nonce(), str(signer.verifier), predecessor))
        return first.sign(signer).signed


def encode_checked(body: Body, version: int = FORMAT_VERSION) -> bytes:
    """Encode a body and decode it again, so that nothing is written that could not be read back."""
    try:
        data = encode_body(body)
        decode_body(body.kind, data, version)
    except (Malformed, UnicodeError) as error:
        raise BadInput(f"this cannot be recorded: {error}") from error
    return data


def _read_head(database: Database, signed: bytes) -> Head:
    keys = database.ledger_state().keys
    checkpoint = parse_checkpoint(signed).verify(keys[-1])
    frontier = merkle.Frontier.read(checkpoint.size, database.node)
    if frontier.root() != checkpoint.root:
        raise _not_signed()
    last = _proven_header(database, checkpoint.size - 1, checkpoint)
    return Head(signed=signed, frontier=frontier, prev=merkle.leaf_hash(encode_header(last)).hex(), keys=keys)


def _proven_header(database: Database, index: int, signed: Checkpoint) -> Header:
    for header, _ in list(database.stored(index, index + 1)) if 0 <= index < signed.size else ():
        proof = merkle.inclusion_proof(index, signed.size, database.node)
        if merkle.proves_inclusion(proof, merkle.leaf_hash(header), index, signed.size, signed.root):
            return decode_header(header)
    raise _not_signed()


def _not_signed() -> Malformed:
    return Malformed("the log does not match its signed checkpoint; run: ledger verify")
