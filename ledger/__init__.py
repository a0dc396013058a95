"""The Python API, and behind it the store, the readers of users' files, the command line and the server."""

lazy from evalledger.ledger.actions.backup.create import back_up
lazy from evalledger.ledger.actions.evaluate import evaluate
lazy from evalledger.ledger.actions.import_logs import import_logs
lazy from evalledger.ledger.actions.run_model import run_model
lazy from evalledger.ledger.api import Ledger
lazy from evalledger.ledger.audit.targets import verify
lazy from evalledger.ledger.client.remote import Remote
lazy from evalledger.ledger.inputs.options import TableOptions
lazy from evalledger.ledger.present.pages.static import write_site
lazy from evalledger.ledger.present.pages.verdicts import verdict_page
lazy from evalledger.ledger.sandbox.limits import Limits
lazy from evalledger.schemas.entries import Custody
lazy from evalledger.schemas.errors import BadInput, EvalLedgerError, Refused
lazy from evalledger.schemas.settings import AnchorTargets
lazy from evalledger.verify.lifecycle.manifest import Manifest

__all__ = [
    "AnchorTargets",
    "BadInput",
    "Custody",
    "EvalLedgerError",
    "Ledger",
    "Limits",
    "Manifest",
    "Refused",
    "Remote",
    "TableOptions",
    "back_up",
    "evaluate",
    "import_logs",
    "run_model",
    "verdict_page",
    "verify",
    "write_site",
]
