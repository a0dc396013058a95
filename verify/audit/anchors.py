"""Audit step 7: check anchors, backdated and postdated entries, and the witness quorum of a trust policy."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from evalledger.schemas.errors import EvalLedgerError
from evalledger.verify.audit import evidence
from evalledger.verify.audit.anchor_dates import Dater, Dating
from evalledger.verify.audit.cover import Mark, cover_of
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.replay import Replay, StoredEntry
from evalledger.verify.audit.trust import Trust
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.codec import decode_header, is_real_time


class AnchorAudit:
    """Collects entry dates during the replay, dates the anchors, then checks each benchmark against them."""

    def __init__(self, replay: Replay, trust: Trust, findings: Findings) -> None:
        self._replay, self._findings, self._roots = replay, findings, trust.roots
        self._policies = [policy for policy in trust.policies if policy.has_quorum_rule]
        self._dater = Dater(replay.checkpoint_at, trust.roots, trust.policies)
        self._marks: defaultdict[str, list[Mark]] = defaultdict(list)
        self.trusted: list[Dating] = []

    def watch(self, entries: Iterable[StoredEntry]) -> Iterable[StoredEntry]:
        """Pass the entries on. Their dates are kept only for a reader who trusts someone to contradict them."""
        return self._marking(entries) if self._roots or self._policies else entries

    def date_anchors(self) -> list[Dating]:
        datings = []
        for anchor in self._replay.ledger.anchors:
            with self._findings.catching("anchor-invalid", anchor.index):
                datings.append(self._dater.date(anchor))
        self.trusted = [dating for dating in datings if dating.trusted]
        return datings

    def check(self, subject: str, state: BenchmarkState, time: str) -> None:
        for index in evidence.backdated(state, self.trusted):
            message = "dated before the deadline, but follows a trusted anchor from after it"
            self._findings.fail("backdated", message, index)
        for mark, limit in evidence.postdated(self._marks[subject], self.trusted):
            message = f"this {mark.kind} entry is dated after a trusted anchor that covers it"
            self._findings.fail("postdated", message, mark.entry, expected=limit, found=mark.time)
        if self._policies and self._findings.status != "fail":
            self._check_quorum(state, self._marks[subject], time)

    def rests_on_own_clock(self, subject: str, state: BenchmarkState, time: str) -> bool:
        if self._findings.status == "fail":
            return True
        return evidence.rests_on_own_clock(state, self._marks[subject], self.trusted, time)

    def _check_quorum(self, state: BenchmarkState, marks: list[Mark], time: str) -> None:
        cover = cover_of(state, marks, time)
        witnesses = {key for key, size, seen_at in self._dater.cosignatures if cover.is_met(size, seen_at)}
        if not all(policy.is_met_by(witnesses) for policy in self._policies):
            unseen = f"{state.rules.id} up to this entry" + (", and its deadline pass" if cover.deadline else "")
            message = (
                f"no quorum of your policy's witnesses saw {unseen}, so another history may exist; "
                "ask the operator to anchor with them and export again"
            )
            self._findings.incomplete("quorum-unmet", message, cover.size - 1)

    def _marking(self, entries: Iterable[StoredEntry]) -> Iterator[StoredEntry]:
        for position, stored in enumerate(entries):
            # Step 1 reports a header that is not sound. A withheld body is another benchmark's.
            with suppress(EvalLedgerError):
                if stored[1] and is_real_time((header := decode_header(stored[0])).time):
                    self._marks[header.subject].append(Mark(position, header.kind, header.time))
            yield stored
