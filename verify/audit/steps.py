"""Run the audit's steps in order, on a ledger's folder or a bundle."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from evalledger.schemas.entries import LEDGER_SUBJECT
from evalledger.schemas.errors import Unsupported
from evalledger.verify.audit.anchors import AnchorAudit
from evalledger.verify.audit.evidence import anchored_size
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.publication import check_publication
from evalledger.verify.audit.replay import Replay, StoredEntry
from evalledger.verify.audit.scores import Access, ScoreAudit
from evalledger.verify.audit.trust import Trust, check_checkpoint, check_history, check_key
from evalledger.verify.audit.verdict import AuditedBenchmark, Verdict
from evalledger.verify.record.artifacts import Material
from evalledger.verify.results.examiner import Examiner
from evalledger.verify.tasks.interface import RunnerFor


class Source(Material, Protocol):
    """An input to the audit. Its methods raise `Malformed` where it is damaged."""

    access: Access
    only: str | None
    """The subject of a bundle's one benchmark. None for a ledger's own folder, which holds every body."""

    def entries(self) -> Iterable[StoredEntry]: ...

    def checkpoint(self) -> bytes: ...

    def check_container(self, replay: Replay, benchmarks: list[AuditedBenchmark], findings: Findings) -> None:
        """Step 11: check whatever the input holds besides the log, its artifacts and its openings."""


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    keep_reports: bool = False
    runners: RunnerFor | None = None
    """The means to run a scorer file. Without it, the scores of one are INCOMPLETE."""
    advance: Callable[[int], None] = lambda _: None
    """The progress callback, called for each submission checked."""
    also: Callable[[Examiner, Findings], None] = lambda _examiner, _findings: None
    """A further check on each benchmark, by a caller who holds something that the input does not."""
    read: Callable[[AuditedBenchmark, Examiner], None] = lambda _benchmark, _examiner: None
    """A callback for each benchmark whose contents the input opens, if nothing has failed."""


def audit(source: Source, trust: Trust, options: AuditOptions | None = None) -> Verdict:
    options = options or AuditOptions()
    findings = Findings()
    replay = Replay(findings, source.only)
    anchors, verdict = AnchorAudit(replay, trust, findings), Verdict("fail", [])
    with findings.catching("input-damaged"), _memory_as_unsupported():
        replay.run(anchors.watch(source.entries()))  # 1 to 3
        check_checkpoint(source.checkpoint(), replay, findings)  # 4
        verdict.trusted_by = check_key(replay, trust, findings)  # 5
        verdict.extends = check_history(replay, trust, findings, live=source.only is None)  # 6
        verdict.anchors = anchors.date_anchors()  # 7
        benchmarks = _check_benchmarks(source, replay, anchors, findings, options)  # 8 to 10
        source.check_container(replay, benchmarks, findings)  # 11
        verdict.checkpoint = replay.checkpoint_at(replay.size)
        verdict.key = str(replay.ledger.keys[-1]) if replay.ledger.keys else None
        verdict.predecessor = replay.ledger.predecessor
        verdict.other_benchmarks = len(replay.subjects - {LEDGER_SUBJECT, *replay.benchmarks, source.only})
        verdict.benchmarks = [] if findings.status == "fail" else benchmarks
        for each in verdict.benchmarks:
            if each.state.is_public or source.access == "auditor":
                options.read(each, Examiner(each.state, source, options.runners))
    verdict.status, verdict.findings = findings.status, findings.as_list()
    return verdict


@contextmanager
def _memory_as_unsupported() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise Unsupported("there is not enough memory to finish this audit") from error


def _check_benchmarks(
    source: Source, replay: Replay, anchors: AnchorAudit, findings: Findings, options: AuditOptions
) -> list[AuditedBenchmark]:
    audited = []
    for subject, state in replay.benchmarks.items():
        if replay.is_unjudged(subject):
            continue
        time = replay.time_of(subject)
        anchors.check(subject, state, time)
        examiner = Examiner(state, source, options.runners)
        if not check_publication(examiner, findings):
            continue
        options.also(examiner, findings)
        scores = ScoreAudit(
            examiner=examiner, findings=findings, access=source.access, time=time, keep_reports=options.keep_reports
        )
        benchmark = AuditedBenchmark(
            state=state,
            results=scores.run(options.advance),
            time=time,
            anchored_size=anchored_size(state, anchors.trusted),
            reports=scores.reports,
            rests_on_own_clock=anchors.rests_on_own_clock(subject, state, time),
        )
        audited.append(benchmark)
    return audited
