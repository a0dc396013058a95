"""Audit steps 1 to 3: replay the log, checking the hash chain, the bodies and the life cycle rules."""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import Checkpoint
from evalledger.schemas.entries import (
    BENCHMARK_BODIES,
    LEDGER_BODIES,
    LEDGER_SUBJECT,
    ZERO_HASH,
    Body,
    Header,
    Publication,
    Score,
)
from evalledger.schemas.errors import EvalLedgerError, Unsupported
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.signatures import Signatures
from evalledger.verify.lifecycle.admission import admit
from evalledger.verify.lifecycle.ledger import LedgerState
from evalledger.verify.lifecycle.state import BenchmarkState, derived_columns, format_of
from evalledger.verify.record.codec import Entry, decode_body, decode_header, is_real_time, subject_of, timeline_of

StoredEntry = tuple[Any, ...]
"""A header's bytes and a body's (empty if withheld). A database's row goes on with its `derived_columns`."""

MAX_FINDINGS = 10_000
_MAX_GAPS = 100


class _Stopped(Unsupported):
    code = "audit-stopped"


class Replay:
    """Reads a log from its first entry. With `only`, the bodies of other subjects must be withheld."""

    def __init__(self, findings: Findings, only: str | None = None) -> None:
        self.ledger = LedgerState()
        self.benchmarks: dict[str, BenchmarkState] = {}
        self.subjects: set[str] = set()
        self.unjudged: set[str] = set()
        """Subjects with an entry from a later release, after which nothing about them can be judged."""
        self._times: dict[str, str] = {}
        """The time of the last entry on each timeline."""
        self._findings, self._only = findings, only
        self._signatures = Signatures(findings)
        self._frontier = merkle.Frontier()
        self._nodes = bytearray()
        self._next_index = 0
        self._gaps: list[range] = []
        self._scores: defaultdict[str, list[int]] = defaultdict(list)

    @property
    def size(self) -> int:
        return self._frontier.size

    def time_of(self, subject: str) -> str:
        """The time at which the log shows a benchmark: that of the last entry on its timeline."""
        return self._times.get(subject) or self._times.get(LEDGER_SUBJECT, "")

    def is_unjudged(self, subject: str = LEDGER_SUBJECT) -> bool:
        return subject in self.unjudged or LEDGER_SUBJECT in self.unjudged

    def checkpoint_at(self, size: int) -> Checkpoint:
        origin = self.ledger.keys[0].name if self.ledger.keys else ""
        return Checkpoint(origin, size, merkle.root_at(size, self.node))

    def node(self, level: int, n: int) -> bytes:
        leaf = merkle.completing_leaf(level, n)
        start = (2 * leaf - leaf.bit_count() + level) * merkle.HASH_BYTES
        return bytes(self._nodes[start : start + merkle.HASH_BYTES])

    def run(self, entries: Iterable[StoredEntry]) -> None:
        try:
            self._read_all(entries)
        finally:
            self._signatures.finish()
        for state in self.benchmarks.values():
            state.linked_scores = sorted(index for other in state.linked for index in self._scores[subject_of(other)])
        for gap in self._gaps:
            self._findings.fail("entry-dropped", f"{len(gap):,} entries are missing from index {gap.start}", gap.start)
        if not self.size:
            self._findings.fail("log-empty", "the log has no entries")
        elif not (self.ledger.keys or self.is_unjudged() or self._findings.status == "fail"):
            self._findings.fail("genesis-misplaced", "the log does not begin with its genesis", 0)

    def _read_all(self, entries: Iterable[StoredEntry]) -> None:
        prev = ZERO_HASH
        for position, stored in enumerate(entries):
            if not position & 0xFF and self._findings.total > MAX_FINDINGS:
                raise _Stopped(f"the audit stopped at entry {position:,}, after more than {MAX_FINDINGS:,} findings")
            leaf = merkle.leaf_hash(stored[0])
            nodes = self._frontier.append(leaf)
            self._nodes += nodes
            try:
                header = decode_header(stored[0])
            except EvalLedgerError as error:
                self._findings.error(error, "header-malformed", position)
                self._next_index += 1
                if isinstance(error, Unsupported):
                    self.unjudged.add(LEDGER_SUBJECT)
            else:
                self._check_header(position, header, prev)
                body = self._read_body(position, header, stored[1])
                if body is not None:
                    if len(stored) > 2 and stored[2:] != derived_columns(position, nodes, header, body):
                        self._findings.fail("derived-mismatch", "a stored node or look-up column is wrong", position)
                    self._follow(Entry(position, header.time, leaf, body), header, prev)
            prev = leaf.hex()

    def _check_header(self, position: int, header: Header, prev: str) -> None:
        """Step 1: check the index, the hash chain, the time and the subject."""
        if header.index == self._next_index:
            self._next_index += 1
        else:
            self._explain_index(position, header.index)
        if header.prev != prev:
            message = "the entry does not follow the one before it"
            self._findings.fail("chain-broken", message, position, expected=prev, found=header.prev)
        self._check_time(position, timeline_of(header.subject, header.v), header.time)
        if header.kind in (BENCHMARK_BODIES if header.subject == LEDGER_SUBJECT else LEDGER_BODIES):
            self._findings.fail("kind-misplaced", f"kind {header.kind} is filed under the wrong subject", position)
        self.subjects.add(header.subject)
        if header.kind == Score.kind:
            self._scores[header.subject].append(position)

    def _check_time(self, position: int, timeline: str, time: str) -> None:
        if time == (last := self._times.get(timeline, "")):
            return
        if not is_real_time(time):
            self._findings.fail("time-invalid", f"there is no such time as {time}", position)
            return
        if time < last:
            message = "the entry is dated before the one it follows"
            self._findings.fail("time-decreased", message, position, expected=last, found=time)
        self._times[timeline] = time

    def _explain_index(self, position: int, index: int) -> None:
        if index > self._next_index:
            self._gaps.append(range(self._next_index, index))
            self._next_index = index + 1
        elif gap := next((gap for gap in self._gaps if index in gap), None):
            self._gaps.remove(gap)
            self._gaps += filter(None, (range(gap.start, index), range(index + 1, gap.stop)))
            self._findings.fail("entry-reordered", f"entry {index} stands after a later one", position)
        else:
            self._findings.fail("entry-duplicated", f"index {index} is used twice", position)
        del self._gaps[_MAX_GAPS:]

    def _read_body(self, position: int, header: Header, data: bytes) -> Body | None:
        """Step 2: check the body against its header's hash, and decode it."""
        if self._only is not None and header.subject not in (self._only, LEDGER_SUBJECT):
            if data:
                self._findings.fail("body-foreign", "the bundle holds a body of another benchmark", position)
        elif not data:
            self._findings.fail("body-missing", f"the body of this {header.kind} entry is left out", position)
        elif (found := sha256(data).hexdigest()) != header.body:
            message = "the body is not the one that its header names"
            self._findings.fail("body-mismatch", message, position, expected=header.body, found=found)
        elif not (self.unjudged and self.is_unjudged(header.subject)):
            try:
                return decode_body(header.kind, data, header.v)
            except EvalLedgerError as error:
                self._note(error, "body-malformed", position, header.subject)
        return None

    def _follow(self, entry: Entry[Any], header: Header, prev: str) -> None:
        """Step 3: check the entry against the life cycle rules, and apply it."""
        body, subject = entry.body, header.subject
        if (subject == LEDGER_SUBJECT) != (body.kind in LEDGER_BODIES):
            return  # reported in step 1
        state = self.benchmarks.get(subject)
        if header.v != format_of(state, body) and (state or body.kind in (Publication.kind, *LEDGER_BODIES)):
            self._findings.fail("format-mismatch", "the entry is not in the format of its subject", entry.index)
        try:
            if subject == LEDGER_SUBJECT:
                self.ledger.admit(entry.index, prev, body)
                self.ledger.apply(entry)
                return
            self._signatures.entry = entry.index
            admit(state, subject, entry.time, body, self._signatures.holds)
        except EvalLedgerError as error:
            self._note(error, error.code, entry.index, subject)
        else:
            if isinstance(body, Publication):
                self.benchmarks[subject] = BenchmarkState(entry)
            elif state is not None:
                state.apply(entry)

    def _note(self, error: EvalLedgerError, code: str, position: int, subject: str) -> None:
        self._findings.error(error, code, position)
        if isinstance(error, Unsupported):
            self.unjudged.add(subject)
