"""The entry point for auditing a bundle: bytes and trusted keys in, a verdict out.

There is no argument for the current time because no check uses it. Deadlines are held against the log's own dates and
its anchors, and a certificate against the time in its timestamp, so a bundle has the same verdict on any day.
"""

__lazy_modules__ = ["concurrent.futures"]

import io
from concurrent.futures import Executor
from typing import IO

from evalledger.schemas.errors import EvalLedgerError
from evalledger.verify.audit.bundle import BundleSource
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.steps import AuditOptions, audit
from evalledger.verify.audit.trust import Trust
from evalledger.verify.audit.verdict import Verdict
from evalledger.verify.common.archives import Archive
from evalledger.verify.common.parallel import using_pool


def audit_bytes(
    data: bytes, trust: Trust, options: AuditOptions | None = None, *, pool: Executor | None = None
) -> Verdict:
    """Audit a bundle in memory. No thread is started: parallel work goes to `pool`, if one is given."""
    with using_pool(pool):
        verdict = audit_bundle(io.BytesIO(data), trust, options)
        _ = verdict.rows  # ranks are computed on first use, which could start threads outside this block
    return verdict


def audit_bundle(stream: IO[bytes], trust: Trust, options: AuditOptions | None = None) -> Verdict:
    """Audit a bundle of any size from a seekable stream, on every core. Damage is a verdict, not an exception."""
    try:
        return audit(BundleSource(Archive(stream)), trust, options)
    except EvalLedgerError as error:
        return verdict_on(error)


def verdict_on(error: EvalLedgerError) -> Verdict:
    """The verdict on an input that cannot even be opened."""
    findings = Findings()
    findings.error(error, "input-damaged")
    return Verdict(status=findings.status, findings=findings.as_list())
