"""Seal files: copy them to a shelf, and make a salted commitment to them."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from evalledger.commitments.salted import commitment_to, new_opening
from evalledger.ledger.store.shelves import Content, Shelf
from evalledger.ledger.system.progress import progress
from evalledger.schemas.opening import Opening, Role
from evalledger.schemas.primitives import ListedFile
from evalledger.verify.common.parallel import in_parallel
from evalledger.verify.lifecycle.state import BenchmarkState


class Sealed(NamedTuple):
    commitment: str
    opening: Opening


def seal_files(shelf: Shelf, files: Mapping[str, Content], state: BenchmarkState, role: Role, author: str) -> Sealed:
    """Copy files to the shelf under a fresh salt. Nothing is durable until the opening is put there too."""
    many, listed = any(isinstance(content, Path) for content in files.values()), []
    stored = (in_parallel if many else map)(shelf.artifacts.put, list(files.values()))
    with progress(f"Sealing the {role}", len(files), shown=many) as advance:
        for path, digest in zip(files, stored, strict=True):
            listed.append(ListedFile(path, digest.sha256, digest.size))
            advance(1)
    opening = new_opening(listed)
    return Sealed(commitment_to(opening, role=role, publication=state.publication_hash, author=author), opening)
