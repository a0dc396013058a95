"""Enrol a participant's key in a benchmark."""

from evalledger.commitments.keys import ED25519, parse_vkey
from evalledger.ledger.store.store import Recorded, Store
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import Enrolled
from evalledger.schemas.errors import BadInput, Malformed, Problem


def enrol(store: Store, benchmark: str, name: str, key: str) -> Recorded:
    """Admit a participant's public key, and reserve `name` for it."""
    try:
        if parse_vkey(key := key.strip()).algorithm != ED25519:
            raise Malformed("not an Ed25519 signing key")
    except Malformed as error:
        raise BadInput(Problem(str(error), remedy="Give the line that `ledger keygen` printed.")) from error
    return store.append(benchmark, Enrolled(new_nonce(), name, key))
