"""The leaderboard: every submission, with its place or with the reasons why it has none."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from evalledger.schemas.bundle import Placing, PublishedStandings
from evalledger.schemas.entries import Amendment, Summary
from evalledger.schemas.manifest import Comparison
from evalledger.schemas.report import Measurement
from evalledger.schemas.v2.rules import Metric, Rules
from evalledger.verify.lifecycle.state import BenchmarkState, Phase, SubmissionState
from evalledger.verify.results import ranks
from evalledger.verify.results.notes import standings_notes
from evalledger.verify.tasks.interface import Recomputed
from evalledger.verify.tasks.registry import task_label, task_of

Evidence = Literal["anchored", "self-asserted"]


class Result(NamedTuple):
    """A submission's score under one truth. `measurement` is there when paired bands may be drawn from it."""

    summary: Summary
    final: bool
    recomputed: Recomputed = "none"
    measurement: Measurement | None = None
    shared: Measurement | None = None
    """Of a partial submission: on the items that it shares with all others that cover as many."""


Results = dict[tuple[int, int], Result]
"""By the submission's index and the truth's version."""


class Row(Placing, kw_only=True):
    benchmark: str
    author: str
    by_operator: bool
    """The holder of the truth also made, or at least entered, this submission."""
    time: str
    scores_seen: int
    evidence: Evidence
    recomputed: Recomputed
    remarks: dict[str, str]
    """The recorded explanation of a failure, withdrawal or disqualification, by reason code."""
    rank_range: tuple[int, int] | None = None


class Standings(msgspec.Struct, kw_only=True):
    truth_version: int
    correction: str | None
    final: bool
    bands_by: Comparison
    rows: list[Row]
    notes: list[str]
    """Caveats on these ranks, such as that the benchmark closed early."""


class Leaderboard(msgspec.Struct, kw_only=True):
    benchmark: str
    title: str | None
    task: str
    metric: Metric | None
    phase: Phase
    standings: list[Standings]
    """Under each version of the truth, oldest first."""

    @property
    def rows(self) -> list[Row]:
        """The standings under the latest truth."""
        return self.standings[-1].rows

    def published(self) -> PublishedStandings:
        """The contents of `standings.json`: the part that is the same for every reader, whatever they trust."""
        fields = Placing.__struct_fields__
        return PublishedStandings(
            [[Placing(*(getattr(row, name) for name in fields)) for row in each.rows] for each in self.standings]
        )


def result_of(rules: Rules, report: Measurement, summary: Summary, final: bool) -> Result:
    return Result(summary, final, measurement=report if rules.comparison == "paired" else None)


def recorded_results(state: BenchmarkState) -> Results:
    # A final score always follows the interim one in the log, and so takes its place.
    return {
        (submission.index, score.body.truth_version): Result(score.body.summary, score.body.final)
        for submission in state.submissions.values()
        for score in submission.scores
    }


def leaderboard(state: BenchmarkState, results: Results, *, time: str, anchored_size: int = 0) -> Leaderboard:
    """Build the standings. `anchored_size` is how many entries a trusted anchor shows to have been in time."""
    rules, versions = state.rules, range(1, max(len(state.truths), 1) + 1)
    return Leaderboard(
        benchmark=rules.id,
        title=rules.title,
        task=task_label(rules),
        metric=rules.primary_metric,
        phase=state.phase(time),
        standings=[_standings(state, results, version, anchored_size) for version in versions],
    )


def notes_on(state: BenchmarkState, results: Results, version: int) -> list[str]:
    latest = max(((each.final, each.summary.n) for (_, of), each in results.items() if of == version), default=None)
    current = [each for (_, of), each in results.items() if of == version and latest and each.final == latest[0]]
    notes = standings_notes(state, version, None if latest is None else latest[1])
    return [*notes, *_coverage_notes(state.rules, current)]


def _standings(state: BenchmarkState, results: Results, version: int, anchored_size: int) -> Standings:
    scored = {index: result for (index, of), result in results.items() if of == version}
    final = any(result.final for result in scored.values())
    # Interim scores may come from other rows, and are never ranked beside final ones.
    scored = {index: result for index, result in scored.items() if result.final == final}
    rows = [_row(state, each, scored.get(index), anchored_size) for index, each in state.submissions.items()]
    ranked = [row for row in rows if not row.reasons]
    paired = final and state.is_public and state.rules.comparison == "paired"
    is_tiered = task_of(state.rules).ranks_partial
    places = ranks.tiered_places(state.rules, [_entrant(scored[row.entry], paired, is_tiered) for row in ranked])
    for row, place in zip(ranked, places, strict=True):
        row.rank, row.band, row.rank_range = place
    ranked.sort(key=lambda row: (row.rank, row.entry))
    truth = state.truths[version - 1].body if state.truths else None
    return Standings(
        truth_version=version,
        correction=truth.reason if isinstance(truth, Amendment) else None,
        final=final,
        bands_by="paired" if paired else "overlap",
        rows=ranked + [row for row in rows if row.reasons],
        notes=notes_on(state, results, version),
    )


def _entrant(result: Result, paired: bool, is_tiered: bool) -> ranks.Entrant:
    if is_tiered and result.summary.failures:
        # Its own estimate is of items that it chose, and so decides nothing.
        score = None if result.shared is None else (result.shared.estimate or 0, result.shared.ci95)
        return ranks.Entrant(result.summary.failures, score, result.shared if paired else None)
    return ranks.Entrant(0, (result.summary.estimate or 0, result.summary.ci95), result.measurement if paired else None)


def _coverage_notes(rules: Rules, results: list[Result]) -> Iterator[str]:
    partial = [each for each in results if each.summary.failures and each.summary.rank_eligible]
    if task_of(rules).ranks_partial and partial:
        yield (
            f"{len(partial):,} submission(s) cover only some items: more items rank first, and those with as many"
            " are compared on the items that they share, once the truth is public"
        )


def _row(state: BenchmarkState, submission: SubmissionState, result: Result | None, anchored_size: int) -> Row:
    reasons = reasons_in_log(state, submission)
    summary = result.summary if result else None
    if summary is None:
        if submission.scorable:
            reasons.append("unscored")
    elif not summary.rank_eligible:
        reasons.append("failures" if summary.failures else "model-card")
    elif summary.estimate is None:
        reasons.append("undefined")
    remarks = {} if submission.failure is None else {"failed": submission.failure}
    for code, mishap in (("withdrawn", submission.withdrawal), ("disqualified", submission.disqualification)):
        if mishap:
            remarks[code] = mishap.body.reason
    return Row(
        name=submission.name,
        entry=submission.index,
        estimate=summary.estimate if summary else None,
        ci95=summary.ci95 if summary else None,
        n=summary.n if summary else None,
        rank=None,
        band=None,
        order=state.order_of(submission),
        reasons=reasons,
        benchmark=state.rules.id,
        author=submission.author,
        by_operator=not submission.signed,
        time=submission.time,
        scores_seen=state.scores_seen(submission),
        evidence="anchored" if submission.index < anchored_size else "self-asserted",
        recomputed=result.recomputed if result else "none",
        remarks=remarks,
    )


def reasons_in_log(state: BenchmarkState, submission: SubmissionState) -> list[str]:
    """The reasons for leaving a submission unranked that follow from the log alone, such as that it was late."""
    order = state.order_of(submission)
    applies = {
        "failed": submission.failure is not None,
        "unopened": submission.opening == "awaited",
        "opened-late": submission.opening == "too-late",
        "replaced": submission.replaced_by is not None,
        "withdrawn": submission.withdrawal is not None,
        "disqualified": submission.disqualification is not None,
        "late": order == "late",
        "not-blind": order == "not-blind",
        "superseded": state.contends(submission) and not state.counts(submission, state.rules.ranked_per_team),
    }
    return [reason for reason, holds in applies.items() if holds]
