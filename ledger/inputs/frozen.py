"""Compares files on disk with the hashes that a publication froze."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evalledger.commitments.digests import sha256_hex
from evalledger.ledger.inputs.folders import hash_tree, walk
from evalledger.schemas.errors import BadInput
from evalledger.schemas.primitives import ListedFile
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.audit.publication import read_file_list
from evalledger.verify.record.artifacts import Material

_MAX_TEXT_BYTES = 64 << 20
_NAMES_SHOWN = 20


class Change(NamedTuple):
    path: str
    missing: bool
    message: str


def frozen_changes(rules: Rules, material: Material, roots: Sequence[Path]) -> list[Change]:
    """Each frozen file is looked for under `roots` in turn."""
    frozen = {file.path: file for file in read_file_list(material, rules.frozen)} if rules.frozen else {}
    found = {path: location for path in frozen if (location := _locate(path, roots))}
    changes = [Change(path, True, "is frozen, but is not here") for path in frozen if path not in found]
    for file in hash_tree(found, "Checking frozen files") if found else ():
        if file != frozen[file.path]:
            line_ends = _differs_in_line_ends(Path(found[file.path]), frozen[file.path])
            how = "only in its line ends (CRLF and LF), which git and editors convert" if line_ends else "in content"
            changes.append(Change(file.path, False, f"differs from the frozen file {how}"))
    return changes


def additions(rules: Rules, material: Material, roots: Sequence[Path]) -> list[str]:
    """A note on the files that lie among frozen ones and are not frozen. They bar nothing."""
    paths = {file.path for file in read_file_list(material, rules.frozen)} if rules.frozen else set()
    # The list does not say which folders were frozen whole, so take those that hold a frozen file.
    folders = defaultdict(list)
    for path in paths:
        folders[path.rpartition("/")[0]].append(path)
    folders.pop("", None)
    added = set()
    for folder, inside in folders.items():
        is_outermost = not any(parent.as_posix() in folders for parent in Path(folder).parents)
        if is_outermost and (location := next(filter(None, (_locate(path, roots) for path in inside)), None)):
            with suppress(BadInput, OSError):
                added |= {f"{folder}/{name}" for name in walk(Path(location).parent).files} - paths
    more = f" and {len(added) - _NAMES_SHOWN:,} more" if len(added) > _NAMES_SHOWN else ""
    names = ", ".join(sorted(added)[:_NAMES_SHOWN]) + more
    return [f"Added to a folder of frozen files, and not frozen: {names}."] if added else []


def _locate(path: str, roots: Sequence[Path]) -> str | None:
    spellings = dict.fromkeys((path, unicodedata.normalize("NFD", path)))
    # A frozen folder is listed under its own name, and users give either it or the folder that holds it.
    bases = [*roots, *(root.parent for root in roots if root.name == path.partition("/")[0])]
    candidates = (os.path.join(base, spelling) for base in bases for spelling in spellings if ":" not in path[:2])
    return next(filter(os.path.isfile, candidates), None)


def _differs_in_line_ends(path: Path, frozen: ListedFile) -> bool:
    if path.stat().st_size > _MAX_TEXT_BYTES:
        return False
    unix = path.read_bytes().replace(b"\r\n", b"\n")
    return frozen.sha256 in (sha256_hex(unix), sha256_hex(unix.replace(b"\n", b"\r\n")))
