"""Make a receipt: the inclusion proof of one entry."""

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.notes import MAX_SIGNATURES, Note, SignatureLine, parse_signature_lines
from evalledger.commitments.receipts import Receipt
from evalledger.ledger.store.proofs import receipt_for, signed_checkpoint_at
from evalledger.ledger.store.store import Store


def prove(store: Store, index: int) -> Receipt:
    """A receipt that carries entry `index`: under the checkpoint that most witnesses cosigned, or the latest."""
    with store.database.snapshot():
        cosigned: dict[int, dict[tuple[str, bytes], SignatureLine]] = {}
        for anchor in store.database.ledger_state(anchors=True).anchors:
            if anchor.body.method == "witness" and anchor.body.size > index >= 0:
                lines = parse_signature_lines(anchor.body.evidence)
                cosigned.setdefault(anchor.body.size, {}).update({line[:2]: line for line in lines})
        if not cosigned:
            return receipt_for(store, index, store.database.signed_checkpoint())
        size = max(cosigned, key=lambda size: (len(cosigned[size]), size))
        note = parse_checkpoint(signed_checkpoint_at(store, size)).note
        signatures = (*note.signatures, *cosigned[size].values())[:MAX_SIGNATURES]
        return receipt_for(store, index, Note(note.text, signatures).encode())
