"""Read a bundle for the audit, and step 11: check its signed statement, members and standings."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import islice, zip_longest
from typing import IO, Protocol

import msgspec

from evalledger.commitments import dsse
from evalledger.commitments.canonical import as_record, canonical_json_without_floats, parse_json
from evalledger.commitments.digests import chunks, digest_of_chunks
from evalledger.schemas import bundle
from evalledger.schemas.errors import CannotRun, Malformed, Refused, Unsupported
from evalledger.schemas.primitives import FORMAT_VERSION
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.replay import Replay, StoredEntry
from evalledger.verify.audit.scores import Access
from evalledger.verify.audit.verdict import AuditedBenchmark
from evalledger.verify.common.json_diff import Difference, differences
from evalledger.verify.record.artifacts import MAX_OPENING_BYTES
from evalledger.verify.record.codec import MAX_BODY_BYTES, MAX_HEADER_BYTES, subject_of
from evalledger.verify.results.readable_members import readable_members
from evalledger.verify.results.tolerance import relative_keys

MAX_CHECKPOINT_BYTES = 1 << 12
# The statement and the standings may be as large as what they describe calls for, and no larger.
DOCUMENT_SLACK = 1 << 20
BYTES_PER_MEMBER = 256
BYTES_PER_PLACING = 1024
_READABLE = {1: set(), 2: {bundle.README, bundle.STANDINGS_CSV}}


class Members(Protocol):
    """A zip, or the folder that it was unpacked into."""

    @property
    def names(self) -> Collection[str]: ...

    def open(self, name: str) -> IO[bytes]: ...

    def read(self, name: str, limit: int) -> bytes: ...


def encode_statement(members: Mapping[str, str], benchmark: str, audience: bundle.Audience, version: int) -> bytes:
    """The statement for members given as name and SHA-256."""
    subject = [bundle.Member(name, bundle.MemberDigest(members[name])) for name in sorted(members)]
    predicate = bundle.Predicate(benchmark, audience)
    return canonical_json_without_floats(
        bundle.Statement(bundle.STATEMENT_TYPE, subject, f"{bundle.PREDICATE_PREFIX}{version}", predicate)
    )


class BundleSource:
    """A bundle as the audit's input. Raises `Malformed` if it is none, and `Unsupported` for a later format."""

    def __init__(self, members: Members) -> None:
        self._members = members
        self._used = {bundle.ENVELOPE, bundle.CHECKPOINT, bundle.HEADERS, bundle.BODIES, bundle.STANDINGS}
        self._envelope_bytes = self._read(bundle.ENVELOPE, DOCUMENT_SLACK + BYTES_PER_MEMBER * len(members.names))
        self._envelope = dsse.parse_envelope(self._envelope_bytes)
        # Until step 11 checks its signature, the statement only says where to look.
        self._statement, self._version = _parse_statement(self._envelope)
        self.only: str | None = subject_of(self._statement.predicate.benchmark)
        self.access: Access = "auditor" if self._statement.predicate.audience == "auditor" else "none"

    def checkpoint(self) -> bytes:
        return self._read(bundle.CHECKPOINT, MAX_CHECKPOINT_BYTES)

    def entries(self) -> Iterator[StoredEntry]:
        headers, bodies = self._lines(bundle.HEADERS, MAX_HEADER_BYTES), self._lines(bundle.BODIES, MAX_BODY_BYTES)
        for header, body in zip_longest(headers, bodies):
            if not header or body is None:
                raise Malformed(f"{bundle.HEADERS} and {bundle.BODIES} do not have one line for each entry")
            yield header, body

    def opening(self, commitment: str) -> bytes | None:
        name = bundle.opening_member(commitment)
        self._used.add(name)
        return self._members.read(name, MAX_OPENING_BYTES) if name in self._members.names else None

    def artifact(self, sha256: str) -> IO[bytes] | None:
        name = bundle.artifact_member(sha256)
        self._used.add(name)
        return self._members.open(name) if name in self._members.names else None

    def check_container(self, replay: Replay, benchmarks: list[AuditedBenchmark], findings: Findings) -> None:
        if replay.ledger.keys and not replay.is_unjudged():
            self._check_signature(replay, findings)
        self._check_members(findings)
        if self.only not in replay.subjects and not replay.is_unjudged():
            findings.fail("unpublished", f"the log holds no benchmark {self._statement.predicate.benchmark}")
        # After an earlier failure, or where a scorer is lacking, the standings are unknown and material is unread.
        if findings.status == "fail" or findings.has(Unsupported.code):
            return
        (benchmark,) = benchmarks
        if self._version != benchmark.state.rules.rules_version:
            findings.fail("format-mismatch", "the bundle is not in the format of its benchmark", file=bundle.ENVELOPE)
        self._check_standings(benchmark, findings)
        for name in sorted(set(self._members.names) - self._used - _READABLE[self._version]):
            findings.fail("member-unexpected", "nothing in the log calls for this member", file=name)
        if self.access == "auditor" and not any(entry.body.recipient for entry in benchmark.state.disclosures):
            findings.fail("disclosure-unrecorded", "the truth was opened to an auditor with no entry that says so")

    def _check_signature(self, replay: Replay, findings: Findings) -> None:
        key, envelope = replay.ledger.keys[-1], self._envelope
        signature = next(iter(envelope.signatures), b"")
        exact = dsse.encode_envelope(envelope.payload_type, envelope.payload, key.key_id, signature)
        if self._envelope_bytes != exact or not envelope.is_signed(key.verifies):
            findings.fail("statement-signature", f"the statement is not signed by {key}", file=bundle.ENVELOPE)

    def _check_members(self, findings: Findings) -> None:
        stated = {member.name: member.digest.sha256 for member in self._statement.subject}
        present = set(self._members.names) - {bundle.ENVELOPE}
        for name in sorted(stated.keys() - present):
            findings.fail("member-missing", "the statement names a member that is not there", file=name)
        for name in sorted(present):
            if name not in stated:
                findings.fail("member-unexpected", "the statement does not name this member", file=name)
            elif stated[name] != self._digest(name):
                findings.fail("member-mismatch", "the member is not the one that the statement names", file=name)

    def _digest(self, name: str) -> str:
        if name in self._used and name.startswith(bundle.artifact_member("")):
            return name.rpartition("/")[2]  # held against its name when it was read
        with self._members.open(name) as stream:
            return digest_of_chunks(chunks(stream)).sha256

    def _check_standings(self, benchmark: AuditedBenchmark, findings: Findings) -> None:
        if findings.has(CannotRun.code):  # paired bands, and the places of unscored submissions, need the scorer
            return
        with findings.catching("standings-mismatch", file=bundle.STANDINGS):
            limit = DOCUMENT_SLACK + BYTES_PER_PLACING * sum(len(each.rows) for each in benchmark.leaderboard.standings)
            stated = parse_json(self._read(bundle.STANDINGS, limit), utf8_only=True)
            derived = msgspec.to_builtins(benchmark.leaderboard.published())
            relative = relative_keys(benchmark.state.rules)
            for path, expected, found in map(
                Difference.brief, islice(differences(derived, stated, relative=relative), 20)
            ):
                message = f"the standings differ from the recomputed ones at {path}"
                findings.fail("standings-mismatch", message, file=bundle.STANDINGS, expected=expected, found=found)
            if not findings.has("standings-mismatch"):
                # From the stated numbers, since ours may differ in a last digit.
                self._check_readable(msgspec.convert(stated, bundle.PublishedStandings), findings)

    def _check_readable(self, standings: bundle.PublishedStandings, findings: Findings) -> None:
        for name, expected in readable_members(self._version, standings).items():
            if self._read(name, len(expected) + DOCUMENT_SLACK) != expected:
                findings.fail("member-altered", "the member is not what the format prescribes", file=name)

    def _lines(self, name: str, limit: int) -> Iterator[bytes]:
        self._require(name)
        with self._members.open(name) as stream:
            for line in iter(partial(stream.readline, limit + 1), b""):
                if not line.endswith(b"\n"):
                    raise Malformed(f"{name} has a line that is cut short or too long")
                yield line[:-1]

    def _read(self, name: str, limit: int) -> bytes:
        self._require(name)
        return self._members.read(name, limit)

    def _require(self, name: str) -> None:
        if name not in self._members.names:
            raise Refused("member-missing", f"not a whole bundle: {name} is missing")


def _parse_statement(envelope: dsse.UnverifiedEnvelope) -> tuple[bundle.Statement, int]:
    document = parse_json(envelope.payload)
    if envelope.payload_type != bundle.PAYLOAD_TYPE or not isinstance(document, dict):
        raise Malformed("the envelope does not hold an in-toto statement")
    kind = str(document.get("predicateType"))
    version = {f"{bundle.PREDICATE_PREFIX}{each}": each for each in range(1, FORMAT_VERSION + 1)}.get(kind, 0)
    if not version and kind.startswith(bundle.PREDICATE_PREFIX):
        raise Unsupported("the bundle is of a later format than this release reads")
    statement = as_record(document, bundle.Statement, "not a bundle's statement: ")
    members = {member.name: member.digest.sha256 for member in statement.subject}
    benchmark, audience = statement.predicate.benchmark, statement.predicate.audience
    if not version or envelope.payload != encode_statement(members, benchmark, audience, version):
        raise Malformed("the statement is not in its canonical form")
    return statement, version
