"""The two documents that a bundle adds to the log: its signed statement, and the standings."""

from typing import Literal

import msgspec

from evalledger.schemas.primitives import Count, Hex32, Name, Positive, Record, Text
from evalledger.schemas.report import Interval

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_PREFIX = "urn:evalledger:bundle:v"

CHECKPOINT = "checkpoint"
HEADERS = "headers.jsonl"
BODIES = "bodies.jsonl"
STANDINGS = "standings.json"
STANDINGS_CSV = "standings.csv"
README = "README.txt"
ENVELOPE = "statement.dsse.json"

Audience = Literal["public", "auditor"]
Order = Literal["blind", "adaptive", "open", "late", "not-blind"]


def artifact_member(sha256: str) -> str:
    return f"artifacts/{sha256}"


def opening_member(commitment: str) -> str:
    return f"openings/{commitment}.json"


class MemberDigest(Record):
    sha256: Hex32


class Member(Record):
    name: Text
    digest: MemberDigest


class Predicate(Record):
    """A bundle for an `auditor` opens the commitments of a benchmark that has not been revealed."""

    benchmark: Name
    audience: Audience


class Statement(Record, rename="camel"):
    """An in-toto statement whose subjects are all the other members of the bundle, sorted by name."""

    type: str = msgspec.field(name="_type")
    subject: list[Member]
    predicate_type: str
    predicate: Predicate


class Placing(Record):
    """One submission's place. `entry` is its index in the log, and `reasons` says why it has no rank."""

    name: Name
    entry: Count
    estimate: float | None
    ci95: Interval | None
    n: Count | None
    rank: Positive | None
    band: Positive | None
    order: Order
    reasons: list[str]


class PublishedStandings(Record):
    """`standings.json`: the placings under each version of the truth, oldest first."""

    standings: list[list[Placing]]
