"""Copy a finished sandbox's output to the host. Only regular files are opened, and no link is followed."""

import os
import shutil
import stat
import unicodedata
from pathlib import Path

from evalledger.ledger.sandbox.limits import Failure, Limits
from evalledger.ledger.sandbox.visible_files import is_plain_name

MAX_DEPTH = 32


def collect(output: int, destination: Path, limits: Limits) -> Failure | None:
    """Copy the open folder `output` to `destination`, which is created only if all of the output is usable."""
    root = f"/proc/self/fd/{output}/"
    try:
        names = _regular_files(root, limits)
    except PermissionError:
        return Failure.IRREGULAR_OUTPUT
    if isinstance(names, Failure):
        return names
    # Nothing is left alive that could swap a file for a link between the look and the copy.
    for plain, name in names.items():
        (destination / plain).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(root + name, destination / plain)
    return None


def _regular_files(root: str, limits: Limits) -> dict[str, str] | Failure:
    """The files' names, by their spelling in NFC."""
    files: dict[str, str] = {}
    seen: set[str] = set()
    size = 0
    pending = [""]
    while pending:
        folder = pending.pop()
        with os.scandir(root + folder) as entries:
            for entry in entries:
                name, status = folder + entry.name, entry.stat(follow_symlinks=False)
                plain = unicodedata.normalize("NFC", name)
                if plain in seen or not _is_storable(name) or not _is_storable(plain):
                    return Failure.IRREGULAR_OUTPUT
                seen.add(plain)
                if stat.S_ISDIR(status.st_mode):
                    pending.append(name + "/")
                elif stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IRUSR:
                    files[plain] = name
                    # Holes and hard links cost the script nothing, but a copy pays for them in full.
                    size += status.st_size
                else:
                    return Failure.IRREGULAR_OUTPUT
                if size > limits.output_bytes:
                    return Failure.OUTPUT_SIZE
                if len(seen) > limits.output_files:
                    return Failure.OUTPUT_FILES
    return files or Failure.NO_OUTPUT


def _is_storable(name: str) -> bool:
    if not is_plain_name(name):
        return False
    parts = name.encode().split(b"/")
    return len(parts) <= MAX_DEPTH and max(map(len, parts)) <= 255 and sum(map(len, parts)) <= 1024
