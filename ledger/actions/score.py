"""Score submissions, and record the scores."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path

import msgspec

from evalledger.ledger.scorers.runners import writer_runner
from evalledger.ledger.store.sealed import Sealed
from evalledger.ledger.store.store import Store
from evalledger.ledger.store.writer import new_nonce
from evalledger.ledger.system.files import PathLike
from evalledger.ledger.system.progress import progress
from evalledger.schemas.entries import OPERATOR, Score
from evalledger.schemas.errors import BadInput, Malformed, Problem, Refused, Unconfirmed, listed
from evalledger.verify.common.parallel import in_parallel
from evalledger.verify.lifecycle.admission import admit_final_results, admit_scoring, rounded_summary
from evalledger.verify.lifecycle.manifest import OPENING_HOURS, RANKED_PER_TEAM, SUBMISSIONS_PER_DAY
from evalledger.verify.lifecycle.state import BenchmarkState, SubmissionState
from evalledger.verify.record.artifacts import DATA, REPORT
from evalledger.verify.record.codec import subject_of
from evalledger.verify.tasks.registry import task_of
from evalledger.verify.tasks.tables.task import VALUES_FILE
lazy from evalledger.ledger.inputs.cards import read_contract
lazy from evalledger.ledger.inputs.frozen import additions, frozen_changes
lazy from evalledger.ledger.inputs.readers import looks_like_region_results, takes_records
lazy from evalledger.ledger.inputs.records.settle import settled_values
lazy from evalledger.verify.results.examiner import REGION_RESULTS, Examiner, encode_document, summary_of
lazy from evalledger.verify.tasks.external.scorer import STALE_PROVENANCE, parse_region_results

_SCORES_PER_TRANSACTION = 1000


class Scoring(msgspec.Struct, kw_only=True):
    """How many scores were recorded, and whether they are final."""

    benchmark: str
    recorded: int
    final: bool
    notes: list[str]


class _Job(msgspec.Struct, kw_only=True):
    submission: SubmissionState
    truth_version: int
    attachments: dict[str, bytes]


def score(
    store: Store,
    benchmark: str,
    *,
    results: Mapping[str, PathLike] | None = None,
    allow_stale: bool = False,
    root: PathLike | None = None,
    yes: bool = False,
) -> Scoring:
    """Score whatever is not yet scored. With an external scorer, `results` names each submission's region results.

    Frozen files that are at hand, under `root` if given, must be unchanged. Once a deadline has passed, the first
    final scores need `close` or `yes`, so that a job which is meant to give feedback does not publish them.
    They also need `yes` while another benchmark with the same answers is open.
    """
    state = store.state(benchmark)
    time = store.now(state)
    admit_scoring(state, time)
    changes = frozen_changes(state.rules, store.public, frozen_roots(store, root)) if state.rules.frozen else []
    if changed := [change for change in changes if not change.missing]:
        message = "; ".join(f"{change.path} {change.message}" for change in changed[:20])
        raise Refused("frozen-changed", message, "Restore it, or name a folder that has the originals with --frozen.")
    if state.is_closed(time) and not (state.has_final_score or state.is_public):
        store.require_vault()
        require_opened(state, time)
        if not yes and (running := _open_twins(store, state)):
            raise Unconfirmed(
                f"{listed(running)} has the same answers and is still open, so its teams would learn from these"
                " final scores",
                "Publish the final scores?",
                "Close both before you score either.",
            )
        if not (state.close or yes):
            raise Unconfirmed(
                f"the deadline of {benchmark} has passed, so this would publish its final scores",
                "Publish the final scores?",
                f"Run `ledger close {benchmark}` if it is over.",
            )
    scoring = score_submissions(store, state, list(state.submissions.values()), time, results, allow_stale)
    scoring.notes += additions(state.rules, store.public, frozen_roots(store, root)) if state.rules.frozen else []
    store.release(store.state(benchmark))
    return scoring


def score_submissions(
    store: Store,
    state: BenchmarkState,
    submissions: list[SubmissionState],
    time: str,
    results: Mapping[str, PathLike] | None = None,
    allow_stale: bool = False,
) -> Scoring:
    examiner = Examiner(state, store.material, writer_runner)
    final, notes = state.scores_are_final(time), unopened_notes(state)
    due = [
        _Job(submission=each, truth_version=version, attachments={})
        for each in submissions
        for version in _versions_due(examiner, each, time)
    ]
    jobs = [job for job in due if not _is_withheld(state, job.submission, final)]
    if waiting := len({job.submission.index for job in due}) - len({job.submission.index for job in jobs}):
        why = "that do not count wait for the reveal" if final else "past a team's daily share get no feedback"
        notes.append(f"{waiting:,} submission(s) {why}, since each score tells something of the labels.")
    if task_of(state.rules).recomputed == "aggregate":
        jobs = _with_region_results(examiner, jobs, results or {}, allow_stale, notes)
    elif results:
        raise BadInput(f"{state.rules.id} is scored by the built-in scorer, and takes no region results")

    def compute(job: _Job) -> tuple[Sealed, Score]:
        submission, version = job.submission, job.truth_version
        with naming(submission):
            report, attachments = examiner.compute_report(
                submission,
                version,
                final=final,
                attachments=job.attachments,
                tell=lambda told: notes.extend(f"{submission.name} failed: {each}" for each in told),
            )
        files = {REPORT: encode_document(report), **{DATA + name: data for name, data in attachments.items()}}
        sealed, summary = store.seal(state, "report", files), summary_of(report)
        return sealed, Score(new_nonce(), submission.name, submission.index, version, final, summary, sealed.commitment)

    recorded = 0
    with progress("Scoring", len(jobs), shown=bool(jobs)) as advance:
        for start in range(0, len(jobs), _SCORES_PER_TRANSACTION):
            batch = []
            for scored in in_parallel(compute, jobs[start : start + _SCORES_PER_TRANSACTION]):
                batch.append(scored)
                advance(1)
            recorded += _record(store, state.rules.id, batch)
    return Scoring(benchmark=state.rules.id, recorded=recorded, final=final, notes=notes)


def _open_twins(store: Store, state: BenchmarkState) -> list[str]:
    return [
        other.rules.id
        for other in store.states()
        if (other.rules.id in state.linked or state.rules.id in other.linked) and not other.is_closed(store.now(other))
    ]


def frozen_roots(store: Store, root: PathLike | None) -> list[Path]:
    """The folders to look for frozen files in."""
    return [Path(root)] if root else [store.folder.parent, Path.cwd()]


def _record(store: Store, benchmark: str, batch: list[tuple[Sealed, Score]]) -> int:
    store.keep(store.state_for(benchmark), *(sealed for sealed, _ in batch))
    recorded = []
    with store.transaction() as transaction:
        sealed_final = batch[0][1].final and not store.state_for(benchmark).is_public
        whole = store.state(benchmark) if sealed_final else None
        for _, score in batch:
            state = whole or store.state_for(benchmark, score.name)
            if state.has_rounded_summary(final=score.final):  # asked under the lock, as a reveal may come between
                score.summary = rounded_summary(score.summary)
            try:
                state.apply(transaction.append(subject_of(benchmark), score, state))
                recorded.append(score.commitment)
            except Refused as refusal:
                if refusal.code != "already-scored":  # by another process, just now
                    raise
    store.release(store.state_for(benchmark), recorded)
    return len(recorded)


@contextmanager
def naming(submission: SubmissionState) -> Iterator[None]:
    """Add the submission's name to any error about its files."""
    try:
        yield
    except (Refused, Malformed) as error:
        remedy = "Restore the vault's files from a backup; `ledger verify` lists all that is damaged."
        raise Refused(error.code, f"{submission.name} (entry {submission.index}): {error}", remedy) from error


def unopened_notes(state: BenchmarkState) -> list[str]:
    names = [each.name for each in state.unopened()]
    rule = "They rank only if opened after the close, and before any final score or the reveal."
    return [f"Committed by hash alone and not opened: {listed(names)}. {rule}"] if names else []


def require_opened(state: BenchmarkState, time: str) -> None:
    """Refuse final results during the opening period. Rules of format 1 set none, and get the default."""
    admit_final_results(state, time, state.rules.opening_hours or OPENING_HOURS)


def _is_withheld(state: BenchmarkState, submission: SubmissionState, final: bool) -> bool:
    """Whether a score would tell too much of a sealed truth. Where the rules set no limit, the default one applies."""
    rules = state.rules
    if state.is_public:
        return False
    if final:
        # No reader can work out a score that an external scorer was never asked for.
        default = None if task_of(rules).recomputed == "aggregate" else RANKED_PER_TEAM
        return not state.counts(submission, rules.ranked_per_team or default)
    team = state.by_team.get(submission.author, [])
    place = bisect_left(team, submission.index, key=attrgetter("index")) - (rules.max_per_day or SUBMISSIONS_PER_DAY)
    return place >= 0 and team[place].time[:10] == submission.time[:10]


def _versions_due(examiner: Examiner, submission: SubmissionState, time: str) -> list[int]:
    state = examiner.state
    if state.scores_are_final(time):
        return examiner.versions_unscored(submission, time)
    latest = len(state.truths)
    return [latest] if submission.scorable and not submission.score_for(latest, False) else []


def _with_region_results(
    examiner: Examiner, jobs: list[_Job], results: Mapping[str, PathLike], allow_stale: bool, notes: list[str]
) -> list[_Job]:
    state, ready, unused = examiner.state, [], dict(results)
    for submission, version in ((job.submission, job.truth_version) for job in jobs):
        label = submission.name if submission.replaced_by is None else f"{submission.name}@{submission.index}"
        label += "" if version == len(state.truths) else f"#{version}"
        predictions = examiner.predictions(submission)
        if takes_records(state.rules):
            # A file that the operator entered for a team is the team's own word.
            values = predictions.files.data.get(VALUES_FILE) if version == 1 and submission.author == OPERATOR else None
            values = settled_values(unused.pop(label), state.rules, examiner.items) if label in results else values
            if values is None:
                notes.append(f"No values for {label}. Give the judge's with: --results {label}=FILE")
            else:
                ready.append(_Job(submission=submission, truth_version=version, attachments={VALUES_FILE: values}))
            continue
        data, file = None, label
        if label in results:
            file = str(unused.pop(label))
            data = read_contract(Path(file))
        elif version == 1 and not submission.signed:
            # The operator may commit the scorer's results as the submission. Nobody else grades their own work.
            data = own_region_results(predictions.files.data)
        if data is None:
            notes.append(f"No region results for {label}. Give them with: --results {label}=FILE")
            continue
        model = predictions.card.name if predictions.card else None
        parse_region_results(data, state.rules, examiner.items, model, file)
        job = _Job(submission=submission, truth_version=version, attachments={REGION_RESULTS: data})
        if label in results and not allow_stale and _is_stale(examiner, job):
            remedy = "A score is final. Mend the file, or pass --allow-stale to record it unranked."
            raise BadInput(
                Problem("does not repeat the model card's three hashes", file, path="$.provenance", remedy=remedy)
            )
        ready.append(job)
    if unused:
        raise BadInput(
            Problem(f"{name!r} is not a submission that awaits a score", str(unused[name])) for name in unused
        )
    return ready


def _is_stale(examiner: Examiner, job: _Job) -> bool:
    computed = examiner.compute_report(job.submission, job.truth_version, final=True, attachments=job.attachments)
    return STALE_PROVENANCE in computed.report.reasons


def own_region_results(data: Mapping[str, bytes]) -> bytes | None:
    """The one file of a submission, if it claims to be region results."""
    if len(data) != 1 or not (path := next(iter(data))).lower().endswith(".json"):
        return None
    return content if looks_like_region_results(content := data[path]) else None
