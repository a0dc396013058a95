"""Restore a ledger from a backup, so that it never signs a fork."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.ledger.actions.backup.copies import Copy, Log, describe, open_copy
from evalledger.ledger.actions.backup.merge import furthest_whole, rebuild, recover_key
from evalledger.ledger.actions.init import init
from evalledger.ledger.inputs.trust_files import load_trust
from evalledger.ledger.store.audit_source import FolderSource, read_only
from evalledger.ledger.store.keyring import AskPassphrase
from evalledger.ledger.store.layout import SETTINGS, VAULT, make_vault, note_backup, on_one_disk
from evalledger.ledger.store.location import named_folder
from evalledger.ledger.store.pins import pin_path, set_pin, state_folder
from evalledger.ledger.store.shelves import Shelf, Shelves
from evalledger.ledger.store.spares import keep_spares
from evalledger.ledger.store.stale_copies import SigningHold
from evalledger.ledger.store.store import Store, write_settings
from evalledger.ledger.system.encryption import read_identities
from evalledger.ledger.system.files import PathLike, new_output_folder, require_new
from evalledger.ledger.system.progress import progress
from evalledger.schemas.errors import BadInput, Problem, Refused
from evalledger.schemas.settings import Settings
from evalledger.verify.audit.steps import AuditOptions, audit
from evalledger.verify.audit.trust import Trust, signed_checkpoints
from evalledger.verify.common.json_input import parse_contract

SETTINGS_ASIDE = "settings.from-backup.json"
_WAYS_ON = (
    "Nothing was written. Add --catch-up with a newer folder, backup or bundles; or --successor ORIGIN to start a new"
    " ledger that names this one; or --read-only to restore it without the right to sign."
)


class Restored(msgspec.Struct, kw_only=True):
    ledger: str
    key: str
    entries: int
    caught_up: int
    """How many of the entries came from other copies than the first."""
    signs: bool
    notes: list[str]


class Inputs(msgspec.Struct, kw_only=True):
    """The copies to read, the backup first, and what else is known of the ledger."""

    paths: Iterable[PathLike]
    identity: PathLike | None = None
    passphrase: AskPassphrase = lambda: None
    key: PathLike | None = None
    since: Iterable[PathLike | bytes] = ()
    home: PathLike | None = None


class _Known(msgspec.Struct, kw_only=True):
    copies: list[Copy]
    logs: list[Log]
    pinned: bytes | None
    newest: bytes
    """The latest checkpoint known to have been signed, though no copy may reach it."""


def restore(
    inputs: Inputs,
    folder: PathLike | None = None,
    *,
    latest: bool = False,
    read_only: bool = False,
    allow_damage: bool = False,
) -> Restored:
    """Build a ledger in a new folder and audit it. It appears whole or not at all.

    It may sign if it ends at this machine's pin, or if `latest` vouches for it and nothing newer is known.
    """
    path = named_folder(folder)
    if latest and read_only:
        raise BadInput("--latest and --read-only contradict each other")
    _require_free(path)
    with _reading(inputs, path.parent) as known, new_output_folder(path) as staged:
        target, lacking = furthest_whole(known.logs)
        _require_one_history(known, filter(None, [known.pinned]))
        make_vault(staged)
        has_key = recover_key(staged, target.keys[-1], sorted(known.copies, key=_age))
        obstacles = list(_obstacles(known, target, lacking, has_key))
        if obstacles and not read_only:
            raise Refused("backup-stale", "; ".join(obstacles), _WAYS_ON)
        rebuild(staged, target, known.logs, known.copies)
        notes = [f"{text[0].upper()}{text[1:]}." for text in obstacles]
        notes += [*_audit(staged, target, allow_damage), *_set_settings_aside(staged, known.copies)]
        notes += [f"{copy.name} has no sound log. Only its files were used." for copy in known.copies if not copy.log]
        signs = not read_only and (latest or known.pinned == target.signed)
        _pin_or_hold(staged, known, target, signs, inputs.home)
        if not on_one_disk(Path(known.copies[0].name), staged):
            note_backup(staged / VAULT, min(target.size, known.logs[0].size))
    if not (inputs.key or known.pinned):
        notes.append("Nothing here says whose ledger this is. Compare its key with the one that you published.")
    if not (signs or obstacles):
        notes.append("It will not sign until you say that no copy is newer: ledger restore --latest [--since RECEIPT]")
    return Restored(
        ledger=str(path),
        key=str(target.keys[-1]),
        entries=target.size,
        caught_up=target.size - known.logs[0].size,
        signs=signs,
        notes=notes,
    )


def start_successor(
    inputs: Inputs, origin: str, folder: PathLike | None = None, *, passphrase: str | None = None
) -> Store:
    """A new ledger with a new key, whose genesis holds the last known checkpoint of the old one."""
    path = named_folder(folder)
    with _reading(inputs, Path(tempfile.gettempdir())) as known:
        if origin == known.logs[0].keys[0].name:
            raise BadInput(Problem("two logs under one name look like a fork", remedy="Give the successor another."))
    return init(path, origin=origin, passphrase=passphrase, predecessor=known.newest, home=inputs.home)


def _require_free(path: Path) -> None:
    try:
        require_new(path)
    except BadInput as error:
        if not path.exists():
            raise
        remedy = "Name a new folder with --ledger DIR. A damaged ledger can be a source for --catch-up."
        raise BadInput(Problem("already exists, and is never overwritten", str(path), remedy=remedy)) from error


@contextmanager
def _reading(inputs: Inputs, scratch: Path) -> Iterator[_Known]:
    trust = load_trust(key=inputs.key, since=inputs.since, home=inputs.home)
    identities = read_identities(Path(inputs.identity)) if inputs.identity else []
    with ExitStack() as stack:
        copies = [open_copy(Path(each), stack, identities, inputs.passphrase, scratch) for each in inputs.paths]
        if not copies or not (first := copies[0].log) or first.source.only:
            raise BadInput("restore starts from a backup or a sound ledger folder; give anything else with --catch-up")
        logs = [copy.log for copy in copies if copy.log]
        for copy in copies:
            if copy.log and copy.log.keys[0] != first.keys[0]:
                raise BadInput(Problem("is a copy of another ledger", copy.name))
        keys = max(logs, key=lambda log: log.size).keys
        seen = signed_checkpoints(trust, keys, _WAYS_ON)
        seen += [log.signed for log in logs]
        pinned = pin.checkpoint if (pin := trust.pin_for(first.keys[0])) else None
        known = _Known(copies=copies, logs=logs, pinned=pinned, newest=max(filter(None, [pinned, *seen]), key=_size))
        _require_one_history(known, seen)
        yield known


def _require_one_history(known: _Known, checkpoints: Iterable[bytes]) -> None:
    longest = max(known.logs, key=lambda log: log.size)
    for claimed in (parse_checkpoint(each).claimed for each in checkpoints):
        if claimed.size <= longest.size and longest.checkpoint_at(claimed.size) != claimed:
            message = f"two different histories of {claimed.size:,} entries have been signed"
            raise Refused("fork", message, "Keep both as evidence, and start a new ledger with --successor ORIGIN.")


def _obstacles(known: _Known, target: Log, lacking: Counter[str], has_key: bool) -> Iterator[str]:
    if _size(known.newest) > target.size:
        yield f"{_size(known.newest):,} entries have been signed, and only the first {target.size:,} can be restored"
    if lacking:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in lacking.items())
        yield f"the bundles leave out entries of other benchmarks ({kinds}), so give a bundle of each"
    if not has_key:
        yield f"no copy holds the private key of {target.keys[-1]}, and a bundle never does"


def _audit(staged: Path, target: Log, allow_damage: bool) -> Iterator[str]:
    material = Shelves(Shelf(staged), Shelf(staged / VAULT))
    with read_only(staged, immutable=True) as database, progress("Auditing") as advance:
        source = FolderSource(staged, database, material, "vault", True)
        verdict = audit(source, Trust(target.keys), AuditOptions(advance=advance))
        keep_spares(staged, database)
    found = describe(verdict.findings)
    if verdict.status == "fail" and not allow_damage:
        remedy = (
            "Nothing was written. Salts made after a backup are only in a newer folder or backup, or in a bundle from"
            " after the reveal. Add one with --catch-up; or --allow-damage to restore what remains, which then fails"
            " its audit and cannot reveal these benchmarks; or --successor ORIGIN."
        )
        raise Refused("audit-failed", f"the restored ledger would not pass its audit: {found}", remedy)
    if verdict.status != "pass":
        yield f"{'The ledger is damaged' if verdict.status == 'fail' else 'Not everything could be checked'}: {found}"


def _set_settings_aside(staged: Path, copies: list[Copy]) -> Iterator[str]:
    """Save the settings under another name: they are unsigned, and name hosts to contact and repositories to write."""
    data = next(filter(None, (copy.file(SETTINGS) for copy in sorted(copies, key=_age))), None)
    try:
        settings = parse_contract(data, Settings, SETTINGS) if data else Settings()
    except BadInput:
        yield "The settings could not be read, and were left out."
        return
    if settings.vault_store:
        yield "The vault's files were in an object store. Now they are in the folder."
    if settings.anchor:
        write_settings(staged, Settings(settings.anchor), SETTINGS_ASIDE)
        yield f"Automatic anchoring is off. To turn it on, read {SETTINGS_ASIDE} and rename it to {SETTINGS}."


def _pin_or_hold(staged: Path, known: _Known, target: Log, signs: bool, home: PathLike | None) -> None:
    """Pin a copy that may sign, and put any other on hold, since `ledger verify` trusts a pinned ledger's key."""
    if not signs:
        SigningHold(staged / VAULT).place(known.newest)
        return
    set_pin(pin_path(state_folder(home), target.keys[0]), target.keys[-1], target.signed)


def _age(copy: Copy) -> int:
    return -copy.log.size if copy.log else 0


def _size(checkpoint: bytes) -> int:
    return parse_checkpoint(checkpoint).claimed.size
