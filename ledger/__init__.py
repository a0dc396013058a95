"""The part that acts: the store, the vault, users' files, the Python API, the command line and the server."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalledger.ledger.api.ledger import Ledger
    from evalledger.ledger.auditing import verify
    from evalledger.ledger.evaluating import evaluate
    from evalledger.ledger.reading.options import TableOptions
    from evalledger.schemas.errors import BadInput, EvalLedgerError, Refused
    from evalledger.schemas.manifest import Manifest
    from evalledger.schemas.settings import AnchorTargets

__all__ = [
    "AnchorTargets",
    "BadInput",
    "EvalLedgerError",
    "Ledger",
    "Manifest",
    "Refused",
    "TableOptions",
    "evaluate",
    "verify",
]

# Loaded on first use, so that each command pays only for what it runs.
_MODULES = {
    "AnchorTargets": "schemas.settings",
    "BadInput": "schemas.errors",
    "EvalLedgerError": "schemas.errors",
    "Ledger": "ledger.api.ledger",
    "Manifest": "schemas.manifest",
    "Refused": "schemas.errors",
    "TableOptions": "ledger.reading.options",
    "evaluate": "ledger.evaluating",
    "verify": "ledger.auditing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"evalledger.{_MODULES[name]}"), name)
