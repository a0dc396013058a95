"""Anchors: outside evidence of the current checkpoint."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.cosignatures import claimed_time
from evalledger.commitments.keys import VerifierKey, parse_vkey
from evalledger.commitments.notes import MAX_SIGNATURES, Note, SignatureLine, parse_signature_lines
from evalledger.commitments.receipts import Receipt
from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger.actions.prove import Proving
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import LEDGER_SUBJECT, Anchor
from evalledger.schemas.errors import BadInput, EvalLedgerError, Malformed, Problem, Refused
from evalledger.schemas.settings import AnchorTargets, Witness
from evalledger.verify.audit.anchor_dates import Dater, Dating
from evalledger.verify.audit.cover import Cover, Mark, cover_of
from evalledger.verify.record.codec import Entry, subject_of
lazy from evalledger.commitments.policy import parse_policy
lazy from evalledger.ledger.net.anchors.git import commit_checkpoint
lazy from evalledger.ledger.net.anchors.tsa import request_timestamp
lazy from evalledger.ledger.net.anchors.witnesses import gather_cosignature, key_texts

Method = Literal["rfc3161", "witness", "git"]


class Anchoring(Proving):
    def anchor(self, targets: AnchorTargets | None = None) -> list[Dating]:
        """Anchor the current checkpoint with `targets`, by default those in the settings.

        Every target is tried, and every answer recorded, before `Refused` is raised for those that gave none.
        """
        targets = targets or self.settings.anchor
        if not targets:
            raise BadInput(Problem("nothing to anchor with", remedy="Give --tsa, --witness or --git."))
        signed = self._durable_checkpoint()
        size = parse_checkpoint(signed).claimed.size
        datings, failures = [], []
        for method, fetch in list(self._fetchers(targets, signed)):
            try:
                evidence = fetch()
            except EvalLedgerError as error:
                failures.append(error)
            else:
                datings.append(self._record_anchor(size, method, evidence))
        if failures:
            kept = f" {len(datings)} other anchor(s) were recorded." if datings else " Nothing was recorded."
            remedy = f"{getattr(failures[0], 'remedy', None) or 'Try again with: ledger anchor'}{kept}"
            raise Refused(failures[0].code, "; ".join(map(str, failures)), remedy)
        return datings

    def anchor_from_now_on(self, targets: AnchorTargets) -> None:
        """Save the targets to use for every close, reveal and export. With none, the ledger contacts nobody."""
        self.save_settings(msgspec.structs.replace(self.settings, anchor=targets))

    def anchor_automatically(self, consequence: str) -> list[str]:
        """Anchor if the settings ask for it. `consequence` tells the user where an outage leaves them."""
        if not self.settings.anchor:
            return []
        try:
            return [f"Anchored {dating.size} entries with {dating.by}." for dating in self.anchor()]
        except Refused as error:
            raise Refused(error.code, f"anchoring failed: {error}", consequence) from error

    def anchor_standings(self, benchmark: str, consequence: str) -> list[str]:
        """Anchor automatically, unless the saved targets have seen all that bears on the benchmark's standings."""
        if not self.settings.anchor:
            return []
        with self.database.snapshot():
            state, entries = self.state(benchmark), self.database.entries(subject_of(benchmark))
            marks = [Mark(entry.index, entry.body.kind, entry.time) for _, entry in entries]
            covered = self._is_anchored(cover_of(state, marks, self.now()))
        return [] if covered else self.anchor_automatically(consequence)

    def prove(self, index: int) -> Receipt:
        """A receipt that carries entry `index`: under the checkpoint that most witnesses cosigned, or the latest."""
        with self.database.snapshot():
            cosigned: dict[int, dict[tuple[str, bytes], SignatureLine]] = {}
            for anchor in self.database.ledger_state(anchors=True).anchors:
                if anchor.body.method == "witness" and anchor.body.size > index >= 0:
                    lines = parse_signature_lines(anchor.body.evidence)
                    cosigned.setdefault(anchor.body.size, {}).update({line[:2]: line for line in lines})
            if not cosigned:
                return super().prove(index)
            size = max(cosigned, key=lambda size: (len(cosigned[size]), size))
            note = parse_checkpoint(self.signed_checkpoint_at(size)).note
            signatures = (*note.signatures, *cosigned[size].values())[:MAX_SIGNATURES]
            return self.receipt(index, Note(note.text, signatures).encode())

    def _is_anchored(self, cover: Cover) -> bool:
        """Whether all the saved targets answered for one checkpoint that meets `cover`.

        An anchor does not name its URL, so targets are told apart by their keys, or else counted.
        """
        targets, dater = self.settings.anchor, Dater(self.database.checkpoint)
        due = Counter[object](method for method, _ in self._fetchers(targets, self.database.signed_checkpoint()))
        due.update({(key.name, key.key_id) for each in targets.witnesses for key in witness_keys(each.key)})
        answered: defaultdict[int, Counter[object]] = defaultdict(Counter)
        for anchor in self.database.ledger_state(anchors=True).anchors:
            body = anchor.body
            if body.size < cover.size:
                continue
            lines = parse_signature_lines(body.evidence) if body.method == "witness" else ()
            stated = datetime.fromisoformat(dater.date(anchor).earliest or anchor.time).timestamp()
            if cover.is_met(body.size, min((claimed_time(line) or 0 for line in lines), default=stated)):
                answered[body.size].update([body.method, *(line[:2] for line in lines)])
        return any(due <= each for each in answered.values())

    def _durable_checkpoint(self) -> bytes:
        """The latest checkpoint, once the pin agrees that this copy of the ledger is the one to build on."""
        with self.transaction():
            return self.database.signed_checkpoint()

    def _fetchers(self, targets: AnchorTargets, signed: bytes) -> Iterator[tuple[Method, Callable[[], str]]]:
        checkpoint = parse_checkpoint(signed).claimed

        def stamp(url: str) -> str:
            return to_base64(request_timestamp(url, checkpoint.text().encode()))

        prove = partial(self._consistency, size=checkpoint.size)
        for url in dict.fromkeys(targets.authorities):
            yield "rfc3161", partial(stamp, url)
        keys_at: dict[str, list[VerifierKey]] = {}  # a witness with several keys cosigns with all in one answer
        for witness in targets.witnesses:
            keys_at.setdefault(witness.url.rstrip("/"), []).extend(witness_keys(witness.key))
        for url, keys in keys_at.items():
            yield "witness", partial(gather_cosignature, url, keys, signed, prove)
        for repository in targets.repositories:
            yield "git", partial(commit_checkpoint, Path(repository), signed)

    def _record_anchor(self, size: int, method: Method, evidence: str) -> Dating:
        body = Anchor(new_nonce(), size, method, evidence)
        # The auditor's own check comes first: evidence that fails it would fail every later audit.
        dating = Dater(self.database.checkpoint).date(Entry(0, "", b"", body))
        with self.transaction() as transaction:
            dating.entry = transaction.append(LEDGER_SUBJECT, body).index
        return dating


def witnesses_in(target: str, key: str | None = None) -> list[Witness]:
    """The witness at a URL, or all those with a URL in a policy file."""
    if "://" in target:
        return [Witness(target, str(each)) for each in witness_keys(key)] or [Witness(target)]
    try:
        policy = parse_policy(Path(target).read_bytes())
    except Malformed as error:
        raise BadInput(Problem(str(error), target)) from error
    return [Witness(witness.url, str(witness.key)) for witness in policy.witnesses if witness.url]


def witness_keys(given: str | None) -> list[VerifierKey]:
    try:
        return [] if given is None else [parse_vkey(text.strip()) for text in key_texts(given)]
    except Malformed as error:
        raise BadInput(f"the witness's key is not usable: {error}") from error
