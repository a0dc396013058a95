"""Open a backup, bundle or folder as a copy of a log. None is trusted until its log is replayed."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.keys import VerifierKey
from evalledger.ledger.actions.backup.contents import LABEL, MAX_SMALL_FILE_BYTES, BackupSource
from evalledger.ledger.actions.backup.encryption import unwrapped
from evalledger.ledger.store.audit_source import FolderSource, at_rest, fingerprint, is_in_use, read_only
from evalledger.ledger.store.keyring import AskPassphrase
from evalledger.ledger.store.layout import VAULT
from evalledger.ledger.store.location import find_ledger
from evalledger.ledger.store.shelves import Shelf, Shelves
from evalledger.schemas.errors import BadInput, EvalLedgerError, Malformed, Problem, Refused, Unsupported
from evalledger.verify.audit.bundle import BundleSource
from evalledger.verify.audit.findings import Finding, Findings
from evalledger.verify.audit.replay import Replay
from evalledger.verify.audit.steps import Source
from evalledger.verify.audit.trust import check_checkpoint
from evalledger.verify.record.artifacts import Material

_FINDINGS_SHOWN = 5


@dataclass(kw_only=True)
class Log:
    """A log that has been replayed, and is signed by its own last key."""

    source: Source
    signed: bytes
    size: int
    keys: list[VerifierKey]
    checkpoint_at: Callable[[int], Checkpoint]


@dataclass(kw_only=True)
class Copy:
    name: str
    log: Log | None
    """None for a folder that has lost its database. Its salts and files are still of use."""
    material: Material
    file: Callable[[str], bytes | None]
    """A small file, by its path in a ledger's folder."""


def replayed(source: Source) -> Log:
    """Replay a copy's log. Raises `Malformed`, or `Unsupported` for a later release's entries."""
    findings = Findings()
    replay = Replay(findings, source.only)
    replay.run(source.entries())
    check_checkpoint(signed := source.checkpoint(), replay, findings)
    if findings.status != "pass":
        raise (Malformed if findings.status == "fail" else Unsupported)(describe(findings.as_list()))
    return Log(
        source=source, signed=signed, size=replay.size, keys=replay.ledger.keys, checkpoint_at=replay.checkpoint_at
    )


def describe(findings: list[Finding]) -> str:
    shown = [("" if each.entry is None else f"entry {each.entry}: ") + each.message for each in findings]
    more = f"; and {len(shown) - _FINDINGS_SHOWN:,} more" if len(shown) > _FINDINGS_SHOWN else ""
    return "; ".join(shown[:_FINDINGS_SHOWN]) + more


def open_copy(path: Path, stack: ExitStack, identities: list[Any], ask: AskPassphrase, scratch: Path) -> Copy:
    """Open a backup, bundle or folder. It can be read until `stack` is closed."""
    if path.is_dir():
        return _open_folder(path, stack)
    if path.exists() and not path.is_file():
        raise BadInput(Problem("is not a regular file", str(path), remedy="Save it as a file first."))
    with _naming(path):
        stream = stack.enter_context(open(path, "rb"))  # noqa: SIM115
        archive = stack.enter_context(unwrapped(stream, str(path), identities, ask, scratch))
        if LABEL in archive.names:
            backup = BackupSource(archive)
            return Copy(name=str(path), log=replayed(backup), material=backup, file=backup.file)
        bundle = BundleSource(archive)
        return Copy(name=str(path), log=replayed(bundle), material=bundle, file=lambda _: None)


def _open_folder(path: Path, stack: ExitStack) -> Copy:
    folder = find_ledger(path) or path
    material = Shelves(Shelf(folder), Shelf(folder / VAULT))

    def file(name: str) -> bytes | None:
        small = os.path.isfile(folder / name) and os.path.getsize(folder / name) <= MAX_SMALL_FILE_BYTES
        return (folder / name).read_bytes() if small else None

    try:
        fingerprint(folder)
        immutable = not is_in_use(folder)
        place = stack.enter_context(at_rest(folder)) if immutable else folder
        # Entered by hand, as `read_only` would take the faults of the whole restore for this database's.
        opened = ExitStack()
        stack.callback(opened.close)
        database = opened.enter_context(read_only(place, immutable=immutable))
        return Copy(
            name=str(path),
            log=replayed(FolderSource(place, database, material, "vault", immutable)),
            material=material,
            file=file,
        )
    except (Malformed, Refused) as error:
        if not (folder / VAULT).is_dir():
            raise BadInput(Problem(f"is not a ledger's folder: {error}", str(path))) from error
        return Copy(name=str(path), log=None, material=material, file=file)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except EvalLedgerError as error:
        if isinstance(error, Malformed) or error.code == "member-missing":
            raise Refused("copy-damaged", f"{path} is not a sound backup or bundle: {error}") from error
        raise
