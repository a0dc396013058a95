"""Find the system folders and the Python installation to mount in the sandbox.

The interpreter is found from the files around it and never started here: starting it would run its `.pth` files
outside the sandbox.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from evalledger.ledger.sandbox.hidden_files import LEDGER_MARKS, Secrets, is_within
from evalledger.schemas.errors import BadInput, Problem, Refused

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")


@dataclass(kw_only=True)
class Mounts:
    """Part of the sandbox's file system. Every key is a path inside it."""

    binds: dict[str, str] = field(default_factory=dict)
    """The host's file or folder to show there, read-only."""
    links: dict[str, str] = field(default_factory=dict)
    masks: dict[str, bool] = field(default_factory=dict)
    """What to cover with something empty, and whether it is a folder."""


@dataclass(frozen=True)
class Runtime:
    python: str
    mounts: Mounts


def survey_runtime(python: Path | None, secrets: Secrets) -> Runtime:
    """Mounts for the system and the interpreter, at the paths that they have on the host, with secrets masked."""
    executable = _executable(python)
    system = [path for path in SYSTEM if os.path.exists(path)]
    named = [*system, *map(str, _installation(executable))]
    real = {os.path.realpath(path) for path in named}
    roots = sorted(path for path in real if not any(is_within(path, other) for other in real - {path}))
    mounts = Mounts(binds={root: root for root in roots})
    for path in (*named, str(executable)):
        for link, target in _links_along(Path(path)):
            if not any(is_within(link, root) for root in roots):
                mounts.links[link] = target
    for root in roots:
        if secrets.encloses(root) or is_within(os.path.realpath(os.path.expanduser("~")), root):
            raise Refused(
                "exposes-secret",
                f"the script would need {root}, which is your home folder, a ledger or truth, or lies in one",
                "Give --python an interpreter that is installed elsewhere.",
            )
        if os.path.isdir(root):
            mounts.masks |= _masks(root, secrets, find_copies=root not in map(os.path.realpath, system))
    return Runtime(str(executable), mounts)


def _executable(python: Path | None) -> Path:
    found = shutil.which(python or sys.executable)
    if found is None:
        raise BadInput(Problem("is not a program", str(python), remedy="Give --python the path of an interpreter."))
    return Path(os.path.abspath(found))


def _installation(executable: Path) -> list[Path]:
    """The folder that holds the standard library, and the virtual environment if there is one."""
    environment = executable.parent.parent
    homes, folders = [executable.resolve().parent], []
    if (environment / "pyvenv.cfg").is_file():
        folders.append(environment)
        for line in (environment / "pyvenv.cfg").read_text("utf-8").splitlines():
            key, _, value = line.partition("=")
            if key.strip() == "home":
                homes.append(Path(value.strip()).absolute())
    prefixes = [prefix for home in homes for prefix in (home.parent, home.resolve().parent)]
    bases = [prefix for prefix in prefixes if prefix != prefix.parent and any(prefix.glob("lib*/python3*/os.py"))]
    if not bases:
        remedy = "Give --python the interpreter itself, not a shim: `python -c 'import sys; print(sys.executable)'`."
        raise BadInput(Problem("is not part of a Python 3 installation", str(executable), remedy=remedy))
    return bases + folders


def _links_along(path: Path) -> Iterator[tuple[str, str]]:
    """Every symlink that is crossed on the way to `path`, with its target."""
    for step in (path, *path.parents):
        if step.is_symlink():
            folder, target = step.parent.resolve(), os.readlink(step)
            yield str(folder / step.name), target
            yield from _links_along(folder / target)


def _masks(root: str, secrets: Secrets, *, find_copies: bool) -> dict[str, bool]:
    """The paths below `root` to mask. Symlinks are skipped: they can lead only to mounts, which are searched too."""
    masks: dict[str, bool] = {}
    pending = [root]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except PermissionError:
            # A folder that cannot be listed may still be entered.
            masks[folder] = True
            continue
        if any(entry.name in LEDGER_MARKS for entry in entries):
            masks[folder] = True
            continue
        for entry in entries:
            if entry.is_symlink():
                continue
            if _must_mask(entry, secrets, find_copies):
                masks[entry.path] = entry.is_dir()
            elif entry.is_dir():
                pending.append(entry.path)
    return masks


def _must_mask(entry: os.DirEntry[str], secrets: Secrets, find_copies: bool) -> bool:
    try:
        if entry.is_dir():
            return entry.name == ".git" or secrets.is_secret(entry.path, entry.stat())
        # A socket or a FIFO still works on a read-only mount, and would lead out of the sandbox.
        if not entry.is_file():
            return True
        if find_copies or secrets.may_be_secret(entry):
            status = entry.stat()
            return secrets.is_secret(entry.path, status) or secrets.is_copy(entry.path, status.st_size)
    except FileNotFoundError:
        return False
    except PermissionError:
        return True
    return False
