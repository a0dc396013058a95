"""The part that acts: the store, the vault, users' files, the Python API, the command line and the server."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalledger.ledger.api.ledger import Ledger as Ledger
    from evalledger.ledger.auditing import verify as verify
    from evalledger.ledger.backup.making import back_up as back_up
    from evalledger.ledger.evaluating import evaluate as evaluate
    from evalledger.ledger.pages.static import write_site as write_site
    from evalledger.ledger.pages.verdicts import verdict_page as verdict_page
    from evalledger.ledger.reading.options import TableOptions as TableOptions
    from evalledger.ledger.remote.client import Remote as Remote
    from evalledger.ledger.running import run_model as run_model
    from evalledger.ledger.sandbox.limits import Limits as Limits
    from evalledger.schemas.entries import Custody as Custody
    from evalledger.schemas.errors import BadInput as BadInput
    from evalledger.schemas.errors import EvalLedgerError as EvalLedgerError
    from evalledger.schemas.errors import Refused as Refused
    from evalledger.schemas.manifest import Manifest as Manifest
    from evalledger.schemas.settings import AnchorTargets as AnchorTargets

# The public names. Each is loaded on first use, so that a command pays only for what it runs.
_MODULES = {
    "AnchorTargets": "schemas.settings",
    "BadInput": "schemas.errors",
    "Custody": "schemas.entries",
    "EvalLedgerError": "schemas.errors",
    "Ledger": "ledger.api.ledger",
    "Limits": "ledger.sandbox.limits",
    "Manifest": "schemas.manifest",
    "Refused": "schemas.errors",
    "Remote": "ledger.remote.client",
    "TableOptions": "ledger.reading.options",
    "back_up": "ledger.backup.making",
    "evaluate": "ledger.evaluating",
    "run_model": "ledger.running",
    "verdict_page": "ledger.pages.verdicts",
    "verify": "ledger.auditing",
    "write_site": "ledger.pages.static",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"evalledger.{_MODULES[name]}"), name)
