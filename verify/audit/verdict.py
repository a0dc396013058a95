"""The audit's verdict: PASS, FAIL or INCOMPLETE, with its findings, standings and limits."""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.text_codecs import to_base64
from evalledger.schemas.report import Report
from evalledger.verify.audit.anchor_dates import Dating
from evalledger.verify.audit.findings import Finding, Status
from evalledger.verify.lifecycle.state import BenchmarkState, is_key
from evalledger.verify.results.standings import Leaderboard, Results, Row, leaderboard, notes_on
from evalledger.verify.tasks.interface import Recomputed
from evalledger.verify.tasks.registry import task_of

EXIT_STATUS: dict[Status, int] = {"pass": 0, "fail": 1, "incomplete": 3}


class Extended(msgspec.Struct, frozen=True, kw_only=True):
    """An earlier checkpoint that the log was found to extend. If it came in a receipt, `entry` is the one proven."""

    size: int
    root: bytes
    entry: int | None


@dataclass(kw_only=True)
class AuditedBenchmark:
    state: BenchmarkState
    results: Results
    time: str
    anchored_size: int
    reports: dict[tuple[int, int], Report]
    """By submission and truth version. Filled only for a public benchmark, and only if asked for."""
    rests_on_own_clock: bool
    """Whether no trusted anchor bears out the date of a submission, or of the close."""

    @cached_property
    def leaderboard(self) -> Leaderboard:
        return leaderboard(self.state, self.results, time=self.time, anchored_size=self.anchored_size)

    @property
    def recomputed(self) -> int:
        """How many submissions had their score under the latest truth recomputed."""
        return self.count("full") + self.count("aggregate")

    def count(self, how: Recomputed) -> int:
        """How many scores under the latest truth were checked in this way."""
        latest = len(self.state.truths)
        return sum(version == latest and each.recomputed == how for (_, version), each in self.results.items())

    @property
    def notes(self) -> list[str]:
        """The notes of the latest standings, without computing ranks and bands."""
        return notes_on(self.state, self.results, max(len(self.state.truths), 1))


@dataclass
class Verdict:
    """The result of an audit. After a failure `benchmarks` is empty, since its standings cannot be trusted."""

    status: Status
    findings: list[Finding]
    _: KW_ONLY
    checkpoint: Checkpoint | None = None
    key: str | None = None
    trusted_by: str | None = None
    predecessor: str | None = None
    benchmarks: list[AuditedBenchmark] = field(default_factory=list)
    other_benchmarks: int = 0
    anchors: list[Dating] = field(default_factory=list)
    receipt: dict[str, Any] | None = None
    """The entry that was proven, when the input was a receipt."""
    extends: list[Extended] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        return [row for benchmark in self.benchmarks for row in benchmark.leaderboard.rows]

    @property
    def not_shown(self) -> list[str]:
        """The limits of this audit: what even a PASS does not prove."""
        if self.receipt is not None:
            return ["A receipt shows that one entry is in the log, and nothing about the other entries or any score."]
        states = [benchmark.state for benchmark in self.benchmarks]
        remarks = [
            "No ledger proves that the holder of the truth kept it to themselves, or that no second ledger exists.",
            "Entries made after this checkpoint, such as a correction or a withdrawal, are not seen.",
        ]
        if any(state.rules.visibility == "public" for state in states):
            remarks.append("Submissions of order `open` were made against public truth: no blindness is claimed.")
        if any(benchmark.rests_on_own_clock for benchmark in self.benchmarks):
            remarks.append("Some times, of submissions or of the close, rest on the operator's own clock.")
        if any(not is_key(author) for state in states for author in state.sequences):
            remarks.append("Submissions with no author's signature were entered by the holder of the truth.")
        if any(len(state.truths) > 1 for state in states):
            remarks.append("A correction may have been made with the predictions in view: compare the standings.")
        if any(each.opening == "awaited" for state in states for each in state.submissions.values()):
            remarks.append("The log cannot tell whether an unopened submission's author or the operator held it back.")
        scored = [each.state.rules for each in self.benchmarks if each.results]
        remarks += dict.fromkeys(filter(None, (task_of(rules).remark(rules) for rules in scored)))
        if any(state.rules.evaluation_data is not None for state in states):
            remarks.append("What a model was trained on is its author's word.")
        if any(state.rules.frozen for state in states):
            remarks.append("Frozen files are named by their hashes; compare your copies with --frozen DIR.")
        if self.predecessor:
            remarks.append("This ledger succeeds another, whose entries are not in it.")
        return remarks

    def as_json(self) -> dict[str, Any]:
        checkpoint = self.checkpoint and self.checkpoint._asdict() | {"root": to_base64(self.checkpoint.root)}
        document = {
            "status": self.status,
            "findings": self.findings,
            "checkpoint": checkpoint,
            "key": self.key,
            "trusted_by": self.trusted_by,
            "extends": [] if self.status == "fail" else self.extends,
            "predecessor": self.predecessor,
            "phase": self.benchmarks[0].leaderboard.phase if len(self.benchmarks) == 1 else None,
            "other_benchmarks": self.other_benchmarks,
            "rows": self.rows,
            "benchmarks": [_describe(benchmark) for benchmark in self.benchmarks],
            "anchors": self.anchors,
            "receipt": self.receipt,
            "not_shown": self.not_shown,
        }
        result: dict[str, Any] = msgspec.to_builtins(document)
        return result


def _describe(benchmark: AuditedBenchmark) -> dict[str, Any]:
    board, reveal = benchmark.leaderboard, benchmark.state.reveal
    return {
        "benchmark": board.benchmark,
        "phase": board.phase,
        "rules": benchmark.state.rules,
        "truth_version": len(benchmark.state.truths),
        "notes": board.standings[-1].notes,
        "recomputed": {how: benchmark.count(how) for how in ("full", "aggregate")},
        "earlier_standings": board.standings[:-1],
        "events": [
            {"entry": event.index, "time": event.time, "kind": event.body.kind, "body": event.body}
            for event in benchmark.state.events[1:]
        ],
        "custody_attestation": reveal and reveal.body.custody,
    }
