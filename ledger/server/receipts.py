"""Receipts. Each is under the checkpoint that ends with its own entry, so it can be made again to the byte."""

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import Checkpoint, parse_checkpoint
from evalledger.commitments.notes import Signer, sign_note
from evalledger.commitments.receipts import Receipt
from evalledger.ledger.store.proofs import receipt_for, signed_checkpoint_at
from evalledger.ledger.store.store import Store
from evalledger.schemas.errors import Malformed
from evalledger.verify.record.codec import receipt_extra


def receipt_again(store: Store, index: int) -> bytes:
    return receipt_for(store, index, signed_checkpoint_at(store, index + 1)).encode()


def fresh_receipts(store: Store, start: int, stop: int, signer: Signer) -> list[bytes]:
    """What `receipt_again` gives for each entry of a transaction that has just committed, in one pass.

    The proof of a tree's last leaf is the right edge of the tree before it, so each follows from the one before.
    """
    database = store.database
    frontier = merkle.Frontier.read(start, database.node)
    proof = merkle.inclusion_proof(start, start + 1, database.node)
    receipts = []
    for index, (header, body) in enumerate(list(database.stored(start, stop)), start):
        completed = frontier.append(merkle.leaf_hash(header))
        checkpoint = Checkpoint(signer.verifier.name, index + 1, frontier.root())
        signed = sign_note(checkpoint.text(), [signer]).encode()
        receipts.append(Receipt(index, proof, signed, receipt_extra(header, body)).encode())
        proof = [completed[-merkle.HASH_BYTES :], *proof[len(completed) // merkle.HASH_BYTES - 1 :]]
    if frontier.root() != parse_checkpoint(signed_checkpoint_at(store, stop)).claimed.root:
        raise Malformed("the stored tree does not match its signed checkpoint; run: ledger verify")
    return receipts
