"""Accept or refuse each log entry: a late submission, one over a limit, an early score or reveal, and the rest."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from evalledger.commitments.keys import parse_vkey
from evalledger.schemas.entries import (
    AboutSubmission,
    Amendment,
    Body,
    Close,
    Disclosure,
    Disqualification,
    Enrolled,
    Extension,
    Link,
    Opened,
    Publication,
    Reveal,
    Score,
    Submission,
    Summary,
    TruthSeal,
    Withdrawal,
)
from evalledger.schemas.errors import Malformed, Refused, listed
from evalledger.schemas.primitives import format_time
from evalledger.verify.lifecycle.manifest import incoherences
from evalledger.verify.lifecycle.state import BenchmarkState, SubmissionState, is_key
from evalledger.verify.record.codec import is_real_time, subject_of, submission_message, withdrawal_message
from evalledger.verify.tasks.registry import task_of

BAD_SIGNATURE = "the author's signature is missing or does not hold"
PUBLIC_DIGITS = 4
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)
MAX_TRUTH_VERSIONS = 100  # each one has every submission scored again


class Authorship(NamedTuple):
    """An author's key, the message that they must have signed, and the signature given."""

    author: str
    message: bytes
    signature: str | None

    def holds(self) -> bool:
        try:
            return parse_vkey(self.author).verifies(self.message, bytes.fromhex(self.signature or ""))
        except Malformed:
            return False


def admit(
    state: BenchmarkState | None,
    subject: str,
    time: str,
    body: Body,
    holds: Callable[[Authorship], bool] = Authorship.holds,
) -> None:
    """Raise `Refused` unless `body` may be recorded at `time`, or `Unsupported` for rules of a later release."""
    if isinstance(body, Publication):
        _publication(state, subject, time, body)
    elif state is None:
        raise Refused("unpublished", "the benchmark has not been published")
    elif (claim := authorship(state, body)) and not holds(claim):
        remedy = (
            "Only its author can withdraw it. The operator can disqualify." if isinstance(body, Withdrawal) else None
        )
        raise Refused("author-signature", BAD_SIGNATURE, remedy)
    else:
        _RULES[type(body)](state, time, body)


def authorship(state: BenchmarkState, body: Body) -> Authorship | None:
    """The signature to check on an entry. None for the operator's own, which neither needs nor has one."""
    if isinstance(body, Submission) and (body.signature is not None or is_key(body.author)):
        message = submission_message(
            publication=state.publication_hash,
            name=body.name,
            author=body.author,
            sequence=body.sequence,
            commitment=body.commitment,
            hash_only=body.hash_only,
        )
        return Authorship(body.author, message, body.signature)
    if isinstance(body, Withdrawal) and ((submission := _target(state, body)).signed or body.signature is not None):
        message = withdrawal_message(
            publication=state.publication_hash,
            commitment=submission.commitment,
            submission=submission.index,
            reason=body.reason,
        )
        return Authorship(submission.author, message, body.signature)
    return None


def admit_attempt(state: BenchmarkState, time: str, *, name: str, author: str, late: bool) -> None:
    """Refuse a late submission that is not marked late, and one that breaks the rules on enrolment, names or limits.

    These checks need no predictions, so they can be made before a model is run or a file is uploaded.
    """
    rules, closed = state.rules, state.is_closed(time)
    if not state.truths and not rules.prospective:
        raise Refused(
            "truth-not-sealed", "predictions need sealed truth", f"Run: ledger commit truth {rules.id} TRUTH_FILE"
        )
    if closed and not late:
        raise Refused(
            "late-undeclared",
            f"{rules.id} is closed, and {name} is not marked as late",
            "With --late it is recorded and scored, but never ranked.",
        )
    if late and not closed:
        raise Refused("late-misdeclared", f"{name} is marked as late while {rules.id} is open")
    if is_key(author) and rules.enrolment != "open" and author not in state.enrolled:
        raise Refused("not-enrolled", f"this key is not enrolled in {rules.id}", "Send your key to the organiser.")
    if state.owner_of(name) not in (None, author):
        raise Refused("name-taken", f"the name {name} belongs to another author", "Choose another name.")
    if name in state.current and (closed or state.disclosures):
        raise Refused(
            "replacement-closed", f"{name} cannot be replaced after the close or a disclosure", "Choose another name."
        )
    if rules.max_submissions and state.sequences.get(author, 0) >= rules.max_submissions:
        raise Refused(
            "too-many-submissions",
            f"{author} has made the {rules.max_submissions} submission(s) that {rules.id} allows each author",
            None if is_key(author) else "To commit on a team's behalf, name the team with --author.",
        )
    if rules.max_per_day and not closed:
        recent = state.by_team.get(author, [])[-rules.max_per_day :]
        if len(recent) == rules.max_per_day and recent[0].time[:10] == time[:10]:
            message = f"{author} has made the {rules.max_per_day} submission(s) that {rules.id} allows in a day"
            raise Refused("daily-limit", message, "The next day begins at 00:00 UTC.")


def admit_final_results(state: BenchmarkState, time: str, opening_hours: int | None) -> None:
    """Refuse the first final score or the reveal during the opening period, since it shuts out what is unopened."""
    if opening_hours is None or state.has_final_score or state.is_public or not (unopened := state.unopened()):
        return
    closed = min(filter(None, (time, state.closes_at, state.close.time if state.close else None)))
    period = timedelta(hours=opening_hours)
    if datetime.fromisoformat(time) - datetime.fromisoformat(closed) < period:
        names = listed([each.name for each in unopened])
        first = "" if state.is_closed(time) else f"Run `ledger close {state.rules.id}` first. "
        raise Refused(
            "opening-period",
            f"{names} committed by hash alone, and may open for {opening_hours} hours from the close",
            f"{first}Try again once they have opened, or from {_after(closed, period)}.",
        )


def _after(time: str, period: timedelta) -> str:
    return format_time(min(datetime.fromisoformat(time), _END_OF_TIME - period) + period)[:19] + "Z"


def rounded_summary(summary: Summary) -> Summary:
    """Round a score of a sealed truth, since its full digits can leak labels."""

    def rounded(value: float) -> float:
        return float(f"{value:.{PUBLIC_DIGITS}g}")

    estimate = None if summary.estimate is None else rounded(summary.estimate)
    ci95 = None if summary.ci95 is None else (rounded(summary.ci95[0]), rounded(summary.ci95[1]))
    return Summary(estimate, ci95, summary.n, summary.failures, summary.rank_eligible)


def _publication(state: BenchmarkState | None, subject: str, time: str, body: Publication) -> None:
    rules = body.rules
    if state is not None:
        raise Refused("duplicate-publication", f"{rules.id} is already published", "Rules are final. Use a new id.")
    if subject != subject_of(rules.id):
        raise Refused("subject-mismatch", f"the publication of {rules.id} is filed under another id")
    for field, message in incoherences(rules):
        raise Refused("rules-incoherent", f"{field}: {message}")
    if rules.closes_at and rules.closes_at <= time:
        raise Refused("deadline-passed", f"the deadline {rules.closes_at} has already passed")


def _truth(state: BenchmarkState, time: str, body: TruthSeal) -> None:
    if state.truths:
        raise Refused("truth-already-sealed", "the truth is already sealed", "To correct it, use: ledger amend")
    if state.rules.prospective and not state.is_closed(time):
        raise Refused("truth-too-early", "a prospective benchmark takes its truth after the close")


def _amendment(state: BenchmarkState, time: str, body: Amendment) -> None:
    _require_truth(state)
    if len(state.truths) >= MAX_TRUTH_VERSIONS:
        raise Refused("too-many-corrections", f"a truth has at most {MAX_TRUTH_VERSIONS} versions", "Use a new id.")


def _link(state: BenchmarkState, time: str, body: Link) -> None:
    if body.benchmark == state.rules.id or body.benchmark in state.linked:
        raise Refused("link-repeated", f"the scores of {body.benchmark} already count here")


def _enrolment(state: BenchmarkState, time: str, body: Enrolled) -> None:
    try:
        parse_vkey(body.author)
    except Malformed as error:
        raise Refused("author-invalid", str(error)) from error
    if body.author in state.enrolled:
        raise Refused("already-enrolled", f"this key is already enrolled, as {state.enrolled[body.author]}")
    if state.owner_of(body.name) not in (None, body.author):
        raise Refused("name-taken", f"the name {body.name} belongs to another author", "Choose another name.")


def _submission(state: BenchmarkState, time: str, body: Submission) -> None:
    if body.failure is not None and is_key(body.author):
        raise Refused("failure-unsigned", "only the operator's own submissions can be recorded as failed")
    admit_attempt(state, time, name=body.name, author=body.author, late=body.late)
    due = state.sequences.get(body.author, 0) + 1
    if body.sequence != due:
        code = "sequence-gap" if body.sequence > due else "sequence-replayed"
        raise Refused(code, f"this is the author's submission number {body.sequence}, but number {due} is due")
    if body.hash_only and (body.late or body.failure is not None or state.is_public):
        raise Refused("hash-only-refused", "only predictions made on time against sealed truth can go by hash alone")


def _opening(state: BenchmarkState, time: str, body: Opened) -> None:
    if _target(state, body).opening != "awaited":
        raise Refused("already-opened", f"{body.name} does not need opening")
    if not state.is_closed(time):
        raise Refused("opened-too-early", "predictions committed by hash alone are opened after the close")


def _withdrawal(state: BenchmarkState, time: str, body: Withdrawal) -> None:
    if _target(state, body).withdrawal:
        raise Refused("already-withdrawn", f"{body.name} is already withdrawn")


def _disqualification(state: BenchmarkState, time: str, body: Disqualification) -> None:
    if _target(state, body).disqualification:
        raise Refused("already-disqualified", f"{body.name} is already disqualified")


def admit_scoring(state: BenchmarkState, time: str) -> None:
    """Refuse to score without a truth, or while submissions are open and there is no feedback."""
    if not task_of(state.rules).is_scored:
        raise Refused("nothing-to-score", "task none puts files in order and has no score")
    _require_truth(state)
    if not state.scores_are_final(time) and state.rules.feedback == "none":
        raise Refused(
            "still-open",
            f"{state.rules.id} gives no scores while submissions are open",
            f"Run: ledger close {state.rules.id}",
        )


def _score(state: BenchmarkState, time: str, body: Score) -> None:
    admit_scoring(state, time)
    submission = _target(state, body)
    if not submission.scorable:
        raise Refused("not-scorable", f"{body.name} has no predictions to score")
    if body.truth_version > len(state.truths):
        raise Refused("truth-version-unknown", f"there is no truth version {body.truth_version}")
    if body.final != state.scores_are_final(time):
        raise Refused("score-stage", "scores are interim before the close and final after it", "Score again.")
    if state.has_rounded_summary(final=body.final) and body.summary != rounded_summary(body.summary):
        raise Refused("score-not-rounded", f"a score of a sealed truth has at most {PUBLIC_DIGITS} significant digits")
    if body.final and not state.is_public and state.rules.rules_version > 1:
        if not state.counts(submission, state.rules.ranked_per_team):
            raise Refused("score-too-early", f"{body.name} does not count, so its score waits for the reveal")
        admit_final_results(state, time, state.rules.opening_hours)
    if submission.score_for(body.truth_version, body.final):
        raise Refused("already-scored", f"{body.name} already has this score")


def _extension(state: BenchmarkState, time: str, body: Extension) -> None:
    _require_real_time(body.closes_at)
    if state.is_closed(time):
        raise Refused("extension-closed", "a closed benchmark is never extended")
    if state.closes_at is None or body.closes_at <= state.closes_at:
        raise Refused("extension-not-later", f"an extension must follow the deadline ({state.closes_at or 'none'})")


def _close(state: BenchmarkState, time: str, body: Close) -> None:
    if state.close or state.reveal:
        raise Refused("already-closed", f"{state.rules.id} is already closed")


def _disclosure(state: BenchmarkState, time: str, body: Disclosure) -> None:
    _require_sealed(state)
    if body.occurred_at:
        _require_real_time(body.occurred_at)
        if body.occurred_at > time:
            raise Refused("disclosure-in-future", "a disclosure cannot be dated later than its entry")


def _reveal(state: BenchmarkState, time: str, body: Reveal) -> None:
    _require_sealed(state)
    _require_truth(state)
    admit_final_results(state, time, state.rules.opening_hours)


def _target(state: BenchmarkState, body: AboutSubmission) -> SubmissionState:
    submission = state.submissions.get(body.submission)
    if submission is None or submission.name != body.name:
        raise Refused("submission-unknown", f"entry {body.submission} is not a submission named {body.name}")
    return submission


def _require_truth(state: BenchmarkState) -> None:
    if not state.truths:
        when = "After the close, run" if state.rules.prospective else "Run"
        remedy = f"{when}: ledger commit truth {state.rules.id} TRUTH_FILE"
        raise Refused("truth-not-sealed", "no truth is sealed yet", remedy)


def _require_sealed(state: BenchmarkState) -> None:
    if state.is_public:
        raise Refused("already-public", f"the truth of {state.rules.id} is already public")


def _require_real_time(text: str) -> None:
    if not is_real_time(text):
        raise Refused("time-invalid", f"there is no such time as {text}")


_RULES: dict[type[Body], Callable[[BenchmarkState, str, Any], None]] = {
    TruthSeal: _truth,
    Amendment: _amendment,
    Link: _link,
    Enrolled: _enrolment,
    Submission: _submission,
    Opened: _opening,
    Withdrawal: _withdrawal,
    Disqualification: _disqualification,
    Score: _score,
    Extension: _extension,
    Close: _close,
    Disclosure: _disclosure,
    Reveal: _reveal,
}
