"""Encode and decode log entries, and the messages that keys sign. Each value has exactly one encoding."""

import re
from datetime import datetime
from functools import cache

import msgspec

from evalledger.commitments.canonical import canonical_json, canonical_json_without_floats
from evalledger.commitments.digests import sha256_hex
from evalledger.schemas.entries import (
    BODIES,
    KIND,
    LEDGER_SUBJECT,
    Amendment,
    Body,
    Header,
    Link,
    Publication,
    Score,
    TruthSeal,
)
from evalledger.schemas.errors import Malformed, Unsupported
from evalledger.schemas.primitives import FORMAT_VERSION, HEX32, TIME, is_of_later_release
from evalledger.schemas.v1 import rules as v1

MAX_HEADER_BYTES = 1 << 10
MAX_BODY_BYTES = 32 << 20


_DECODE_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)
_decode_header = msgspec.json.Decoder(Header).decode
_BODIES_OF_FORMAT = {
    1: {kind: body for kind, body in BODIES.items() if body is not Link} | {Publication.kind: v1.Publication},
    2: BODIES,
}
_decoder_of = cache(msgspec.json.Decoder)  # building them all would slow the start of every command
# One pass proves a header both valid and canonical, in half the time. What it does not match is judged the long way.
_USUAL_HEADER = re.compile(
    f'{{"body":"({HEX32})","index":(0|[1-9][0-9]{{0,14}}),"kind":"({KIND})",'
    f'"prev":"({HEX32})","subject":"({HEX32})","time":"({TIME})","v":([1-{FORMAT_VERSION}])}}'
).fullmatch
_WITH_FLOATS = (Publication, v1.Publication, Score)


class Entry[B: Body](msgspec.Struct, frozen=True, gc=False):
    index: int
    time: str
    leaf: bytes
    body: B


class _Versioned(msgspec.Struct):
    v: int


class _RuleVersions(msgspec.Struct):
    rules_version: int
    scorer_version: int = 1


class _VersionedPublication(msgspec.Struct):
    rules: _RuleVersions


def is_real_time(time: str) -> bool:
    """Whether this `Time` is a valid date and time of day."""
    try:
        return datetime.fromisoformat(time).hour == int(time[11:13])  # Python accepts 24:00
    except ValueError:
        return False


def subject_of(benchmark: str) -> str:
    return sha256_hex(benchmark.encode(errors="replace"))


def timeline_of(subject: str, version: int) -> str:
    """The group of entries within which times never decrease. From format 2 each benchmark has its own."""
    return subject if version > 1 else LEDGER_SUBJECT


def encode_header(header: Header) -> bytes:
    return canonical_json_without_floats(header)


def decode_header(data: bytes) -> Header:
    """Raises `Malformed` unless `data` is a canonical header, and `Unsupported` if it is of a later format."""
    if match := _USUAL_HEADER(data.decode("latin-1")):
        body, index, kind, prev, subject, time, version = match.groups()
        return Header(body, int(index), kind, prev, subject, time, int(version))
    try:
        header = _decode_header(data)
    except _DECODE_ERRORS as error:
        _require_known_version(data)
        raise Malformed(f"not a header: {error}") from error
    if header.v > FORMAT_VERSION:
        _require_known_version(data)
    if canonical_json_without_floats(header) != data:
        raise Malformed("the header is not canonical JSON")
    return header


def encode_body(body: Body) -> bytes:
    return canonical_json(body) if type(body) in _WITH_FLOATS else canonical_json_without_floats(body)


def decode_body(kind: str, data: bytes, version: int) -> Body:
    """Raises `Malformed` unless `data` is a canonical body of that kind and format, `Unsupported` for a later one."""
    body = _decode_body(kind, data, version)
    if encode_body(body) != data:
        raise Malformed("the body is not canonical JSON")
    return body.upgraded() if isinstance(body, v1.Publication) else body


def parse_body(kind: str, data: bytes, version: int) -> Body:
    """As `decode_body`, for a reader that leaves the spelling to the audit."""
    body = _decode_body(kind, data, version)
    return body.upgraded() if isinstance(body, v1.Publication) else body


def _decode_body(kind: str, data: bytes, version: int) -> Body:
    record = _BODIES_OF_FORMAT.get(version, {}).get(kind)
    if record is None:
        raise Unsupported(f"entries of kind {kind!r} are not known to this release")
    if len(data) > MAX_BODY_BYTES:
        raise Malformed(f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")
    if kind == Publication.kind:
        _require_known_rules(data, version)
    try:
        body: Body = _decoder_of(record).decode(data)
    except _DECODE_ERRORS as error:
        if version > 1 and is_of_later_release(error):
            raise Unsupported(f"this {kind} entry needs a newer release: {error}") from error
        raise Malformed(f"not a body of kind {kind}: {error}") from error
    if version == 1 and isinstance(body, (TruthSeal, Amendment)) and body.accepted_leaks:
        raise Malformed("format 1 has no key accepted_leaks")
    return body


def receipt_extra(header: bytes, body: bytes) -> bytes:
    """An entry as a receipt's `extra` field, which the proof then authenticates."""
    return header + b"\n" + body


def submission_message(
    *, publication: str, name: str, author: str, sequence: int, commitment: str, hash_only: bool
) -> bytes:
    return _message(
        "submission",
        publication=publication,
        name=name,
        author=author,
        sequence=sequence,
        commitment=commitment,
        hash_only=hash_only,
    )


def withdrawal_message(*, publication: str, commitment: str, submission: int, reason: str) -> bytes:
    return _message("withdrawal", publication=publication, commitment=commitment, submission=submission, reason=reason)


def rotation_message(*, prev: str, old: str, new: str) -> bytes:
    return _message("rotation", prev=prev, old=old, new=new)


def _message(purpose: str, **fields: object) -> bytes:
    # A note's text ends in a line feed and DSSE's begins with "DSSEv1", so neither can pass for one of these.
    return canonical_json_without_floats({"domain": f"evalledger/{purpose}/v1", **fields})


def _require_known_rules(data: bytes, version: int) -> None:
    """Later rules may have keys that this release cannot decode, so their versions are read first."""
    try:
        rules = msgspec.json.decode(data, type=_VersionedPublication).rules
    except _DECODE_ERRORS:
        return
    if rules.rules_version > version or (version == 1 and rules.scorer_version > 1):
        raise Unsupported("the benchmark follows rules newer than this release")


def _require_known_version(data: bytes) -> None:
    try:
        version = msgspec.json.decode(data, type=_Versioned).v
    except _DECODE_ERRORS:
        return
    if version > FORMAT_VERSION:
        raise Unsupported(f"format {version} is newer than this release, which reads format {FORMAT_VERSION}")
