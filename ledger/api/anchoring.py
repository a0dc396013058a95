"""Anchors: outside evidence of the current checkpoint."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.encoding import to_base64
from evalledger.commitments.keys import VerifierKey, parse_vkey
from evalledger.ledger.api.proving import Proving
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import LEDGER_SUBJECT, Anchor
from evalledger.schemas.errors import BadInput, EvalLedgerError, Malformed, Problem, Refused
from evalledger.schemas.settings import AnchorTargets, Witness
from evalledger.verify.evidence import Dater, Dating
from evalledger.verify.record import Entry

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
        """Save the targets to use on every close and before every reveal. With none, the ledger contacts nobody."""
        self.save_settings(msgspec.structs.replace(self.settings, anchor=targets))

    def anchor_automatically(self, consequence: str) -> list[str]:
        """Anchor if the settings ask for it. `consequence` tells the user where an outage leaves them."""
        if not self.settings.anchor:
            return []
        try:
            return [f"Anchored {dating.size} entries with {dating.by}." for dating in self.anchor()]
        except Refused as error:
            raise Refused(error.code, f"anchoring failed: {error}", consequence) from error

    def _durable_checkpoint(self) -> bytes:
        """The latest checkpoint, once the pin agrees that this copy of the ledger is the one to build on."""
        with self.transaction():
            return self.database.signed_checkpoint()

    def _fetchers(self, targets: AnchorTargets, signed: bytes) -> Iterator[tuple[Method, Callable[[], str]]]:
        from evalledger.ledger.anchoring.git import commit_checkpoint
        from evalledger.ledger.anchoring.tsa import request_timestamp
        from evalledger.ledger.anchoring.witnesses import gather_cosignature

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
    from evalledger.commitments.policy import parse_policy

    try:
        policy = parse_policy(Path(target).read_bytes())
    except Malformed as error:
        raise BadInput(Problem(str(error), target)) from error
    return [Witness(witness.url, str(witness.key)) for witness in policy.witnesses if witness.url]


def witness_keys(given: str | None) -> list[VerifierKey]:
    from evalledger.ledger.anchoring.witnesses import key_texts

    try:
        return [] if given is None else [parse_vkey(text.strip()) for text in key_texts(given)]
    except Malformed as error:
        raise BadInput(f"the witness's key is not usable: {error}") from error
