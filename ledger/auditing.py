"""Handing a folder, a bundle, a receipt or a URL to the audit."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from evalledger.commitments.receipts import is_receipt, parse_receipt
from evalledger.ledger.progress import progress
from evalledger.ledger.trusting import PathLike, load_trust, read_small
from evalledger.schemas import bundle
from evalledger.schemas.errors import BadInput, EvalLedgerError, Malformed, Problem
from evalledger.verify.archives import CLUTTER, Archive
from evalledger.verify.audit.bundle import BundleSource
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.receipt import audit_receipt
from evalledger.verify.audit.steps import AuditOptions, audit
from evalledger.verify.audit.trust import Trust
from evalledger.verify.audit.verdict import Verdict
from evalledger.verify.examiner import Examiner

_AGE_MAGIC = b"age-encryption.org/"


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
) -> Verdict:
    """Audit a ledger's folder (by default the nearest), a bundle, a receipt or a URL.

    Damage is a verdict, not an exception. `BadInput` is raised only for the caller's own arguments.
    `frozen` is a folder with copies of the frozen files, `identity` the age key file for an auditor's bundle.
    """
    trusted = load_trust(key=key, trust=trust, since=since, home=home)

    def compare_frozen(examiner: Examiner, findings: Findings) -> None:
        if frozen is not None:
            from evalledger.ledger.frozen import frozen_changes

            for change in frozen_changes(examiner.rules, examiner.material, [Path(frozen)]):
                report = findings.incomplete if change.missing else findings.fail
                report("frozen-missing" if change.missing else "frozen-changed", change.message, file=change.path)

    with progress("Auditing") as advance:
        options = AuditOptions(keep_reports, advance, compare_frozen)
        if isinstance(target, str) and target.lower().startswith(("http://", "https://")):
            from evalledger.ledger.remote.auditing import audit_url

            return audit_url(target, trusted, options)
        try:
            if target is not None and not Path(target).is_dir():
                return _audit_file(Path(target), trusted, options, identity)
            if target is not None and (Path(target) / bundle.ENVELOPE).exists():
                return audit(BundleSource(_Unpacked(Path(target))), trusted, options)
            return _audit_folder(target, trusted, options)
        except BadInput:
            raise
        except EvalLedgerError as error:
            return verdict_on(error)


def audit_bundle(stream: IO[bytes], trust: Trust, options: AuditOptions | None = None) -> Verdict:
    try:
        return audit(BundleSource(Archive(stream)), trust, options)
    except EvalLedgerError as error:
        return verdict_on(error)


def verdict_on(error: EvalLedgerError) -> Verdict:
    """The verdict on an input that cannot even be opened."""
    findings = Findings()
    findings.error(error, "input-damaged")
    return Verdict(findings.status, findings.as_list())


def _audit_file(path: Path, trust: Trust, options: AuditOptions, identity: PathLike | None) -> Verdict:
    with open(path, "rb") as stream:
        start = stream.read(64)
        stream.seek(0)
        if is_receipt(start):
            return audit_receipt(parse_receipt(read_small(path)), trust)
        if start.startswith(b"SQLite format 3") and path.name == "ledger.db":
            return _audit_folder(path.absolute().parent, trust, options)
        if not start.startswith(_AGE_MAGIC):
            return audit_bundle(stream, trust, options)
        from evalledger.ledger.encryption import decrypted

        if identity is None:
            raise BadInput(Problem("is encrypted for an auditor", str(path), remedy="Give --identity AGE_KEY_FILE."))
        with decrypted(stream, Path(identity)) as plain:
            return audit_bundle(plain, trust, options)


def _audit_folder(target: PathLike | None, trust: Trust, options: AuditOptions) -> Verdict:
    from evalledger.ledger.api.base import VAULT, require_ledger
    from evalledger.ledger.store.audit_source import FolderSource, fingerprint, has_our_schema, is_in_use, read_only
    from evalledger.ledger.store.shelves import Shelf, Shelves

    folder = require_ledger(target)
    has_vault = os.access(folder / VAULT, os.R_OK | os.X_OK)
    material = Shelves(Shelf(folder), *([Shelf(folder / VAULT)] if has_vault else []))

    def attempt(immutable: bool) -> Verdict:
        # The pin is read before the snapshot, or a write in between would look like a roll-back.
        with suppress(EvalLedgerError, AttributeError), read_only(folder, immutable=immutable) as database:
            if has_our_schema(database):
                trust.pin_for(database.ledger_state().keys[0])
        try:
            with read_only(folder, immutable=immutable) as database:
                source = FolderSource(folder, database, material, "vault" if has_vault else "none", immutable)
                return audit(source, trust, options)
        except EvalLedgerError as error:
            return verdict_on(error)

    before = fingerprint(folder)
    if not is_in_use(folder):
        verdict = attempt(immutable=True)
        if fingerprint(folder) == before and not is_in_use(folder):
            return verdict
    return attempt(immutable=False)


class _Unpacked:
    """A bundle that a browser or a file manager has already unzipped."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        found = [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]
        if any(path.is_symlink() or not path.is_file() for path in found):
            raise Malformed("an unpacked bundle holds only regular files")
        names = (path.relative_to(folder) for path in found)
        self.names = {name.as_posix() for name in names if not CLUTTER.intersection(name.parts)}

    def open(self, name: str) -> IO[bytes]:
        return open(self._folder / name, "rb")

    def read(self, name: str, limit: int) -> bytes:
        if (self._folder / name).stat().st_size > limit:
            raise Malformed(f"{name} is larger than the {limit:,} bytes allowed for it")
        return (self._folder / name).read_bytes()
