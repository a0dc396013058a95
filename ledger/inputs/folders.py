"""Files, folders and zips as users hand them in, turned into a flat tree of portable names."""

import os
import re
import shutil
import stat
import tempfile
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from evalledger.commitments.digests import digest_of_file, encode_file_list, sha256_hex
from evalledger.ledger.inputs.file_hashes import list_files
from evalledger.ledger.system.progress import progress
from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.schemas.primitives import Digest, ListedFile
from evalledger.verify.common.archives import CLUTTER, Archive

MAX_FILES = 5_000_000

UNPORTABLE = re.compile("[\x00-\x1f\x7f-\x9f\\\\\ud800-\udfff]")


@dataclass
class Tree:
    """Regular files by relative path, in NFC with `/` between the parts."""

    files: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    source: Digest | None = None


def walk(path: Path) -> Tree:
    """The files in a folder, or one file under its own name. The owner's symlinks are followed and noted."""
    tree = Tree()
    problems: list[Problem] = []
    links: list[str] = []

    def add(name: str, location: str, regular: bool) -> None:
        name = unicodedata.normalize("NFC", name)
        if not regular:
            problems.append(Problem("is not a regular file, or is a broken link", location))
        elif UNPORTABLE.search(name) or len(name) > 4096:
            problems.append(Problem("has a name that other systems cannot hold", location, remedy="Rename it."))
        elif tree.files.setdefault(name, location) != location:
            problems.append(Problem("has the same name as another file, but for how accents are stored", location))

    pending: list[tuple[str, str, tuple[str, ...]]] = []
    if path.is_dir():
        pending.append((str(path), "", (os.path.realpath(path),)))
    else:
        add(path.name, str(path), stat.S_ISREG(path.stat().st_mode))
    while pending and len(tree.files) <= MAX_FILES:
        folder, prefix, ancestors = pending.pop()
        with os.scandir(folder) as children:
            for child in children:
                if child.name in CLUTTER:
                    continue
                if child.is_symlink():
                    links.append(prefix + child.name)
                if not child.is_dir():
                    add(prefix + child.name, child.path, child.is_file())
                elif os.path.exists(os.path.join(child.path, "ledger.db")):
                    tree.notes.append(f"Passed over the ledger in {prefix}{child.name}.")
                elif (real := os.path.realpath(child.path)) in ancestors:
                    problems.append(Problem("is a link back to a folder that holds it", child.path))
                else:
                    pending.append((child.path, f"{prefix}{child.name}/", (*ancestors, real)))
    if len(tree.files) > MAX_FILES:
        problems.append(Problem(f"holds more than the limit of {MAX_FILES:,} files", str(path)))
    if not tree.files and not problems:
        problems.append(Problem("holds no files", str(path)))
    if problems:
        raise BadInput(problems)
    if links:
        tree.notes.append(f"Followed {len(links)} symbolic link(s) in {path}, such as {min(links)}.")
    return tree


@contextmanager
def unpacked(path: Path) -> Iterator[Tree]:
    """As `walk`, but a `.zip` stands for its contents, less one wrapping folder. They last as long as the block."""
    if path.suffix.lower() != ".zip" or path.is_dir():
        yield walk(path)
        return
    with tempfile.TemporaryDirectory(prefix="evalledger-") as scratch, open(path, "rb") as stream:
        tree = Tree(source=digest_of_file(path))
        try:
            archive = Archive(stream)
            # Members are unpacked under numbers, so that no name from the archive reaches the file system.
            for number, name in enumerate(archive.names):
                tree.files[name] = os.path.join(scratch, f"{number}{_plain_suffix(name)}")
                with archive.open(name) as member, open(tree.files[name], "wb") as copy:
                    shutil.copyfileobj(member, copy)
        except (Malformed, zipfile.BadZipFile) as error:
            raise BadInput(Problem(str(error), str(path), remedy="Zip the files again.")) from error
        if not tree.files:
            raise BadInput(Problem("holds no files", str(path)))
        yield tree


def hash_tree(files: dict[str, str], label: str) -> list[ListedFile]:
    with progress(label, len(files)) as advance:
        return list_files(files, advance)


def hash_path(path: Path, notes: list[str] | None = None) -> str:
    """A file's SHA-256, or the SHA-256 of a folder's file list."""
    if path.is_file():
        return digest_of_file(path).sha256
    tree = walk(path)
    if notes is not None:
        notes += tree.notes
    return sha256_hex(encode_file_list(hash_tree(tree.files, f"Hashing {path.name}")))


def _plain_suffix(name: str) -> str:
    match = re.search(r"\.[A-Za-z0-9]{1,10}\Z", name)
    return match.group() if match else ""
