"""Audit steps 9 and 10: open every commitment that can be opened, and recompute every score."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

import msgspec

from evalledger.schemas.entries import Score, Summary
from evalledger.schemas.errors import CannotRun, Malformed, Refused, Unsupported
from evalledger.schemas.report import Report
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.splits import check_splits
from evalledger.verify.common.json_diff import Difference, differences
from evalledger.verify.common.parallel import in_parallel
from evalledger.verify.lifecycle.admission import rounded_summary
from evalledger.verify.lifecycle.state import SubmissionState
from evalledger.verify.record.artifacts import Committed
from evalledger.verify.record.codec import Entry
from evalledger.verify.results.examiner import Examiner, decode_report, encode_document, summary_of
from evalledger.verify.results.shared_items import with_shared_scores
from evalledger.verify.results.standings import Results, reasons_in_log, recorded_results, result_of
from evalledger.verify.results.tolerance import relative_keys
from evalledger.verify.tasks.interface import Files
from evalledger.verify.tasks.registry import task_of

Access = Literal["none", "vault", "auditor"]
"""The audit's access to a benchmark that is still sealed: nothing, the operator's vault, or an auditor's bundle."""

_DIFFERENCES_SHOWN = 10
_REPORT_SLACK = 1 << 20


@dataclass
class _Checked:
    findings: Findings = field(default_factory=Findings)
    results: Results = field(default_factory=dict)
    reports: dict[tuple[int, int], Report] = field(default_factory=dict)


@dataclass(kw_only=True)
class ScoreAudit:
    """Recomputes one benchmark's scores. `reports` keeps public ones by submission and truth version, if asked."""

    examiner: Examiner
    findings: Findings
    access: Access
    time: str
    keep_reports: bool = False
    reports: dict[tuple[int, int], Report] = field(default_factory=dict)
    _sound_truths: list[int] = field(default_factory=list)

    def run(self, advance: Callable[[int], None]) -> Results:
        state = self.examiner.state
        results = recorded_results(state)
        if self.access == "none" and not state.is_public:
            if results:
                first = min(score.index for each in state.submissions.values() for score in each.scores)
                message = (
                    f"{state.scores_published} score(s) of {state.rules.id} cannot be recomputed before the reveal"
                )
                self.findings.incomplete("truth-sealed", message, first)
            return results
        for version, truth in enumerate(state.truths, 1):
            with self.findings.catching("truth-malformed", truth.index):
                self._check_truth(version)
        with self.findings.catching("truth-malformed"):
            check_splits(self.examiner, self._sound_truths, self.findings)
        held = [submission for submission in state.submissions.values() if submission.opening != "awaited"]
        for checked in in_parallel(self._check_submission, held):
            for finding in checked.findings.as_list():
                self.findings.add(finding)
            results |= checked.results
            self.reports |= checked.reports
            advance(1)
        if self.findings.has(Unsupported.code) or self.findings.has(CannotRun.code):
            self._check_unscored_files()
        if self._is_opened:
            with self.findings.catching("predictions-malformed"):
                results = with_shared_scores(self.examiner, results)
        return results

    def _check_unscored_files(self) -> None:
        """Files that could not be scored here must still be the ones committed."""
        for commitment, (role, author) in self.examiner.state.openable().items():
            with self.findings.catching("input-damaged"):
                self.examiner.open(commitment, role, author).check_unread()

    def _check_truth(self, version: int) -> None:
        try:
            self.examiner.check_truth(version)
        except (Malformed, Refused) as error:
            if not self.examiner.state.is_public:  # even a file's name can leak the truth
                error.args = ("the sealed truth is missing, damaged, or not a truth under these rules",)
            raise
        self._sound_truths.append(version)

    def _check_submission(self, submission: SubmissionState) -> _Checked:
        checked, examiner = _Checked(), self.examiner
        with checked.findings.catching("predictions-malformed", submission.index):
            for score in submission.scores:
                if score.body.truth_version in self._sound_truths:
                    self._check_score(submission, score, checked)
            if self._is_opened:
                self._score_the_rest(submission, checked)
            if not checked.results:
                examiner.check_predictions(submission)
        return checked

    def _check_score(self, submission: SubmissionState, entry: Entry[Score], checked: _Checked) -> None:
        score, files, rules = entry.body, None, self.examiner.rules
        with checked.findings.catching("report-malformed", entry.index):
            files = self.examiner.report_files(score)
        if files is None:
            return
        report, attachments = self.examiner.compute_report(
            submission, score.truth_version, final=score.final, attachments=files.data
        )
        with checked.findings.catching("report-malformed", entry.index):
            recorded = _recorded_report(files, report, attachments)
            # Which release did the scoring is the one thing that a later release cannot recompute.
            report.provenance.evaluator_sha256 = recorded.provenance.evaluator_sha256
            if self._differences(report, recorded) and (doubt := self.examiner.task.doubt(rules, report, recorded)):
                why = f": {doubt}" if self.examiner.state.is_public else ""
                raise CannotRun(f"the score of {score.name} could not be confirmed{why}")
            self._compare(report, recorded, f"the report on {score.name}", entry, checked)
            # A score is rounded from the recorded report: a last bit of ours could tip the rounding.
            rounded = self.examiner.state.has_rounded_summary(final=score.final, index=entry.index)
            summary = rounded_summary(summary_of(recorded)) if rounded else summary_of(report)
            self._compare(summary, score.summary, f"the score of {score.name}", entry, checked)
            if score.final and self._is_opened:
                summary = summary_of(report)
            self._keep((submission.index, score.truth_version), report, summary, score.final, checked)

    @property
    def _is_opened(self) -> bool:
        return self.access == "auditor" or self.examiner.state.is_public

    def _score_the_rest(self, submission: SubmissionState, checked: _Checked) -> None:
        """Score what was left unscored, so that an operator cannot change the standings by omission."""
        versions = self.examiner.versions_unscored(submission, self.time)
        if task_of(self.examiner.rules).recomputed != "aggregate":
            for version in filter(self._sound_truths.__contains__, versions):
                report = self.examiner.compute_report(submission, version, final=True).report
                self._keep((submission.index, version), report, summary_of(report), True, checked)
        elif versions and not reasons_in_log(self.examiner.state, submission):
            message = f"{submission.name} has no results from its external scorer, so its place is unknown"
            checked.findings.incomplete("score-absent", message, submission.index)

    def _keep(self, key: tuple[int, int], report: Report, summary: Summary, final: bool, checked: _Checked) -> None:
        result = result_of(self.examiner.rules, report, summary, final)
        checked.results[key] = result._replace(recomputed=task_of(self.examiner.rules).recomputed)
        if self.keep_reports and self.examiner.state.is_public:
            checked.reports[key] = report

    def _differences(self, recomputed: Any, recorded: Any) -> list[Difference]:
        relative = relative_keys(self.examiner.rules)
        found = differences(msgspec.to_builtins(recomputed), msgspec.to_builtins(recorded), relative=relative)
        return list(map(Difference.brief, islice(found, _DIFFERENCES_SHOWN)))

    def _compare(self, recomputed: Any, recorded: Any, what: str, entry: Entry[Score], checked: _Checked) -> None:
        for difference in self._differences(recomputed, recorded):
            if self.examiner.state.is_public:
                message = f"{what} differs from the recomputed one at {difference.path}"
                values = {"expected": difference.expected, "found": difference.found}
                checked.findings.fail("score-mismatch", message, entry.index, **values)
            else:
                checked.findings.fail("score-mismatch", f"{what} differs from the recomputed one", entry.index)
                break


def _recorded_report(files: Committed, recomputed: Report, attachments: Files) -> Report:
    if attachments.keys() != files.data.keys():
        raise Malformed("the report lacks an attachment, or has one too many")
    return decode_report(files, limit=_REPORT_SLACK + 8 * len(encode_document(recomputed)))
