"""Hash the code, inputs or checkpoint, and mount exactly the hashed files in the sandbox.

Small things are copied, so that nothing can change them. Large ones are mounted, and checked again after the run.
A folder that holds links is rebuilt around what they lead to, since their targets do not exist in the sandbox.
"""

import os
import posixpath
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from evalledger.commitments.digests import encode_file_list, sha256_hex
from evalledger.ledger.inputs.folders import hash_tree
from evalledger.ledger.sandbox.hidden_files import Secrets
from evalledger.ledger.sandbox.runtime import Mounts
from evalledger.ledger.sandbox.visible_files import Found, Listing, Policy, list_visible
from evalledger.schemas.errors import Refused

COPY_UP_TO = 4 << 20
# bubblewrap takes 9,000 arguments at most, and reads the whole mount table again for each mount.
MAX_BINDS = 256


@dataclass(kw_only=True)
class View:
    """A file or folder as the script sees it, at the path `inside`."""

    inside: str
    sha256: str = ""
    """The file's hash, or the hash of the folder's file list."""
    hashes: dict[str, str] = field(default_factory=dict)
    """Each file's hash, by its path in the list."""
    mounts: Mounts = field(default_factory=Mounts)
    mounted: list[Found] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def require_unchanged(self) -> None:
        for location, before in self.mounted:
            if not os.path.lexists(location) or _stamp(os.lstat(location)) != _stamp(before):
                raise Refused(
                    "files-changed",
                    f"{location} changed during the run, so its hash may not be that of what the script read",
                    "Nothing was recorded. Run again when nothing else writes there.",
                )


def make_view(path: Path, inside: str, stage: Path, secrets: Secrets, policy: Policy) -> View:
    """Prepare to show `path` at `inside`. Copies go to `stage`, which does not exist yet."""
    listing = list_visible(path, secrets, policy)
    view = View(inside=inside, mounts=Mounts(binds={inside: str(stage)}), notes=listing.notes)
    if followed := [link for link in listing.links if link in listing.shown]:
        view.notes.append(f"Followed {len(followed)} symbolic link(s) in {path}, such as {min(followed)}.")
    bound = _worth_mounting(listing)
    files: dict[str, str] = {}
    for name, found in listing.shown.items():
        location = found.location
        if name in bound:
            view.mounts.binds[_join(inside, name)] = location
            (Path.mkdir if found.is_folder else Path.touch)(stage / name)
        if not bound.isdisjoint(_lineage(name)):
            view.mounted.append(found)
        elif found.is_folder:
            (stage / name).mkdir()
        else:
            location = shutil.copy(location, _join(str(stage), name))
        if not found.is_folder:
            files[unicodedata.normalize("NFC", name)] = location
    for name, is_folder in listing.left_out.items():
        if not bound.isdisjoint(_lineage(name)):
            view.mounts.masks[_join(inside, name)] = is_folder
    listed = hash_tree(files, f"Hashing {path.name}")
    view.hashes = {file.path: file.sha256 for file in listed}
    view.sha256 = view.hashes.get("") or sha256_hex(encode_file_list(listed))
    return view


def _worth_mounting(listing: Listing) -> set[str]:
    """The largest files and folders that have no link in them."""
    rebuilt = {folder for link in listing.links for folder in _lineage(posixpath.dirname(link))}
    sizes: Counter[str] = Counter()
    for name, found in listing.shown.items():
        if whole := [step for step in _lineage(name) if step not in rebuilt]:
            # Even an empty file costs a block to copy.
            sizes[whole[-1]] += max(found.status.st_size, 4096)
    return {name for name, size in sizes.most_common(MAX_BINDS) if size > COPY_UP_TO}


def _lineage(name: str) -> Iterator[str]:
    """`a/b`, `a`, and the root."""
    while name:
        yield name
        name = name.rpartition("/")[0]
    yield ""


def _join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if name else folder


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    # The kernel moves ctime on every write, and on every change to a folder's names. No call sets it back.
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
