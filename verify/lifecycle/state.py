"""The state of a benchmark and its submissions, rebuilt by applying its log entries in order."""

import sys
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

import msgspec

from evalledger.schemas.bundle import Order
from evalledger.schemas.entries import (
    OPERATOR,
    AboutSubmission,
    Amendment,
    Body,
    Close,
    Disclosure,
    Disqualification,
    Enrolled,
    Extension,
    Header,
    Link,
    Opened,
    Publication,
    Reveal,
    Score,
    Submission,
    TruthSeal,
    Withdrawal,
)
from evalledger.schemas.opening import Role
from evalledger.schemas.primitives import Digest
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.record.codec import Entry

Phase = Literal["published", "open", "closed", "revealed"]
OpeningStatus = Literal["held", "awaited", "too-late"]


class SubmissionState(msgspec.Struct, gc=False):
    index: int
    name: str
    author: str
    packed: bytes
    """The commitment and the time. As two strings they would be almost half of a large audit's memory."""
    late: bool
    failure: str | None
    scores_seen: int
    opening: OpeningStatus
    """`awaited` while only the commitment is known; `too-late` if it was opened after a final score or the reveal."""
    replaced_by: int | None = None
    retired: bool = False
    """Withdrawn or disqualified before the close, which passes its place to its team's earlier submission."""
    withdrawal: Entry[Withdrawal] | None = None
    disqualification: Entry[Disqualification] | None = None
    scores: tuple[Entry[Score], ...] = ()

    @classmethod
    def of(cls, entry: Entry[Submission], scores_seen: int = 0) -> SubmissionState:
        body = entry.body
        packed = bytes.fromhex(body.commitment) + entry.time.encode()
        opening: OpeningStatus = "awaited" if body.hash_only else "held"
        return cls(
            entry.index, body.name, sys.intern(body.author), packed, body.late, body.failure, scores_seen, opening
        )

    @property
    def commitment(self) -> str:
        return self.packed[:32].hex()

    @property
    def time(self) -> str:
        return self.packed[32:].decode()

    @property
    def signed(self) -> bool:
        return is_key(self.author)

    @property
    def scorable(self) -> bool:
        return self.opening != "awaited" and self.failure is None

    def score_for(self, truth_version: int, final: bool) -> Entry[Score] | None:
        return next((s for s in self.scores if (s.body.truth_version, s.body.final) == (truth_version, final)), None)


def is_key(author: str) -> bool:
    """Whether an author is a public key. The operator and its teams have no '+' in their names."""
    return "+" in author


@dataclass(slots=True)
class BenchmarkState:
    """A benchmark's entries so far. The rules need only those that `lookup_keys` selects, so a writer loads those."""

    publication: Entry[Publication]
    rules: Rules = field(init=False)
    events: list[Entry[Body]] = field(default_factory=list)
    """The entries that concern the whole benchmark, the publication included."""
    truths: list[Entry[TruthSeal | Amendment]] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)
    """The other benchmarks that have the same answers."""
    linked_scores: list[int] = field(default_factory=list)
    """The indexes of their scores, in order. Whoever reads the log fills these in, from the headers."""
    closes_at: str | None = None
    close: Entry[Close] | None = None
    disclosures: list[Entry[Disclosure]] = field(default_factory=list)
    leaked_at: str | None = None
    """The earliest time at which a disclosure says that the truth got out."""
    reveal: Entry[Reveal] | None = None
    submissions: dict[int, SubmissionState] = field(default_factory=dict)
    current: dict[str, SubmissionState] = field(default_factory=dict)
    """The latest submission under each name."""
    by_team: dict[str, list[SubmissionState]] = field(default_factory=dict)
    """The submissions of each author other than the operator, oldest first."""
    reserved: dict[str, str] = field(default_factory=dict)
    enrolled: dict[str, str] = field(default_factory=dict)
    sequences: dict[str, int] = field(default_factory=dict)
    scores_published: int = 0
    has_final_score: bool = False

    def __post_init__(self) -> None:
        self.events.append(self.publication)
        self.rules = self.publication.body.rules
        self.closes_at = self.rules.closes_at

    @property
    def publication_hash(self) -> str:
        return self.publication.leaf.hex()

    @property
    def is_public(self) -> bool:
        """Whether truth, predictions and full reports are open to everyone."""
        return self.reveal is not None or self.rules.visibility == "public"

    @property
    def first_exposure(self) -> Entry[Disclosure | Reveal] | None:
        """The first entry that lets the truth out. No disclosure can follow the reveal."""
        return self.disclosures[0] if self.disclosures else self.reveal

    def is_closed(self, time: str) -> bool:
        return bool(self.close or self.reveal or (self.closes_at and time >= self.closes_at))

    def scores_are_final(self, time: str) -> bool:
        return self.is_public or self.is_closed(time)

    def has_rounded_summary(self, *, final: bool, index: int = sys.maxsize) -> bool:
        """Whether a score at this place in the log, by default its end, is rounded to keep the truth sealed."""
        sealed = self.rules.visibility != "public" and (self.reveal is None or index < self.reveal.index)
        return not final or (sealed and self.rules.rules_version > 1)

    def phase(self, time: str) -> Phase:
        if self.reveal:
            return "revealed"
        if self.is_closed(time):
            return "closed"
        return "open" if self.truths or self.rules.prospective else "published"

    def owner_of(self, name: str) -> str | None:
        return self.current[name].author if name in self.current else self.reserved.get(name)

    def order_of(self, submission: SubmissionState) -> Order:
        exposure = self.first_exposure
        if (exposure and submission.index > exposure.index) or (self.leaked_at and submission.time >= self.leaked_at):
            return "not-blind"
        if submission.late:
            return "late"
        if self.rules.visibility == "public":
            return "open"
        return "adaptive" if self.scores_seen(submission) else "blind"

    def scores_seen(self, submission: SubmissionState) -> int:
        """How many scores of this truth were public when the submission was made."""
        return submission.scores_seen + bisect_left(self.linked_scores, submission.index)

    def contends(self, submission: SubmissionState) -> bool:
        """Whether it is among those from which its team's ranked submissions are taken."""
        out = submission.failure is not None or submission.replaced_by is not None or submission.retired
        return not out and self.order_of(submission) not in ("late", "not-blind")

    def counts(self, submission: SubmissionState, per_team: int | None) -> bool:
        """Whether it is one of its team's last `per_team` contenders. No team can change that after the close."""
        if not self.contends(submission):
            return False
        if per_team is None or submission.author == OPERATOR:
            return True
        latest = islice(filter(self.contends, reversed(self.by_team[submission.author])), per_team)
        return any(each is submission for each in latest)

    def unopened(self) -> list[SubmissionState]:
        """The hash-only submissions that would rank if they were opened now."""
        awaited = (each for each in self.current.values() if each.opening == "awaited")
        remaining = (each for each in awaited if not (each.withdrawal or each.disqualification))
        return [each for each in remaining if self.counts(each, self.rules.ranked_per_team)]

    def published_artifacts(self) -> list[Digest]:
        rules = self.rules
        named = (rules.items, rules.frozen, self.publication.body.manifest, *rules.development_truth.values())
        return [digest for digest in named if digest]

    def openable(self) -> dict[str, tuple[Role, str]]:
        """The role and author of every commitment whose opening the operator must hold."""
        found: dict[str, tuple[Role, str]] = {truth.body.commitment: ("truth", OPERATOR) for truth in self.truths}
        for submission in self.submissions.values():
            if submission.opening != "awaited":
                found[submission.commitment] = ("predictions", submission.author)
                found.update((score.body.commitment, ("report", OPERATOR)) for score in submission.scores)
        return found

    def apply(self, entry: Entry[Any]) -> None:
        """Update the state with an entry that the rules have admitted."""
        body = entry.body
        if isinstance(body, Submission):
            self._add_submission(entry)
        elif isinstance(body, AboutSubmission):
            self._annotate(self.submissions[body.submission], entry)
        elif isinstance(body, Enrolled):
            self.reserved[body.name], self.enrolled[body.author] = body.author, body.name
        else:
            self._add_event(entry)

    def _add_submission(self, entry: Entry[Submission]) -> None:
        body, submission = entry.body, SubmissionState.of(entry, self.scores_published)
        if earlier := self.current.get(body.name):
            earlier.replaced_by = entry.index
        self.submissions[entry.index] = self.current[body.name] = submission
        self.sequences[submission.author] = body.sequence
        if submission.author != OPERATOR:
            self.by_team.setdefault(submission.author, []).append(submission)

    def _annotate(self, submission: SubmissionState, entry: Entry[Any]) -> None:
        if isinstance(entry.body, (Withdrawal, Disqualification)):
            submission.retired |= not self.is_closed(entry.time)
        match entry.body:
            case Opened():
                submission.opening = "too-late" if self.has_final_score or self.reveal else "held"
            case Withdrawal():
                submission.withdrawal = entry
            case Disqualification():
                submission.disqualification = entry
            case Score(final=final):
                submission.scores += (entry,)
                self.scores_published += 1
                self.has_final_score |= final

    def _add_event(self, entry: Entry[Any]) -> None:
        self.events.append(entry)
        match entry.body:
            case TruthSeal() | Amendment():
                self.truths.append(entry)
            case Link(benchmark=benchmark):
                self.linked.append(benchmark)
            case Extension(closes_at=closes_at):
                self.closes_at = closes_at
            case Close():
                self.close = entry
            case Disclosure(occurred_at=occurred_at):
                self.disclosures.append(entry)
                self.leaked_at = min(filter(None, (self.leaked_at, occurred_at)), default=None)
            case Reveal():
                self.reveal = entry


def format_of(state: BenchmarkState | None, body: Body) -> int:
    """The `v` of an entry's header. A benchmark ends in the format that it was published in."""
    if isinstance(body, Publication):
        return body.rules.rules_version
    return state.rules.rules_version if state else 1


def lookup_keys(body: Body) -> tuple[str | None, str | None]:
    """The name and the author that an entry concerns.

    To judge it, the rules need the benchmark's entries with no name, those with its name, and its author's enrolment
    and latest submissions. Only the reveal, and final scores before it, need all of the benchmark's entries.
    """
    return getattr(body, "name", None), getattr(body, "author", None)


def derived_columns(position: int, nodes: bytes, header: Header, body: Body) -> tuple[Any, ...]:
    """The database's look-up columns for an entry: all that it stores besides the bytes."""
    name, author = lookup_keys(body)
    return (position, nodes, header.subject, header.kind, name, author)
