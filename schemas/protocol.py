"""The HTTP API's requests and replies. None of them is part of the log."""

from typing import Annotated

from msgspec import Meta

from evalledger.schemas.primitives import Count, Hex32, Name, Positive, Record, Signature, Text, VerifierKeyText

API = "api/v1"
MAX_REQUEST_BYTES = 32 << 10


class SubmissionRequest(Record):
    """The fields of the entry that its author signs. `late` signs for an entry after the close, if it comes to that."""

    name: Name
    author: VerifierKeyText
    sequence: Positive
    commitment: Hex32
    hash_only: bool
    signature: Signature
    late: Signature | None = None


class OpeningRequest(Record):
    """Hands over the predictions that entry `submission` committed by hash alone."""

    name: Name
    submission: Count
    signature: Signature


class WithdrawalRequest(Record):
    name: Name
    submission: Count
    reason: Text
    signature: Signature


SignedRequest = SubmissionRequest | OpeningRequest | WithdrawalRequest


class ProvenEntry(Record):
    """An entry's exact text, and its inclusion proof from the leaf upward."""

    header: str
    body: str
    proof: Annotated[list[bytes], Meta(max_length=63)]


class Excerpt(Record):
    """Some entries in the order of the log, each proven under `checkpoint`."""

    checkpoint: str
    entries: list[ProvenEntry]


class BenchmarkExcerpt(Excerpt):
    """The entries about a whole benchmark, a name and an author. `first_score` shows that scores are out."""

    first_score: ProvenEntry | None
    max_upload_bytes: Positive


class ErrorDetails(Record):
    code: Annotated[str, Meta(pattern=r"^[a-z][a-z-]{0,63}$(?!\n)")]
    message: str
    remedy: str | None


class ErrorReply(Record):
    error: ErrorDetails
