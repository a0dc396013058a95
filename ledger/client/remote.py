"""The `Remote` class: everything that a participant can do. Each method is a function in this package."""

from typing import Self

from evalledger.ledger.client.bundles import export, leaderboard
from evalledger.ledger.client.check import check, sample
from evalledger.ledger.client.connection import Connection
from evalledger.ledger.client.openings import open_submissions
from evalledger.ledger.client.status import status
from evalledger.ledger.client.submit import commit_predictions
from evalledger.ledger.client.withdraw import withdraw
from evalledger.ledger.store.keyring import AskPassphrase, passphrase_from_environment
from evalledger.ledger.system.facade import Methods
from evalledger.ledger.system.files import PathLike

_action = Methods[Connection](lambda remote: remote.connection)


class Remote:
    """A ledger that someone else serves. `key` is the organiser's vkey, or a file that holds it.

    Nothing the server sends is used unless it is proven under `key`, in the one history that this machine has seen.
    Use one object per thread. Its methods are named as those of `Ledger`.
    """

    def __init__(
        self,
        url: str,
        key: PathLike,
        *,
        identity: PathLike | None = None,
        home: PathLike | None = None,
        passphrase: AskPassphrase = passphrase_from_environment,
    ) -> None:
        self.connection = Connection(url, key, identity, home, passphrase)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        self.connection.transport.close()

    @property
    def author(self) -> str:
        """The identity's public key, as a vkey."""
        return self.connection.author

    status = _action(status)
    sample = _action(sample)
    check = _action(check)
    commit_predictions = _action(commit_predictions)
    open = _action(open_submissions)
    withdraw = _action(withdraw)
    leaderboard = _action(leaderboard)
    export = _action(export)
