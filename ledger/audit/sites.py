"""The audit of a server or a static site: every bundle, held against the one log that is served as tiles."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import msgspec

from evalledger.commitments.checkpoints import Checkpoint, UnverifiedCheckpoint, parse_checkpoint
from evalledger.commitments.keys import parse_vkey
from evalledger.ledger.net.tiles import Survey, prefix_root, survey
from evalledger.ledger.net.transport import Published, Transport
from evalledger.schemas.entries import LEDGER_SUBJECT, Rotation
from evalledger.schemas.errors import Refused
from evalledger.verify.audit.entry import audit_bundle
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.steps import AuditOptions
from evalledger.verify.audit.trust import Trust
from evalledger.verify.audit.verdict import Verdict
from evalledger.verify.record.codec import subject_of


class _Audited(msgspec.Struct, kw_only=True):
    file: str
    checkpoint: Checkpoint
    verdict: Verdict


def audit_url(url: str, trust: Trust, options: AuditOptions) -> Verdict:
    with closing(Transport(url)) as transport:
        return audit_site(transport, trust, options)


def audit_site(transport: Published, trust: Trust, options: AuditOptions) -> Verdict:
    """Audit a site as of the checkpoint served first, which every bundle must cover. The log may grow meanwhile."""
    findings, verdict = Findings(), Verdict("fail", [])
    with findings.catching("log-damaged"), _outage_as_incomplete(findings):
        served = parse_checkpoint(transport.checkpoint())
        verdict.checkpoint = first = served.claimed
        subjects = set(survey(transport.get, first, check_tiles=True).kinds)
        benchmarks = _listed(transport, subjects, findings)
        if not benchmarks:
            findings.incomplete("nothing-published", "there is no benchmark, and so no bundle to check")
        bundles = [each for name in benchmarks if (each := _audit_one(transport, name, trust, options, findings))]
        if bundles:
            newest = max(bundles, key=lambda each: each.checkpoint.size)
            part = newest.verdict
            verdict.key, verdict.trusted_by, verdict.predecessor = part.key, part.trusted_by, part.predecessor
            verdict.anchors, verdict.extends = part.anchors, part.extends
            verdict.benchmarks = [benchmark for each in bundles for benchmark in each.verdict.benchmarks]
            if _is_one_history(transport, first, bundles, findings):
                since = survey(transport.get, newest.checkpoint, first.size)
                _check_signature(served, newest, since, findings)
                if later := since.kinds.keys() - {LEDGER_SUBJECT, *subjects, *map(subject_of, benchmarks)}:
                    _listed(transport, later, findings)
                    verdict.other_benchmarks = len(later)
    verdict.status, verdict.findings = findings.status, findings.as_list()
    if verdict.status == "fail":
        verdict.benchmarks = []
    return verdict


def _listed(transport: Published, subjects: Iterable[str], findings: Findings) -> list[str]:
    """The benchmarks that are listed now, which must include all those that the log was seen to hold."""
    benchmarks = transport.benchmarks()
    for subject in sorted(set(subjects) - {LEDGER_SUBJECT, *map(subject_of, benchmarks)}):
        message = "the log holds a benchmark that is not listed"
        findings.fail("benchmark-hidden", message, file="benchmarks.json", found=subject)
    return benchmarks


def _audit_one(
    transport: Published, benchmark: str, trust: Trust, options: AuditOptions, findings: Findings
) -> _Audited | None:
    file = f"benchmarks/{benchmark}/bundle.zip"
    with transport.bundle(benchmark) as stream:
        if stream is None:
            findings.fail("bundle-missing", "the benchmark is listed, but its bundle is not served", file=file)
            return None
        verdict = audit_bundle(stream, trust, options)
    for finding in verdict.findings:
        finding.file = f"{file}: {finding.file}" if finding.file else file
        findings.add(finding)
    for other in {each.state.rules.id for each in verdict.benchmarks} - {benchmark}:
        findings.fail("bundle-misplaced", "this is another benchmark's bundle", file=file, found=other)
    return (
        _Audited(file=file, checkpoint=verdict.checkpoint, verdict=verdict)
        if verdict.checkpoint and verdict.status != "fail"
        else None
    )


def _is_one_history(transport: Published, first: Checkpoint, bundles: list[_Audited], findings: Findings) -> bool:
    """Whether every bundle covers `first`, and all are on one branch: they are if one later tree begins with each."""
    last, holds = first, True
    if any(each.checkpoint.size > first.size for each in bundles):
        last = max(first, parse_checkpoint(transport.checkpoint()).claimed, key=lambda seen: seen.size)
    for file, seen in [("checkpoint", first), *((each.file, each.checkpoint) for each in bundles)]:
        if seen.size > last.size:
            message = "the bundle has entries that the log does not serve"
            findings.incomplete("log-stale", message, file=file, expected=seen.size, found=last.size)
        elif prefix_root(transport.get, seen.size, last) != seen.root:
            message = "this is of another history than the log that is served"
            findings.fail("fork", message, file=file, expected=last.text(), found=seen.text())
        elif seen.size < first.size:
            message = "the bundle is older than the log, and may leave entries out"
            findings.incomplete("bundle-stale", message, file=file, expected=first.size, found=seen.size)
        else:
            continue
        holds = False
    return holds


def _check_signature(served: UnverifiedCheckpoint, newest: _Audited, since: Survey, findings: Findings) -> None:
    """Check the checkpoint's signature. After a rotation during the audit, the bundles that extend it vouch for it."""
    key = newest.verdict.key
    signed = Rotation.kind in since.kinds[LEDGER_SUBJECT] or (key and served.note.is_signed_by(parse_vkey(key)))
    if key and not (signed and served.claimed.origin == newest.checkpoint.origin):
        findings.fail("checkpoint-signature", f"the checkpoint is not signed by {key}", file="checkpoint")


@contextmanager
def _outage_as_incomplete(findings: Findings) -> Iterator[None]:
    """Report silence, or an error page, as incomplete: it shows nothing either way."""
    try:
        yield
    except Refused as error:
        findings.incomplete("not-served", str(error), found=error.code)
