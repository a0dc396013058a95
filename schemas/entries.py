"""The log's entries: a small public header, and one shape of body for each kind."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, field

from evalledger.schemas.manifest import Leak
from evalledger.schemas.primitives import (
    Count,
    Digest,
    Hex32,
    Name,
    Nonce,
    Positive,
    Record,
    Signature,
    Text,
    Time,
    VerifierKeyText,
)
from evalledger.schemas.report import Interval
from evalledger.schemas.v2.rules import Rules

ZERO_HASH = "0" * 64
LEDGER_SUBJECT = ZERO_HASH
OPERATOR = "operator"
KIND = "[a-z][a-z-]{0,31}"

Author = Annotated[
    str,
    Meta(
        pattern=r"^(operator(:[A-Za-z0-9][A-Za-z0-9._-]{0,127})?|[!-*,-~]{1,255}\+[0-9a-f]{8}\+[A-Za-z0-9+/]{44})$(?!\n)",
        description="`operator`, `operator:TEAM` for what the operator commits on a team's behalf, or a vkey",
    ),
]
Note = Annotated[str, Meta(max_length=1 << 20, description="a C2SP signed note")]


class Header(Record):
    """A leaf of the tree. `prev` is the leaf hash of the entry before, `body` the SHA-256 of this entry's body.

    `v` is the format of the body: that of the benchmark's rules, and 1 for the ledger's own entries.
    """

    body: Hex32
    index: Count
    kind: Annotated[str, Meta(pattern=rf"^{KIND}$(?!\n)")]
    prev: Hex32
    subject: Hex32
    time: Time
    v: Positive


class Body(Record):
    """Base of every entry's body. The nonce keeps a header from giving away a body that could otherwise be guessed."""

    kind: ClassVar[str]
    nonce: Nonce


class Genesis(Body):
    """Entry 0. `predecessor` is the last known checkpoint of a ledger that this one succeeds."""

    kind = "genesis"
    key: VerifierKeyText
    predecessor: Note | None


class Rotation(Body):
    """Hands the log to a new key. Both keys sign, over the history so far."""

    kind = "rotate"
    key: VerifierKeyText
    old_signature: Signature
    new_signature: Signature


class Anchor(Body):
    """Outside evidence that the tree of `size` entries existed.

    `evidence` is a base64 RFC 3161 reply, cosignature lines, or the id of a git commit.
    """

    kind = "anchor"
    size: Positive
    method: Literal["rfc3161", "witness", "git"]
    evidence: Annotated[str, Meta(min_length=1, max_length=1 << 20)]


class Publication(Body):
    """The rules of a benchmark. `manifest` names the file they were resolved from, if there was one."""

    kind = "publish"
    rules: Rules
    manifest: Digest | None


class TruthSeal(Body, omit_defaults=True):
    """The truth, fixed by its commitment. `accepted_leaks` is what the organiser knows the public part to give away."""

    kind = "truth"
    commitment: Hex32
    accepted_leaks: list[Leak] = field(default_factory=list)


class Amendment(Body, omit_defaults=True):
    """A corrected truth. Earlier versions and their standings remain."""

    kind = "amend"
    commitment: Hex32
    reason: Text
    accepted_leaks: list[Leak] = field(default_factory=list)


class Link(Body):
    """Another benchmark of this ledger has the same answers, so its scores count as feedback here too."""

    kind = "link"
    benchmark: Name


class Enrolled(Body):
    """Admits an author's key, and reserves a name for it."""

    kind = "enrol"
    name: Name
    author: VerifierKeyText


class Submission(Body):
    """Predictions, fixed by their commitment.

    `sequence` counts the author's submissions to this benchmark from 1, so none of them can be dropped unseen.
    `failure` is set when a sandboxed run gave no predictions. Authors other than the operator sign.
    """

    kind = "predictions"
    name: Name
    author: Author
    sequence: Positive
    commitment: Hex32
    hash_only: bool
    signature: Signature | None
    late: bool
    failure: Text | None


class AboutSubmission(Body):
    """An entry about the submission at index `submission`."""

    name: Name
    submission: Count


class Opened(AboutSubmission):
    """The operator has received the predictions that were committed by hash alone."""

    kind = "open"


class Withdrawal(AboutSubmission):
    kind = "withdraw"
    reason: Text
    signature: Signature | None


class Disqualification(AboutSubmission):
    kind = "disqualify"
    reason: Text


class Summary(Record):
    """All of a report that is public before the reveal."""

    estimate: float | None
    ci95: Interval | None
    n: Count
    failures: Count
    rank_eligible: bool


class Score(AboutSubmission):
    """A submission's score under one version of the truth, counted from 1. The commitment seals the full report."""

    kind = "score"
    truth_version: Positive
    final: bool
    summary: Summary
    commitment: Hex32


class Extension(Body):
    kind = "extend"
    closes_at: Time
    reason: Text


class Close(Body):
    kind = "close"


class Disclosure(Body):
    """The truth became known outside the ledger, at `occurred_at` if that was earlier than this entry.

    `recipient` is the age key of an auditor when the truth went to that auditor alone.
    """

    kind = "disclose"
    reason: Text
    occurred_at: Time | None
    recipient: Text | None


class Custody(Record):
    """Who held the truth, and how, in their own words. It is an attestation and proves nothing."""

    by: Text
    statement: Text


class Reveal(Body):
    """From here on, every commitment of the benchmark that the operator can open is public."""

    kind = "reveal"
    custody: Custody | None


LEDGER_BODIES: dict[str, type[Body]] = {body.kind: body for body in (Genesis, Rotation, Anchor)}
BENCHMARK_BODIES: dict[str, type[Body]] = {
    body.kind: body
    for body in (
        Publication,
        TruthSeal,
        Amendment,
        Link,
        Enrolled,
        Submission,
        Opened,
        Withdrawal,
        Disqualification,
        Score,
        Extension,
        Close,
        Disclosure,
        Reveal,
    )
}
BODIES = LEDGER_BODIES | BENCHMARK_BODIES
