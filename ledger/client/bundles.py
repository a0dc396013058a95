"""Download and audit a served benchmark's bundle, for its leaderboard or to keep it."""

import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from evalledger.ledger.actions.export import Exported
from evalledger.ledger.client.connection import Connection
from evalledger.ledger.inputs.names import require_name
from evalledger.ledger.inputs.trust_files import load_trust
from evalledger.ledger.system.files import PathLike, new_output, require_new
from evalledger.schemas.errors import Malformed, Refused, Unsupported
from evalledger.verify.audit.bundle import BundleSource
from evalledger.verify.audit.verdict import Verdict
from evalledger.verify.common.archives import Archive
from evalledger.verify.results.standings import Leaderboard
lazy from evalledger.verify.audit.entry import audit_bundle
lazy from evalledger.verify.audit.steps import AuditOptions


def leaderboard(connection: Connection, benchmark: str, *, trust: Iterable[PathLike] = ()) -> Leaderboard:
    """The standings from an audit of the bundle. Scores against sealed truth are the organiser's signed word."""
    with _audited_bundle(connection, benchmark, trust) as (_, verdict):
        return verdict.benchmarks[0].leaderboard


def export(connection: Connection, benchmark: str, out: PathLike) -> Exported:
    """Download the bundle. One that fails its audit is not written."""
    require_new(Path(out))
    with _audited_bundle(connection, benchmark, ()) as (stream, verdict), new_output(Path(out)) as copy:
        stream.seek(0)
        shutil.copyfileobj(stream, copy)
    (audited,), entries = verdict.benchmarks, verdict.checkpoint.size if verdict.checkpoint else 0
    notes = [f"Not checked: {finding.message}." for finding in verdict.findings]
    phase, opened = audited.leaderboard.phase, audited.state.is_public
    return Exported(
        benchmark=benchmark,
        out=str(out),
        phase=phase,
        audience="public",
        opened=opened,
        entries=entries,
        key=str(connection.trusted),
        notes=notes,
    )


@contextmanager
def _audited_bundle(
    connection: Connection, benchmark: str, files: Iterable[PathLike]
) -> Iterator[tuple[IO[bytes], Verdict]]:
    require_name(benchmark)
    trust = replace(load_trust(key=str(connection.trusted), trust=files), pin_for=lambda _: None)
    at_least = connection.log.refresh()[0].size
    with connection.transport.bundle(benchmark) as stream:
        if stream is None:
            raise connection.unknown(benchmark)
        connection.log.accept(BundleSource(Archive(stream)).checkpoint(), at_least)
        verdict = audit_bundle(stream, trust, AuditOptions(runners=connection.runners))
        if verdict.status == "fail":
            message = f"the bundle fails its audit: [{verdict.findings[0].code}] {verdict.findings[0].message}"
            command = shlex.join(["ledger", "verify", connection.url, "--key", connection.key])
            raise Refused("audit-failed", message, f"See every finding with: {command}")
        if not verdict.benchmarks:
            raise Unsupported(verdict.findings[0].message)
        if verdict.benchmarks[0].state.rules.id != benchmark:
            raise Malformed("the server sent another benchmark's bundle")
        yield stream, verdict
