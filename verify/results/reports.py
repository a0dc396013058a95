"""Load recorded scores and reports for the standings, without auditing them."""

from evalledger.schemas.report import Report
from evalledger.verify.common.parallel import in_parallel
from evalledger.verify.lifecycle.state import SubmissionState
from evalledger.verify.results.examiner import Examiner, summary_of
from evalledger.verify.results.shared_items import with_shared_scores
from evalledger.verify.results.standings import Results, recorded_results, result_of
from evalledger.verify.tasks.registry import task_of


def results_of(examiner: Examiner, time: str, *, opened: bool) -> Results:
    """Every submission's result. With the commitments `opened`, unscored ones are scored, as in an audit."""
    state, rules = examiner.state, examiner.rules
    results = recorded_results(state)
    if not opened:
        return results
    wanted = [
        (submission.index, score.body.truth_version)
        for submission in state.submissions.values()
        for score in submission.scores
        if score.body.final
        and (rules.comparison == "paired" or state.has_rounded_summary(final=True, index=score.index))
    ]
    if task_of(rules).recomputed != "aggregate":
        for index, submission in state.submissions.items():
            wanted += [(index, version) for version in examiner.versions_unscored(submission, time)]
    reports = in_parallel(lambda key: report_of(examiner, state.submissions[key[0]], key[1], time), wanted)
    for key, report in zip(wanted, reports, strict=True):
        if report is not None:
            results[key] = result_of(rules, report, summary_of(report), True)
    return with_shared_scores(examiner, results)


def report_of(examiner: Examiner, submission: SubmissionState, version: int, time: str) -> Report | None:
    """The final report, computed now if none was recorded and the benchmark is past its close; else the interim one."""
    score = submission.score_for(version, True)
    due = version in examiner.versions_unscored(submission, time) and task_of(examiner.rules).recomputed != "aggregate"
    if score is None and due:
        return examiner.compute_report(submission, version, final=True).report
    score = score or submission.score_for(version, False)
    return examiner.recorded_report(score.body).report if score else None
