"""Scores on the items that submissions share, for a task whose submissions may cover only some."""

from collections.abc import Sequence
from itertools import groupby

from evalledger.schemas.report import Measurement
from evalledger.verify.results.examiner import Examiner
from evalledger.verify.results.standings import Results, reasons_in_log
from evalledger.verify.tasks.interface import Candidate
from evalledger.verify.tasks.registry import task_of


def on_shared_items(examiner: Examiner, submissions: Sequence[int], version: int) -> list[Measurement]:
    """The final measurement of each of these submissions, given by index, on the items that all of them cover."""
    files = [examiner.predictions(examiner.state.submissions[index]).files.data for index in submissions]
    shared = task_of(examiner.rules).on_shared_items(examiner.rules, examiner.items, files)
    return [examiner.scorer(version).score(Candidate(each)).measurement for each in shared]


def with_shared_scores(examiner: Examiner, results: Results) -> Results:
    """Add what the standings need to compare partial submissions. The commitments must be open."""
    state, results = examiner.state, dict(results)
    if not task_of(state.rules).ranks_partial:
        return results
    for version in range(1, len(state.truths) + 1):
        ranked = {
            index: result.summary
            for (index, of), result in sorted(results.items())
            if of == version
            and result.final
            and result.summary.rank_eligible
            and result.summary.estimate is not None
            and not reasons_in_log(state, state.submissions[index])
        }
        in_order = sorted(ranked, key=lambda index: ranked[index].failures)
        for left_out, members in groupby(in_order, key=lambda index: ranked[index].failures):
            if len(tier := list(members)) > 1 and left_out:
                for index, shared in zip(tier, on_shared_items(examiner, tier, version), strict=True):
                    results[index, version] = results[index, version]._replace(shared=shared)
    return results
