"""Read results: the leaderboard, one submission's report, and the difference between two."""

from collections.abc import Iterable
from typing import Any

import msgspec
lazy import polars

from evalledger.ledger.scorers.runners import writer_runner
from evalledger.ledger.store.store import Store
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.errors import BadInput, Refused
from evalledger.schemas.models import Declaration, RunReceipt
from evalledger.schemas.report import Interval, Measurement, Report
from evalledger.verify.lifecycle.admission import admit_scoring
from evalledger.verify.lifecycle.state import BenchmarkState, SubmissionState
from evalledger.verify.tasks.registry import table_task_of, task_label, task_of
lazy from evalledger.ledger.inputs.tables import rows_frame
lazy from evalledger.ledger.inputs.trust_files import load_trust
lazy from evalledger.verify.audit.anchor_dates import Dater
lazy from evalledger.verify.audit.evidence import anchored_size
lazy from evalledger.verify.results.examiner import Examiner
lazy from evalledger.verify.results.ranks import compare as paired_test
lazy from evalledger.verify.results.reports import report_of, results_of
lazy from evalledger.verify.results.shared_items import on_shared_items
lazy from evalledger.verify.results.standings import Leaderboard, reasons_in_log
lazy from evalledger.verify.results.standings import leaderboard as ranked


class SubmissionReport(Report, kw_only=True):
    """A report with its place in the log. While `sealed`, it leaks the truth and is for the operator alone."""

    benchmark: str
    name: str
    entry: int
    order: str
    truth_version: int
    sealed: bool
    run: RunReceipt | None


class Comparison(msgspec.Struct, kw_only=True):
    """`first` minus `second`, with the 95% interval of a paired test."""

    benchmark: str
    metric: str
    first: str
    second: str
    estimates: tuple[float | None, float | None]
    difference: float | None
    ci95: Interval | None
    better: str | None
    """The better of the two, if the interval excludes zero."""
    preregistered: bool
    p_value: float | None = None
    """Two-sided. Scorer version 1 gives none."""


def leaderboard(store: Store, benchmark: str, *, trust: Iterable[PathLike] = ()) -> Leaderboard:
    """The standings under each version of the truth. `trust` names files of roots and policies for anchors."""
    with store.database.snapshot():
        state = store.state(benchmark)
        time = store.now(state)
        anchored = _anchored_size(store, state, list(trust))
    results = results_of(Examiner(state, store.material, writer_runner), time, opened=state.is_public)
    return ranked(state, results, time=time, anchored_size=anchored)


def report(store: Store, benchmark: str, name: str, *, truth_version: int | None = None) -> SubmissionReport:
    """Every metric of one submission, by default under the latest truth."""
    state, submission = store.submission(benchmark, name)
    state = store.state(benchmark)
    submission, version = state.submissions[submission.index], _version(state, truth_version)
    examiner = Examiner(state, store.material, writer_runner)
    # Before the reveal only recorded scores are shown, so that no look at the truth goes unrecorded.
    report = report_of(examiner, submission, version, store.now(state)) if state.is_public else None
    if score := None if report else submission.score_for(version, True) or submission.score_for(version, False):
        report = examiner.recorded_report(score.body).report
    if not task_of(state.rules).is_scored:
        remedy = "After the reveal, get the files with: ledger verify --extract DIR"
        raise Refused("nothing-to-score", "task none puts files in order and has no reports", remedy)
    if report is None:
        raise _unscored(benchmark, submission)
    order = state.order_of(submission)
    reasons = [*reasons_in_log(state, submission), *report.reasons]
    declaration: Declaration = examiner.predictions(submission).declaration
    fields: dict[str, Any] = msgspec.structs.asdict(report) | {"reasons": reasons, "rank_eligible": not reasons}
    return SubmissionReport(
        **fields,
        benchmark=benchmark,
        name=submission.name,
        entry=submission.index,
        order=order,
        truth_version=version,
        sealed=not state.is_public,
        run=declaration.run,
    )


def rows(store: Store, benchmark: str, name: str, *, truth_version: int | None = None) -> polars.DataFrame:
    """A submission's settled arrays as a table, beside the truth once that is public."""
    state, submission = store.submission(benchmark, name)
    if not table_task_of(state.rules):
        raise BadInput(f"task {task_label(state.rules)} has files, not rows")
    if not submission.scorable:
        raise _unscored(benchmark, submission)
    examiner = Examiner(state, store.material, writer_runner)
    truth = examiner.truth(_version(state, truth_version)).data if state.is_public else None
    return rows_frame(state.rules, examiner.items, examiner.predictions(submission).files.data, truth)


def compare(store: Store, benchmark: str, first: str, second: str) -> Comparison:
    """The paired test of two scored submissions, under the latest truth."""
    state = store.state(benchmark)
    time = store.now(state)
    admit_scoring(state, time)
    if not state.scores_are_final(time):
        raise Refused("still-open", "only final scores can be compared", f"Run: ledger close {benchmark}")
    examiner, version = Examiner(state, store.material, writer_runner), len(state.truths)
    examiner.rules = msgspec.structs.replace(state.rules, comparison="paired")
    reports: list[Measurement] = []
    for name in (first, second):
        submission = state.submissions[store.submission(benchmark, name)[1].index]
        score = submission.score_for(version, True)
        if score is None and not (
            state.is_public and submission.scorable and task_of(state.rules).recomputed != "aggregate"
        ):
            raise _unscored(benchmark, submission)
        attachments = examiner.recorded_report(score.body).attachments if score else None
        reports.append(examiner.compute_report(submission, version, final=True, attachments=attachments).report)
    one, other = reports
    if task_of(state.rules).ranks_partial:
        one, other = on_shared_items(
            examiner, [store.submission(benchmark, n)[1].index for n in (first, second)], version
        )
    (difference, interval, p_value), better = paired_test(state.rules, one, other), None
    if interval and state.rules.primary_metric and not interval[0] <= 0 <= interval[1]:
        better = first if (interval[0] > 0) == state.rules.primary_metric.higher_is_better else second
    estimates, preregistered = (one.estimate, other.estimate), state.rules.comparison == "paired"
    return Comparison(
        benchmark=benchmark,
        metric=one.metric,
        first=first,
        second=second,
        estimates=estimates,
        difference=difference,
        ci95=interval,
        better=better,
        preregistered=preregistered,
        p_value=p_value,
    )


def _anchored_size(store: Store, state: BenchmarkState, files: list[PathLike]) -> int:
    if not files:
        return 0
    trust = load_trust(trust=files)
    dater = Dater(store.database.checkpoint, trust.roots, trust.policies)
    return anchored_size(state, map(dater.date, store.database.ledger_state(anchors=True).anchors))


def _version(state: BenchmarkState, asked: int | None) -> int:
    if asked is not None and not 1 <= asked <= len(state.truths):
        raise BadInput(f"{state.rules.id} has {len(state.truths)} version(s) of its truth")
    return asked or len(state.truths)


def _unscored(benchmark: str, submission: SubmissionState) -> Refused:
    if not submission.scorable:
        return Refused("not-scorable", f"{submission.name} has no predictions: {submission.failure or 'not opened'}")
    return Refused("unscored", f"{submission.name} has no such score yet", f"Run: ledger score {benchmark}")
