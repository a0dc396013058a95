"""Find the ledger's folder that a command means."""

import os
from pathlib import Path

from evalledger.ledger.store.database import FILE_NAME
from evalledger.ledger.store.spares import has_spare_log
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.errors import BadInput, Problem

DEFAULT_FOLDER = ".ledger"


def find_ledger(folder: PathLike | None = None) -> Path | None:
    """The folder named, or `LEDGER_DIR`, or the nearest `.ledger` from here upward. None if there is no ledger."""
    named = folder or os.environ.get("LEDGER_DIR")
    if named:
        candidates = [Path(named), Path(named) / DEFAULT_FOLDER]
    else:
        candidates = [parent / DEFAULT_FOLDER for parent in (Path.cwd(), *Path.cwd().parents)]
    return next((each for each in candidates if (each / FILE_NAME).exists() or has_spare_log(each)), None)


def require_ledger(folder: PathLike | None = None) -> Path:
    found = find_ledger(folder)
    if found is None:
        where = folder or os.environ.get("LEDGER_DIR") or "this folder or above it"
        raise BadInput(Problem(f"there is no ledger in {where}", remedy="Run: ledger init"))
    if not (found / FILE_NAME).exists():
        remedy = "Its vault has a spare. To put that back, run: ledger status"
        raise BadInput(Problem("has lost its database", str(found), remedy=remedy))
    return found


def named_folder(folder: PathLike | None) -> Path:
    """Where a new ledger goes."""
    return Path(folder or os.environ.get("LEDGER_DIR") or DEFAULT_FOLDER).absolute()
