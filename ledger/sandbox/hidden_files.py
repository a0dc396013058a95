"""Recognise secret files (truth and ledgers) by path, inode and content, to hide them from a script."""

import os
from collections.abc import Iterable
from pathlib import Path

from evalledger.commitments.digests import digest_of_file
from evalledger.ledger.store.database import FILE_NAME
from evalledger.ledger.store.layout import SPARE
from evalledger.schemas.primitives import Digest

LEDGER_MARKS = (FILE_NAME, SPARE + FILE_NAME)
"""The second marks a vault, which may be all that `git clean` has left of a ledger."""


def is_ledger(folder: str | Path) -> bool:
    return any(os.path.lexists(os.path.join(folder, mark)) for mark in LEDGER_MARKS)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


class Secrets:
    """Files and folders, under any name that they have, every ledger folder, and any file with one of the digests."""

    def __init__(self, paths: Iterable[Path] = (), digests: Iterable[Digest] = ()) -> None:
        self._paths = {os.path.realpath(path) for path in paths}
        self._identities = _identities_below(self._paths)
        self._inodes = {inode for _, inode in self._identities}
        # An empty file tells nothing, and every `__init__.py` would be a copy of it.
        self._hashes: dict[int, set[str]] = {}
        for digest in digests:
            if digest.size:
                self._hashes.setdefault(digest.size, set()).add(digest.sha256)

    def is_secret(self, path: str, status: os.stat_result) -> bool:
        """Whether this very file or folder is secret, by a hard link or a second mount too."""
        return path in self._paths or (status.st_dev, status.st_ino) in self._identities

    def may_be_secret(self, entry: os.DirEntry[str]) -> bool:
        """A quick filter for `is_secret` that costs no system call."""
        return entry.inode() in self._inodes or entry.path in self._paths

    def is_copy(self, path: str, size: int) -> bool:
        return size in self._hashes and digest_of_file(path).sha256 in self._hashes[size]

    def encloses(self, path: str) -> bool:
        """Whether a real path is secret, or lies in a secret folder or a ledger."""
        return any(
            self.is_secret(str(place), place.stat()) or is_ledger(place) for place in (Path(path), *Path(path).parents)
        )


def _identities_below(paths: Iterable[str]) -> set[tuple[int, int]]:
    """The device and inode of each path, and of all that it holds."""
    found, pending = set(), list(paths)
    while pending:
        if os.path.exists(path := pending.pop()):
            status = os.stat(path)
            if (identity := (status.st_dev, status.st_ino)) not in found:
                found.add(identity)
                if os.path.isdir(path):
                    pending += (os.path.join(path, name) for name in os.listdir(path))
    return found
