"""Let a restored or copied ledger sign again."""

from collections.abc import Iterable

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.ledger.store.layout import VAULT
from evalledger.ledger.store.stale_copies import SigningHold
from evalledger.ledger.store.store import Store
from evalledger.ledger.store.writer import require_extends
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.errors import Refused
lazy from evalledger.ledger.inputs.trust_files import load_trust
lazy from evalledger.verify.audit.trust import signed_checkpoints


def confirm_latest(store: Store, *, since: Iterable[PathLike | bytes] = (), key: PathLike | None = None) -> None:
    """Let a restored or copied ledger sign, on the operator's word that no copy is newer or will sign again.

    Raises `Refused` unless it extends each checkpoint or receipt in `since`, and has had `key` if that is given.
    """
    trust, hold = load_trust(key=key, since=since, home=store.home), SigningHold(store.folder / VAULT)
    with store.writer.transaction(as_latest=True) as transaction:
        remedy = "It is another ledger's, or from after a key rotation that this copy lacks. Use the newest copy."
        for signed in signed_checkpoints(trust, store.keys, remedy):
            try:
                require_extends(store.database, transaction.size, parse_checkpoint(signed).claimed)
            except Refused:
                hold.place(signed)  # or leaving out the proof next time would let it sign a fork
                raise
    hold.release()
