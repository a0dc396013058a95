"""Audit a folder, bundle, receipt or URL: tell which it is, open it and run the audit."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from evalledger.commitments.receipts import is_receipt, parse_receipt
from evalledger.ledger.inputs.trust_files import as_plain_text, load_trust, read_small
from evalledger.ledger.scorers.runners import reader_runners
from evalledger.ledger.system.encryption import AGE_MAGIC
from evalledger.ledger.system.files import PathLike
from evalledger.ledger.system.progress import progress
from evalledger.schemas import bundle
from evalledger.schemas.errors import BadInput, EvalLedgerError, Malformed, Problem
from evalledger.verify.audit.bundle import BundleSource
from evalledger.verify.audit.entry import audit_bundle, verdict_on
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.receipt import audit_receipt
from evalledger.verify.audit.steps import AuditOptions, audit
from evalledger.verify.audit.trust import Trust
from evalledger.verify.audit.verdict import Verdict
from evalledger.verify.common.archives import is_clutter
from evalledger.verify.results.examiner import Examiner
lazy from evalledger.ledger.audit.extraction import extracting
lazy from evalledger.ledger.audit.sites import audit_site, audit_url
lazy from evalledger.ledger.inputs.frozen import frozen_changes
lazy from evalledger.ledger.net.site_folder import SiteFolder
lazy from evalledger.ledger.store.audit_source import (
    FolderSource,
    at_rest,
    fingerprint,
    first_key,
    is_in_use,
    read_only,
)
lazy from evalledger.ledger.store.layout import STORE_KEY, VAULT
lazy from evalledger.ledger.store.location import find_ledger, require_ledger
lazy from evalledger.ledger.store.shelves import OutOfReach, Shelf, Shelves
lazy from evalledger.ledger.system.encryption import decrypted


def verify(
    target: PathLike | None = None,
    *,
    key: PathLike | None = None,
    trust: Iterable[PathLike] = (),
    since: Iterable[PathLike | bytes] = (),
    frozen: PathLike | None = None,
    identity: PathLike | None = None,
    home: PathLike | None = None,
    keep_reports: bool = False,
    extract: PathLike | None = None,
    run_scorer: bool = False,
) -> Verdict:
    """Audit a ledger's folder (by default the nearest), a bundle, a receipt, a static site's folder or a URL.

    Damage is a verdict, not an exception. `BadInput` is raised only for the caller's own arguments.
    `frozen` is a folder with copies of the frozen files, `identity` the age key file for an auditor's bundle.
    `extract` is a new folder for the truth, predictions and reports that are public, made unless the audit fails.
    `run_scorer` lets a scorer that declares dependencies run natively, in the sandbox.
    """
    trusted = load_trust(key=key, trust=trust, since=since, home=home)

    def compare_frozen(examiner: Examiner, findings: Findings) -> None:
        if frozen is not None:
            for change in frozen_changes(examiner.rules, examiner.material, [Path(frozen)]):
                report = findings.incomplete if change.missing else findings.fail
                report("frozen-missing" if change.missing else "frozen-changed", change.message, file=change.path)

    with progress("Auditing") as advance:
        options = AuditOptions(
            keep_reports=keep_reports,
            advance=advance,
            also=compare_frozen,
            runners=reader_runners(run_native=run_scorer),
        )
        if extract is None:
            return _audit_target(target, trusted, options, identity)
        with suppress(_Failed), extracting(Path(extract)) as read:
            verdict = _audit_target(target, trusted, replace(options, read=read), identity)
            if verdict.status == "fail":
                raise _Failed
        return verdict


class _Failed(Exception):
    """Takes back what was extracted before a later part of the audit failed."""


def _audit_target(target: PathLike | None, trust: Trust, options: AuditOptions, identity: PathLike | None) -> Verdict:
    if isinstance(target, str) and target.lower().startswith(("http://", "https://")):
        return audit_url(target, trust, options)
    try:
        if target is not None and not Path(target).is_dir():
            return _audit_file(Path(target), trust, options, identity)
        if target is not None and (Path(target) / bundle.ENVELOPE).exists():
            return audit(BundleSource(_Unpacked(Path(target))), trust, options)
        if target is not None and _is_site(Path(target)):
            return audit_site(SiteFolder(Path(target)), trust, options)
        return _audit_folder(target, trust, options)
    except BadInput:
        raise
    except EvalLedgerError as error:
        return verdict_on(error)


def _is_site(folder: Path) -> bool:
    return (folder / "benchmarks.json").exists() and find_ledger(folder) is None


def _audit_file(path: Path, trust: Trust, options: AuditOptions, identity: PathLike | None) -> Verdict:
    # Known by its name, since opening and closing it would drop the locks of a writer in this process.
    if path.name == "ledger.db" and path.exists():
        return _audit_folder(path.absolute().parent, trust, options)
    if path.exists() and not path.is_file():
        raise BadInput(Problem("is not a regular file", str(path), remedy="Save it as a file first."))
    with open(path, "rb") as stream:
        start = stream.read(64)
        stream.seek(0)
        if is_receipt(as_plain_text(start)):
            return audit_receipt(parse_receipt(as_plain_text(read_small(path))), trust)
        if not start.startswith(AGE_MAGIC):
            return audit_bundle(stream, trust, options)
        if identity is None:
            raise BadInput(Problem("is encrypted for an auditor", str(path), remedy="Give --identity AGE_KEY_FILE."))
        with decrypted(stream, Path(identity)) as plain:
            return audit_bundle(plain, trust, options)


def _audit_folder(target: PathLike | None, trust: Trust, options: AuditOptions) -> Verdict:
    folder = require_ledger(target)
    # A copy made to be shared may keep the vault's empty folders.
    has_vault = os.access(folder / VAULT, os.R_OK | os.X_OK) and any((folder / VAULT).glob("*/*"))
    material = Shelves(Shelf(folder), *([Shelf(folder / VAULT)] if has_vault else []))
    if has_vault and os.path.exists(folder / VAULT / STORE_KEY):  # its files are in a store, and we open no socket
        has_vault, material = False, Shelves(Shelf(folder), OutOfReach(folder / VAULT))

    def attempt(place: Path, immutable: bool) -> Verdict:
        # The pin is read before the snapshot, or a write in between would look like a roll-back.
        with suppress(EvalLedgerError), read_only(place, immutable=immutable) as database:
            if key := first_key(database):
                trust.pin_for(key)
        try:
            with read_only(place, immutable=immutable) as database:
                source = FolderSource(place, database, material, "vault" if has_vault else "none", immutable)
                return audit(source, trust, options)
        except EvalLedgerError as error:
            return verdict_on(error)

    before = fingerprint(folder)
    if not is_in_use(folder):
        with at_rest(folder) as place:
            verdict = attempt(place, immutable=True)
        if fingerprint(folder) == before and not is_in_use(folder):
            return verdict
    return attempt(folder, immutable=False)


class _Unpacked:
    """A bundle that a browser or a file manager has already unzipped."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        found = [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]
        if any(path.is_symlink() or not path.is_file() for path in found):
            raise Malformed("an unpacked bundle holds only regular files")
        names = (path.relative_to(folder).as_posix() for path in found)
        # A name that is not UTF-8 could not be reported as it is.
        self.names = {name.encode(errors="backslashreplace").decode() for name in names if not is_clutter(name)}

    def open(self, name: str) -> IO[bytes]:
        return open(self._folder / name, "rb")

    def read(self, name: str, limit: int) -> bytes:
        if (self._folder / name).stat().st_size > limit:
            raise Malformed(f"{name} is larger than the {limit:,} bytes allowed for it")
        return (self._folder / name).read_bytes()
