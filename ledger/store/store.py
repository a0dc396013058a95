"""The open store: one ledger's log, vault and public shelf, with the steps that actions share."""

import errno
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self
lazy from difflib import get_close_matches

import msgspec

from evalledger.commitments.keys import VerifierKey
from evalledger.ledger.store.clock import AcceptedClock, Clock, ClockReading, system_clock, timeline_for
from evalledger.ledger.store.database import FILE_NAME, Database, connect, make_durable, refuse_newer_format
from evalledger.ledger.store.keyring import AskPassphrase, Keyring, passphrase_from_environment
from evalledger.ledger.store.layout import KEYS, SETTINGS, STORE_KEY, VAULT, has_vault, is_exposed, vault_missing
from evalledger.ledger.store.location import find_ledger, require_ledger
from evalledger.ledger.store.pins import PinFile, pin_path, state_folder
from evalledger.ledger.store.sealed import Sealed, seal_files
from evalledger.ledger.store.shelves import Absent, Content, LocalArtifacts, Shelf, Shelves
from evalledger.ledger.store.spares import keep_spares, put_back
from evalledger.ledger.store.writer import Transaction, Writer, encode_checked, require_signed, unfinished
from evalledger.ledger.system.files import PathLike, sweep, write_durably
from evalledger.schemas.entries import OPERATOR, Body
from evalledger.schemas.errors import BadInput, Problem, Refused
from evalledger.schemas.opening import Role
from evalledger.schemas.primitives import format_time
from evalledger.schemas.settings import Settings
from evalledger.verify.common.json_input import parse_contract
from evalledger.verify.lifecycle.admission import admit
from evalledger.verify.lifecycle.state import BenchmarkState, SubmissionState, lookup_keys
from evalledger.verify.record.artifacts import decode_opening, encode_opening
from evalledger.verify.record.codec import Entry, subject_of
from evalledger.verify.tasks.items import Items
lazy from evalledger.ledger.store.stored_artifacts import StoredArtifacts
lazy from evalledger.verify.results.examiner import Examiner

ALREADY_RECORDED = "This was recorded before, so nothing was added."
_DISK_FAULTS = (errno.EIO, errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


class Recorded(msgspec.Struct, kw_only=True):
    """The result of an action that appended an entry, with `notes` for its author."""

    benchmark: str | None
    entry: int
    kind: str
    time: str
    notes: list[str] = msgspec.field(default_factory=list)

    @classmethod
    def of(cls, benchmark: str | None, entry: Entry[Any], notes: Iterable[str] = ()) -> Recorded:
        return cls(benchmark=benchmark, entry=entry.index, kind=entry.body.kind, time=entry.time, notes=list(notes))


def write_settings(folder: Path, settings: Settings, name: str = SETTINGS) -> None:
    write_durably(folder / name, msgspec.json.format(msgspec.json.encode(settings)) + b"\n")


class Store:
    """A ledger's folder, opened. Every action is a function over one.

    Use one object per thread. Any number of threads and processes may have the same ledger open.
    """

    def __init__(
        self,
        folder: PathLike | None = None,
        *,
        home: PathLike | None = None,
        passphrase: AskPassphrase = passphrase_from_environment,
        clock: Clock = system_clock,
    ) -> None:
        if found := find_ledger(folder):
            put_back(found)
        self.folder = require_ledger(folder).absolute()
        self.clock = clock
        self._home = home
        self.recorded_at_start: int | None = None
        refuse_newer_format(self.folder / FILE_NAME)
        self.database = Database(connect(self.folder / FILE_NAME, "mode=rw"), self.folder / FILE_NAME)
        try:
            self.database.check_format()
            make_durable(self.database.connection)
            keep_spares(self.folder, self.database)
        except BaseException:
            self.database.connection.close()
            raise
        self.keyring = Keyring(self.folder / VAULT / KEYS, passphrase)
        self.public = Shelf(self.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.disconnect()
        fault = error.__cause__ if isinstance(error, Refused) and error.code != "unfinished" else error
        on_disk = isinstance(fault, sqlite3.OperationalError) or getattr(fault, "errno", None) in _DISK_FAULTS
        if on_disk and self._recorded is not None:
            raise unfinished(self._recorded, f"the rest was not done: {error}") from error

    def disconnect(self) -> None:
        self.database.connection.close()
        if "writer" in vars(self):
            self.writer.pin.close()

    @cached_property
    def home(self) -> Path:
        """The folder of pins."""
        return state_folder(self._home)

    @cached_property
    def vault(self) -> Shelf:
        self.require_vault()
        folder, url = self.folder / VAULT, self.settings.vault_store
        if url is not None:
            return Shelf(folder, StoredArtifacts(url, folder))
        if (folder / STORE_KEY).exists():
            message = f"the vault's files are in an object store, and {SETTINGS} does not say which"
            raise Refused("store-unnamed", message, 'Add to it: "vault_store": "s3://BUCKET/PREFIX"')
        return Shelf(folder)

    @cached_property
    def material(self) -> Shelves:
        """The public shelf and the vault together."""
        return Shelves(self.public, self.vault if has_vault(self.folder) else Absent(vault_missing(self.folder)))

    def require_vault(self) -> None:
        if not has_vault(self.folder):
            raise vault_missing(self.folder)

    @property
    def keys(self) -> list[VerifierKey]:
        """Every public key that the ledger has had, the current one last."""
        return self.database.ledger_state().keys

    @property
    def key(self) -> str:
        """The current public key, as a vkey."""
        return str(self.keys[-1])

    @property
    def settings(self) -> Settings:
        path = self.folder / SETTINGS
        return parse_contract(path.read_bytes(), Settings, str(path)) if path.exists() else Settings()

    def save_settings(self, settings: Settings) -> None:
        write_settings(self.folder, settings)
        keep_spares(self.folder, self.database)

    def now(self, state: BenchmarkState | None) -> str:
        """The time that an entry of this benchmark would get, or for a new benchmark the clock's own."""
        return max(format_time(self.clock()), self.database.last_time(timeline_for(state)) if state else "")

    def accept_clock(self) -> None:
        """For a process that runs long: refuse a clock that has leapt now, and later only if it leaps again."""
        ClockReading(self.database, self.clock).require_plausible_for_all()
        self.clock = AcceptedClock(self.clock)

    def state(self, benchmark: str) -> BenchmarkState:
        """A benchmark with all of its submissions."""
        return self._found(benchmark, self.database.state(subject_of(benchmark)))

    def state_for(self, benchmark: str, name: str | None = None, author: str | None = None) -> BenchmarkState:
        """A benchmark with only what concerns this name and author. The cost does not grow with the log."""
        return self._found(benchmark, self.database.state_for(subject_of(benchmark), name, author))

    def submission(self, benchmark: str, name: str) -> tuple[BenchmarkState, SubmissionState]:
        """The latest submission under `name`. `NAME@INDEX` picks one that was replaced."""
        name, _, index = name.partition("@")
        state = self.state_for(benchmark, name if name.isascii() else None)
        found = state.submissions.get(int(index)) if index.isdecimal() and len(index) < 19 else None
        found = found if index else state.current.get(name)
        if found is None:
            remedy = f"See: ledger leaderboard {benchmark}"
            raise BadInput(Problem(f"{benchmark} has no such submission as {name!r}", remedy=remedy))
        return state, found

    def transaction(self) -> AbstractContextManager[Transaction]:
        return self.writer.transaction()

    def require_admissible(self, state: BenchmarkState | None, benchmark: str, body: Body) -> None:
        """Check the rules before any work is done or any file is written. The append checks them again."""
        self.require_vault()
        encode_checked(body)
        admit(state, subject_of(benchmark), self.now(state), body)
        if state:
            ClockReading(self.database, self.clock).require_plausible(timeline_for(state), state, body)

    def append(self, benchmark: str, body: Body, notes: Iterable[str] = ()) -> Recorded:
        with self.transaction() as transaction:
            state = self.state_for(benchmark, *lookup_keys(body))
            entry = transaction.append(subject_of(benchmark), body, state)
        return Recorded.of(benchmark, entry, notes)

    def repeated(self, state: BenchmarkState, body: Body) -> Recorded | None:
        """The benchmark's last event if it says the same as `body`, as when an interrupted command is run again."""
        last = state.events[-1]
        if msgspec.structs.replace(body, nonce=last.body.nonce) != last.body:
            return None
        return self.recorded_before(state, last)

    def recorded_before(self, state: BenchmarkState, entry: Entry[Any]) -> Recorded:
        self.check_head()
        return Recorded.of(state.rules.id, entry, [ALREADY_RECORDED])

    def check_head(self) -> None:
        """Raise if this copy is stale or damaged. Afterwards all of its entries are durable, and pinned."""
        with self.transaction():
            pass

    @property
    def _recorded(self) -> int | None:
        """The last entry that this object made durable."""
        return ("writer" in vars(self) and self.writer.recorded) or self.recorded_at_start

    @cached_property
    def writer(self) -> Writer:
        self.require_vault()
        keys = self.keys
        try:
            self.keyring.signer(keys[-1])  # a prompt must not hold the locks, and only a key's holder gets a pin
        except Refused, FileNotFoundError:
            if self.keys == keys:  # otherwise it was rotated just now
                raise
        if is_exposed(self.folder / VAULT):
            (self.folder / VAULT).chmod(0o700)
        for folder in (self.folder, self.folder / VAULT, self.folder / VAULT / KEYS):
            sweep(folder)
        pin = PinFile(pin_path(self.home, keys[0]))
        return Writer(self.folder, self.database, pin, self.keyring.signer, self.clock)

    def _found(self, benchmark: str, state: BenchmarkState | None) -> BenchmarkState:
        if state is not None:
            return state
        known = [entry.body.rules.id for entry in self.database.publications()]
        similar = get_close_matches(benchmark, known, n=1)
        remedy = f"Did you mean {similar[0]}?" if similar else "See: ledger status"
        raise BadInput(Problem(f"the ledger has no benchmark {benchmark!r}", remedy=remedy))

    def states(self) -> Iterator[BenchmarkState]:
        """Every benchmark, without its submissions."""
        return (self.state_for(entry.body.rules.id) for entry in self.database.publications())

    def items(self, state: BenchmarkState) -> Items:
        return Examiner(state, self.public).items

    def append_once(self, benchmark: str, body: Body) -> Recorded:
        return self.repeated(self.state_for(benchmark), body) or self.append(benchmark, body)

    def holds_same(self, commitment: str, sealed: Sealed) -> bool:
        """Whether an earlier commitment is to the same files."""
        data = self.material.opening(commitment)
        return data is not None and decode_opening(data).files == sealed.opening.files

    def seal(self, state: BenchmarkState, role: Role, files: Mapping[str, Content], author: str = OPERATOR) -> Sealed:
        """Copy files into the vault under a fresh salt. `keep` then makes them durable."""
        return seal_files(self.vault, files, state, role, author)

    def keep(self, state: BenchmarkState, *sealed: Sealed) -> None:
        """Write the salts durably, and publicly if the benchmark is public, before an entry names their commitment."""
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


class HasStore(Protocol):
    """A `Ledger`, as the functions below it see it."""

    store: Store
