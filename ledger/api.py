"""The `Ledger` class: everything that an operator can do. Each method is a function in `actions/`."""

from pathlib import Path
from typing import Self

from evalledger.ledger.store.clock import Clock, system_clock
from evalledger.ledger.store.keyring import AskPassphrase, passphrase_from_environment
from evalledger.ledger.store.store import Store
from evalledger.ledger.system.facade import Action
from evalledger.ledger.system.files import PathLike
lazy from evalledger.ledger.actions.amend import amend
lazy from evalledger.ledger.actions.anchor import anchor, anchor_from_now_on
lazy from evalledger.ledger.actions.anchor_files import accept_reply, timestamp_request, witness_request
lazy from evalledger.ledger.actions.check import check, sample
lazy from evalledger.ledger.actions.close import close
lazy from evalledger.ledger.actions.confirm_latest import confirm_latest
lazy from evalledger.ledger.actions.enrol import enrol
lazy from evalledger.ledger.actions.export import export, export_for_auditor
lazy from evalledger.ledger.actions.init import init
lazy from evalledger.ledger.actions.keys import protect_key, rotate_key
lazy from evalledger.ledger.actions.log import log, show
lazy from evalledger.ledger.actions.mishaps import disclose, disqualify, extend, withdraw
lazy from evalledger.ledger.actions.prove import prove
lazy from evalledger.ledger.actions.publish import publish
lazy from evalledger.ledger.actions.results import compare, leaderboard, report, rows
lazy from evalledger.ledger.actions.reveal import reveal
lazy from evalledger.ledger.actions.score import score
lazy from evalledger.ledger.actions.status import status
lazy from evalledger.ledger.actions.submit import commit_failure, commit_predictions
lazy from evalledger.ledger.actions.truth import commit_truth


class Ledger:
    """A ledger's folder. `Ledger()` opens the nearest one, `Ledger(folder)` a named one, `Ledger.init()` a new one.

    Actions return once their entry is durable. They raise `BadInput` or `Refused`, having recorded nothing.
    Use one object per thread. Any number of threads and processes may have the same ledger open.
    """

    _TARGET = "store"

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

    disconnect = Action(lambda: Store.disconnect)
    rotate_key = Action(lambda: rotate_key)
    protect_key = Action(lambda: protect_key)
    confirm_latest = Action(lambda: confirm_latest)

    # A benchmark's life
    publish = Action(lambda: publish)
    enrol = Action(lambda: enrol)
    commit_truth = Action(lambda: commit_truth)
    sample = Action(lambda: sample)
    check = Action(lambda: check)
    commit_predictions = Action(lambda: commit_predictions)
    commit_failure = Action(lambda: commit_failure)
    close = Action(lambda: close)
    score = Action(lambda: score)
    reveal = Action(lambda: reveal)
    export = Action(lambda: export)
    export_for_auditor = Action(lambda: export_for_auditor)

    # Mishaps
    withdraw = Action(lambda: withdraw)
    disqualify = Action(lambda: disqualify)
    extend = Action(lambda: extend)
    disclose = Action(lambda: disclose)
    amend = Action(lambda: amend)

    # Outside evidence
    anchor = Action(lambda: anchor)
    anchor_from_now_on = Action(lambda: anchor_from_now_on)
    timestamp_request = Action(lambda: timestamp_request)
    witness_request = Action(lambda: witness_request)
    accept_reply = Action(lambda: accept_reply)
    prove = Action(lambda: prove)

    # Reading
    leaderboard = Action(lambda: leaderboard)
    report = Action(lambda: report)
    rows = Action(lambda: rows)
    compare = Action(lambda: compare)
    status = Action(lambda: status)
    log = Action(lambda: log)
    show = Action(lambda: show)
