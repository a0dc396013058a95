"""Close a benchmark to submissions."""

from evalledger.ledger.actions.anchor import anchor_automatically
from evalledger.ledger.actions.score import unopened_notes
from evalledger.ledger.store.store import Recorded, Store
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import Close


def close(store: Store, benchmark: str, *, anchor: bool = True) -> Recorded:
    """End the time for submissions, then anchor if the settings ask for it."""
    state = store.state_for(benchmark)
    if state.close and anchor and _awaits_anchor(store, state.close.index):
        recorded = store.recorded_before(state, state.close)
    else:
        recorded = store.append(benchmark, Close(new_nonce()))
    if anchor:
        recorded.notes += anchor_automatically(store, "The close is recorded. Try again with: ledger anchor")
    recorded.notes += unopened_notes(store.state(benchmark))
    return recorded


def _awaits_anchor(store: Store, index: int) -> bool:
    if not store.settings.anchor:
        return False
    return all(anchor.body.size <= index for anchor in store.database.ledger_state(anchors=True).anchors)
