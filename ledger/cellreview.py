"""Checks a CellReview package in a folder. It needs no ledger."""

import os
from functools import partial
from pathlib import Path

from evalledger.ledger.system.files import PathLike
from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.verify.audit.cellreview import SPLITS, Recomputed, check_collection
from evalledger.verify.common.json_input import MAX_CONTRACT_BYTES


def check_package(package: PathLike, collection: str = "final_test") -> list[Recomputed]:
    """One result for `final_test` or `validation`, or two for `both`. Faults in the package are in the results."""
    root = Path(os.path.realpath(package))
    if collection not in (*SPLITS, "both"):
        raise BadInput(Problem(f"there is no collection {collection!r}", remedy=f"Choose {', '.join(SPLITS)} or both."))
    if not root.is_dir():
        raise BadInput(Problem("is not a folder", str(package), remedy="Name the folder that holds manifest.json."))
    return [check_collection(partial(_read, root), name) for name in SPLITS if collection in (name, "both")]


def _read(root: Path, relative: str) -> bytes:
    path = Path(os.path.realpath(root / relative))
    if not path.is_relative_to(root):
        raise Malformed("a link leads out of the package")
    if not path.is_file():
        raise Malformed("the file is missing")
    if path.stat().st_size > MAX_CONTRACT_BYTES:
        raise Malformed(f"the file is larger than the limit of {MAX_CONTRACT_BYTES >> 20} MiB")
    return path.read_bytes()
