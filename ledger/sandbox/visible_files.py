"""List the files of the code, inputs or checkpoint that a script may see, and those to hide."""

import os
import stat
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from evalledger.ledger.inputs.folders import MAX_FILES, UNPORTABLE
from evalledger.ledger.sandbox.hidden_files import Secrets, is_ledger, is_within
from evalledger.schemas.errors import BadInput, Problem, Refused
from evalledger.verify.common.archives import CLUTTER


class Found(NamedTuple):
    location: str
    status: os.stat_result

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What is left out besides secrets."""

    names: Collection[str] = ()
    paths: Collection[str] = ()
    foreign: bool = False
    """The folder is a participant's: its virtual environments, and what its links reach outside it, are left out."""


@dataclass(kw_only=True)
class Listing:
    """The files to show and to hide, by path below the root, which itself is ""."""

    shown: dict[str, Found] = field(default_factory=dict)
    left_out: dict[str, bool] = field(default_factory=dict)
    """Whether each is a folder. No link is here: the folder that holds one is rebuilt without it."""
    links: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def is_plain_name(name: str) -> bool:
    return len(name) <= 1024 and not UNPORTABLE.search(name)


def list_visible(path: Path, secrets: Secrets, policy: Policy) -> Listing:
    root = os.path.realpath(path, strict=True)
    listing = Listing(shown={"": Found(root, os.stat(root))})
    if secrets.encloses(root) or _hidden_because(listing.shown[""], secrets):
        raise Refused(
            "exposes-secret",
            f"{path} cannot be shown to a script: it is truth or a ledger, lies in one, or is no regular file",
            "Keep the code, the checkpoint and the inputs apart from those.",
        )
    pending: list[tuple[str, tuple[str, ...]]] = [("", (root,))] if os.path.isdir(root) else []
    while pending:
        folder, ancestors = pending.pop()
        with os.scandir(ancestors[-1]) as entries:
            for entry in entries:
                name = f"{folder}/{entry.name}" if folder else entry.name
                found = _admit(entry, name, root, secrets, policy, listing)
                if found is None:
                    if not entry.is_symlink():
                        listing.left_out[name] = entry.is_dir()
                    continue
                if found.location in ancestors:
                    raise BadInput(Problem("is a link back to a folder that holds it", entry.path))
                listing.shown[name] = found
                if found.is_folder:
                    pending.append((name, (*ancestors, found.location)))
        if len(listing.shown) > MAX_FILES:
            raise BadInput(Problem(f"holds more than the limit of {MAX_FILES:,} files", str(path)))
    _check_names(listing)
    return listing


def _admit(
    entry: os.DirEntry[str], name: str, root: str, secrets: Secrets, policy: Policy, listing: Listing
) -> Found | None:
    location, reason = entry.path, None
    if entry.is_symlink():
        listing.links.append(name)
        location = os.path.realpath(location)
        if not os.path.exists(location):
            reason = "it is a broken link"
        elif secrets.encloses(location):
            reason = "it is a link to truth or into a ledger"
        elif policy.foreign and not _leads_to_code(location, root, policy):
            reason = "it is a link that leads out of the code"
    if reason is None:
        found = Found(location, entry.stat())
        if entry.name in CLUTTER or _is_unwanted(location, policy):
            return None
        if (reason := _hidden_because(found, secrets)) is None:
            return found
    listing.notes.append(f"Hid {entry.path} from the script: {reason}.")
    return None


def _is_unwanted(location: str, policy: Policy) -> bool:
    return (
        os.path.basename(location) in policy.names
        or location in policy.paths
        or (policy.foreign and os.path.exists(os.path.join(location, "pyvenv.cfg")))
    )


def _leads_to_code(target: str, root: str, policy: Policy) -> bool:
    steps = [str(step) for step in Path(target).parents if is_within(str(step), root) and str(step) != root]
    return is_within(target, root) and not any(_is_unwanted(step, policy) for step in steps)


def _hidden_because(found: Found, secrets: Secrets) -> str | None:
    if secrets.is_secret(*found):
        return "it is truth, or belongs to a ledger"
    if found.is_folder:
        return "it is a ledger" if is_ledger(found.location) else None
    if not stat.S_ISREG(found.status.st_mode):
        return "it is not a regular file"
    return "it has the same bytes as the truth" if secrets.is_copy(found.location, found.status.st_size) else None


def _check_names(listing: Listing) -> None:
    """Names go into a file list, which must stand for exactly these files."""
    seen: dict[str, str] = {}
    problems = [
        Problem("has a name that other systems cannot hold, or tell from another", found.location, remedy="Rename it.")
        for name, found in listing.shown.items()
        if not is_plain_name(name) or seen.setdefault(unicodedata.normalize("NFC", name), name) != name
    ]
    if problems:
        raise BadInput(problems)
