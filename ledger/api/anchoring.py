"""Outside evidence: anchors over the current checkpoint, and receipts for single entries."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.encoding import to_base64
from evalledger.commitments.keys import VerifierKey, parse_vkey
from evalledger.commitments.notes import sign_note
from evalledger.commitments.receipts import Receipt
from evalledger.ledger.api.base import LedgerBase
from evalledger.ledger.files import write_durably
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import LEDGER_SUBJECT, Anchor
from evalledger.schemas.errors import BadInput, EvalLedgerError, Malformed, Problem, Refused
from evalledger.schemas.settings import AnchorTargets, Witness
from evalledger.verify.evidence import Dater, Dating
from evalledger.verify.record import Entry, receipt_extra

Method = Literal["rfc3161", "witness", "git"]

_REQUESTS = "anchor-requests.json"
_REQUESTS_KEPT = 100


class _Request(msgspec.Struct):
    method: Method
    size: int
    nonce: int | None


class Anchoring(LedgerBase):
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

    def timestamp_request(self) -> bytes:
        """An RFC 3161 request to carry to an authority. `accept_reply` takes the answer."""
        import secrets

        from evalledger.commitments.timestamps import timestamp_request

        checkpoint, nonce = parse_checkpoint(self._durable_checkpoint()).claimed, secrets.randbits(63)
        self._remember(_Request("rfc3161", checkpoint.size, nonce))
        return timestamp_request(checkpoint.text().encode(), nonce)

    def witness_request(self, old_size: int = 0) -> bytes:
        """The body of an `add-checkpoint` call to a witness that last saw `old_size` entries."""
        from evalledger.ledger.anchoring.witnesses import witness_request

        signed = self._durable_checkpoint()
        size = parse_checkpoint(signed).claimed.size
        if not 0 <= old_size <= size:
            raise BadInput(f"the log has {size} entries, so no witness has seen {old_size}")
        self._remember(_Request("witness", size, None))
        return witness_request(old_size, self._consistency(old_size, size), signed)

    def accept_reply(self, reply: bytes, *, witness_key: str | None = None) -> Dating:
        """Record an authority's or a witness's answer to a request made earlier."""
        from evalledger.commitments.timestamps import check_reply
        from evalledger.ledger.anchoring.witnesses import checked_cosignatures, require_not_ahead, size_in

        if (known_size := size_in(reply)) is not None:
            require_not_ahead("the witness", known_size, self.database.size())
            remedy = f"Ask again with: ledger anchor --witness-request FILE --old-size {known_size}"
            message = f"this is no cosignature: the witness says that it last cosigned {known_size} entries"
            raise BadInput(Problem(message, remedy=remedy))
        method: Method = "witness" if reply.startswith("\N{EM DASH}".encode()) else "rfc3161"
        if method == "witness" and witness_key is None:
            remedy = "Give --witness-key: only the key can tell which checkpoint was cosigned."
            raise BadInput(Problem("this is a witness's reply", remedy=remedy))
        keys = _witness_keys(witness_key)
        cause: object = "no request was made"
        for request in reversed([each for each in self._requests() if each.method == method]):
            checkpoint = self.database.checkpoint(request.size)
            try:
                if method == "rfc3161":
                    check_reply(reply, checkpoint.text().encode(), nonce=request.nonce)
                evidence = to_base64(reply) if method == "rfc3161" else None
                evidence = evidence or checked_cosignatures(reply, self.signed_checkpoint_at(request.size), keys)
            except (Malformed, Refused) as error:
                cause = error
            else:
                return self._record_anchor(request.size, method, evidence)
        raise BadInput(Problem(f"the reply answers no request of this ledger: {cause}"))

    def prove(self, index: int) -> Receipt:
        """A receipt for entry `index` under the latest checkpoint. It carries the entry."""
        with self.database.snapshot():
            return self.receipt(index, self.database.signed_checkpoint())

    def receipt(self, index: int, signed: bytes) -> Receipt:
        size = parse_checkpoint(signed).claimed.size
        if not 0 <= index < size:
            raise BadInput(f"the log has no entry {index}; its last is {size - 1}")
        ((header, body),) = self.database.stored(index, index + 1)
        return Receipt(
            index, merkle.inclusion_proof(index, size, self.database.node), signed, receipt_extra(header, body)
        )

    def signed_checkpoint_at(self, size: int) -> bytes:
        """An earlier checkpoint, signed by the current key once the stored nodes prove it a prefix of the latest."""
        with self.database.snapshot():
            key = self.keys[-1]
            latest, earlier = (
                parse_checkpoint(self.database.signed_checkpoint()).verify(key),
                self.database.checkpoint(size),
            )
            if not merkle.proves_consistency(self._consistency(size, latest.size), size, earlier.root, *latest[1:]):
                raise Malformed("the stored tree does not match its signed checkpoint; run: ledger verify")
        return sign_note(earlier.text(), [self.keyring.signer(key)]).encode()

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
            keys_at.setdefault(witness.url.rstrip("/"), []).extend(_witness_keys(witness.key))
        for url, keys in keys_at.items():
            yield "witness", partial(gather_cosignature, url, keys, signed, prove)
        for repository in targets.repositories:
            yield "git", partial(commit_checkpoint, Path(repository), signed)

    def _consistency(self, old_size: int, size: int) -> list[bytes]:
        return merkle.consistency_proof(old_size, size, self.database.node) if old_size else []

    def _record_anchor(self, size: int, method: Method, evidence: str) -> Dating:
        body = Anchor(new_nonce(), size, method, evidence)
        # The auditor's own check comes first: evidence that fails it would fail every later audit.
        dating = Dater(self.database.checkpoint).date(Entry(0, "", b"", body))
        with self.transaction() as transaction:
            dating.entry = transaction.append(LEDGER_SUBJECT, body).index
        return dating

    def _requests(self) -> list[_Request]:
        from evalledger.verify.contracts import parse_contract

        path = self.folder / _REQUESTS
        return parse_contract(path.read_bytes(), list[_Request], str(path)) if path.exists() else []

    def _remember(self, request: _Request) -> None:
        write_durably(self.folder / _REQUESTS, msgspec.json.encode([*self._requests(), request][-_REQUESTS_KEPT:]))


def witnesses_in(target: str, key: str | None = None) -> list[Witness]:
    """The witness at a URL, or all those with a URL in a policy file."""
    if "://" in target:
        return [Witness(target, str(each)) for each in _witness_keys(key)] or [Witness(target)]
    from evalledger.commitments.policy import parse_policy

    try:
        policy = parse_policy(Path(target).read_bytes())
    except Malformed as error:
        raise BadInput(Problem(str(error), target)) from error
    return [Witness(witness.url, str(witness.key)) for witness in policy.witnesses if witness.url]


def _witness_keys(given: str | None) -> list[VerifierKey]:
    from evalledger.ledger.anchoring.witnesses import key_texts

    try:
        return [] if given is None else [parse_vkey(text.strip()) for text in key_texts(given)]
    except Malformed as error:
        raise BadInput(f"the witness's key is not usable: {error}") from error
