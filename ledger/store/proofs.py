"""Merkle proofs from the stored tree: receipts, earlier checkpoints and consistency proofs."""

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.notes import sign_note
from evalledger.commitments.receipts import Receipt
from evalledger.ledger.store.store import Store
from evalledger.schemas.errors import BadInput, Malformed
from evalledger.verify.record.codec import receipt_extra


def receipt_for(store: Store, index: int, signed: bytes) -> Receipt:
    size = parse_checkpoint(signed).claimed.size
    if not 0 <= index < size:
        raise BadInput(f"the log has no entry {index}; its last is {size - 1}")
    ((header, body),) = store.database.stored(index, index + 1)
    return Receipt(index, merkle.inclusion_proof(index, size, store.database.node), signed, receipt_extra(header, body))


def signed_checkpoint_at(store: Store, size: int) -> bytes:
    """An earlier checkpoint, signed by the current key once the stored nodes prove it a prefix of the latest."""
    with store.database.snapshot():
        key = store.keys[-1]
        latest, earlier = (
            parse_checkpoint(store.database.signed_checkpoint()).verify(key),
            store.database.checkpoint(size),
        )
        if not merkle.proves_consistency(consistency_proof(store, size, latest.size), size, earlier.root, *latest[1:]):
            raise Malformed("the stored tree does not match its signed checkpoint; run: ledger verify")
    return sign_note(earlier.text(), [store.keyring.signer(key)]).encode()


def consistency_proof(store: Store, old_size: int, size: int) -> list[bytes]:
    return merkle.consistency_proof(old_size, size, store.database.node) if old_size else []
