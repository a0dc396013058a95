"""Which folder a command means."""

import os
from pathlib import Path

from evalledger.ledger.files import PathLike
from evalledger.ledger.store.database import FILE_NAME
from evalledger.schemas.errors import BadInput, Problem

DEFAULT_FOLDER = ".ledger"


def find_ledger(folder: PathLike | None = None) -> Path | None:
    """The folder named, or `LEDGER_DIR`, or the nearest `.ledger` from here upward. None if there is no ledger."""
    named = folder or os.environ.get("LEDGER_DIR")
    if named:
        candidates = [Path(named), Path(named) / DEFAULT_FOLDER]
    else:
        candidates = [parent / DEFAULT_FOLDER for parent in (Path.cwd(), *Path.cwd().parents)]
    return next((candidate for candidate in candidates if (candidate / FILE_NAME).exists()), None)


def require_ledger(folder: PathLike | None = None) -> Path:
    found = find_ledger(folder)
    if found is None:
        where = folder or os.environ.get("LEDGER_DIR") or "this folder or above it"
        raise BadInput(Problem(f"there is no ledger in {where}", remedy="Run: ledger init"))
    return found


def named_folder(folder: PathLike | None) -> Path:
    """Where a new ledger goes."""
    return Path(folder or os.environ.get("LEDGER_DIR") or DEFAULT_FOLDER).absolute()
