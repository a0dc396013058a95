"""The `Remote` class: everything that a participant can do. Each method is a function in this package."""

from typing import Self

from evalledger.ledger.client.connection import Connection
from evalledger.ledger.store.keyring import AskPassphrase, passphrase_from_environment
from evalledger.ledger.system.facade import Action
from evalledger.ledger.system.files import PathLike
lazy from evalledger.ledger.client.bundles import export, leaderboard
lazy from evalledger.ledger.client.check import check, sample
lazy from evalledger.ledger.client.openings import open_submissions
lazy from evalledger.ledger.client.status import status
lazy from evalledger.ledger.client.submit import commit_predictions
lazy from evalledger.ledger.client.withdraw import withdraw


class Remote:
    """A ledger that someone else serves. `key` is the organiser's vkey, or a file that holds it.

    Nothing the server sends is used unless it is proven under `key`, in the one history that this machine has seen.
    Use one object per thread. Its methods are named as those of `Ledger`.
    `run_scorer` lets a scorer that declares dependencies run here, in the sandbox.
    """

    _TARGET = "connection"

    def __init__(
        self,
        url: str,
        key: PathLike,
        *,
        identity: PathLike | None = None,
        home: PathLike | None = None,
        passphrase: AskPassphrase = passphrase_from_environment,
        run_scorer: bool = False,
    ) -> None:
        self.connection = Connection(url, key, identity, home, passphrase, run_scorer)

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

    status = Action(lambda: status)
    sample = Action(lambda: sample)
    check = Action(lambda: check)
    commit_predictions = Action(lambda: commit_predictions)
    open = Action(lambda: open_submissions)
    withdraw = Action(lambda: withdraw)
    leaderboard = Action(lambda: leaderboard)
    export = Action(lambda: export)
