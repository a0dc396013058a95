"""The `Ledger` class: everything that an operator can do. Each method is a function in `actions/`."""

from pathlib import Path
from typing import Self

from evalledger.ledger.actions.amend import amend
from evalledger.ledger.actions.anchor import anchor, anchor_from_now_on
from evalledger.ledger.actions.anchor_files import accept_reply, timestamp_request, witness_request
from evalledger.ledger.actions.check import check, sample
from evalledger.ledger.actions.close import close
from evalledger.ledger.actions.confirm_latest import confirm_latest
from evalledger.ledger.actions.enrol import enrol
from evalledger.ledger.actions.export import export, export_for_auditor
from evalledger.ledger.actions.keys import protect_key, rotate_key
from evalledger.ledger.actions.log import log, show
from evalledger.ledger.actions.mishaps import disclose, disqualify, extend, withdraw
from evalledger.ledger.actions.prove import prove
from evalledger.ledger.actions.publish import publish
from evalledger.ledger.actions.results import compare, leaderboard, report, rows
from evalledger.ledger.actions.reveal import reveal
from evalledger.ledger.actions.score import score
from evalledger.ledger.actions.status import status
from evalledger.ledger.actions.submit import commit_failure, commit_predictions
from evalledger.ledger.actions.truth import commit_truth
from evalledger.ledger.store.clock import Clock, system_clock
from evalledger.ledger.store.keyring import AskPassphrase, passphrase_from_environment
from evalledger.ledger.store.store import Store
from evalledger.ledger.system.facade import Methods
from evalledger.ledger.system.files import PathLike
lazy from evalledger.ledger.actions.init import init

_action = Methods[Store](lambda ledger: ledger.store)


class Ledger:
    """A ledger's folder. `Ledger()` opens the nearest one, `Ledger(folder)` a named one, `Ledger.init()` a new one.

    Actions return once their entry is durable. They raise `BadInput` or `Refused`, having recorded nothing.
    Use one object per thread. Any number of threads and processes may have the same ledger open.
    """

    def __init__(
        self,
        folder: PathLike | None = None,
        *,
        home: PathLike | None = None,
        passphrase: AskPassphrase = passphrase_from_environment,
        clock: Clock = system_clock,
    ) -> None:
        self.store = Store(folder, home=home, passphrase=passphrase, clock=clock)

    @classmethod
    def init(
        cls,
        folder: PathLike | None = None,
        *,
        origin: str | None = None,
        passphrase: str | None = None,
        vault_store: str | None = None,
        home: PathLike | None = None,
        clock: Clock = system_clock,
    ) -> Self:
        """Create a ledger with a new key. `origin` is its public name; by default a random one.

        `vault_store`, an `s3://bucket/prefix`, is where the sealed files go. Keys and salts always stay in the folder.
        """
        ledger = cls.__new__(cls)
        ledger.store = init(
            folder, origin=origin, passphrase=passphrase, vault_store=vault_store, home=home, clock=clock
        )
        return ledger

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.store.__exit__(kind, error, traceback)

    @property
    def folder(self) -> Path:
        return self.store.folder

    @property
    def key(self) -> str:
        """The current public key, as a vkey."""
        return self.store.key

    disconnect = _action(Store.disconnect)
    rotate_key = _action(rotate_key)
    protect_key = _action(protect_key)
    confirm_latest = _action(confirm_latest)

    # A benchmark's life
    publish = _action(publish)
    enrol = _action(enrol)
    commit_truth = _action(commit_truth)
    sample = _action(sample)
    check = _action(check)
    commit_predictions = _action(commit_predictions)
    commit_failure = _action(commit_failure)
    close = _action(close)
    score = _action(score)
    reveal = _action(reveal)
    export = _action(export)
    export_for_auditor = _action(export_for_auditor)

    # Mishaps
    withdraw = _action(withdraw)
    disqualify = _action(disqualify)
    extend = _action(extend)
    disclose = _action(disclose)
    amend = _action(amend)

    # Outside evidence
    anchor = _action(anchor)
    anchor_from_now_on = _action(anchor_from_now_on)
    timestamp_request = _action(timestamp_request)
    witness_request = _action(witness_request)
    accept_reply = _action(accept_reply)
    prove = _action(prove)

    # Reading
    leaderboard = _action(leaderboard)
    report = _action(report)
    rows = _action(rows)
    compare = _action(compare)
    status = _action(status)
    log = _action(log)
    show = _action(show)
