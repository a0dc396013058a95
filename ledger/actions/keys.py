"""Rotate the ledger's signing key, or change its passphrase."""

from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger.store.store import Recorded, Store
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import LEDGER_SUBJECT, Rotation
from evalledger.verify.record.codec import rotation_message
lazy from evalledger.ledger.net.requests import host_of


def rotate_key(store: Store, *, passphrase: str | None = None) -> Recorded:
    """Hand the log to a new key and destroy the old one. The old passphrase is kept unless one is given."""
    notes = _witness_notes(store)
    with store.transaction() as transaction:
        old, new = store.keyring.signer(transaction.key), SigningKey.generate(transaction.key.name)
        message = rotation_message(prev=transaction.prev, old=str(old.verifier), new=str(new.verifier))
        body = Rotation(new_nonce(), str(new.verifier), old.sign(message).hex(), new.sign(message).hex())
        entry = transaction.append(LEDGER_SUBJECT, body)
        store.keyring.keep(new, store.keyring.passphrase(old.verifier) if passphrase is None else passphrase)
        # Listed under the lock, so that the key of a rotation that follows this one is never among them.
        retired = store.keyring.others(new.verifier)
    store.keyring.destroy(retired)
    return Recorded.of(None, entry, notes)


def protect_key(store: Store, passphrase: str | None) -> None:
    """Put the key under a passphrase, or under none."""
    *retired, key = store.keys
    store.keyring.keep(store.keyring.signer(key), passphrase)
    if left := [path for path in map(store.keyring.path, retired) if path.exists()]:
        store.check_head()  # an interrupted rotation must be durable before its old key goes
        store.keyring.destroy(left)


def _witness_notes(store: Store) -> list[str]:
    if not (witnesses := store.settings.anchor.witnesses):
        return []
    hosts = ", ".join(dict.fromkeys(host_of(witness.url) for witness in witnesses))
    return [f"Give the new key to each witness ({hosts}). Until then, anchoring at a close or reveal will fail."]
