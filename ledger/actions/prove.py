"""Proofs from the stored tree: receipts for single entries, and earlier checkpoints."""

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.notes import sign_note
from evalledger.commitments.receipts import Receipt
from evalledger.ledger.actions.base import LedgerBase
from evalledger.schemas.errors import BadInput, Malformed
from evalledger.verify.record.codec import receipt_extra


class Proving(LedgerBase):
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

    def _consistency(self, old_size: int, size: int) -> list[bytes]:
        return merkle.consistency_proof(old_size, size, self.database.node) if old_size else []
