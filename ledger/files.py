"""Writing files so that a crash leaves either all of one or none of it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from evalledger.schemas.errors import BadInput, Problem

TEMPORARY_PREFIX = ".partial-"


def sync_folder(folder: Path) -> None:
    """Make new names in `folder` durable. Windows journals them itself, and cannot open a folder to be asked."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    """Create `folder` and its parents, durably."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode, exist_ok=True)
        sync_folder(folder.parent)


def temporary_beside(path: Path) -> Path:
    return path.with_name(TEMPORARY_PREFIX + os.urandom(8).hex())


@contextmanager
def replacing(path: Path, mode: int = 0o666, *, sync_name: bool = True) -> Iterator[IO[bytes]]:
    """A stream whose bytes become `path`, durably, if the block ends well.

    With `sync_name=False` the caller syncs the folder, once for several files.
    """
    temporary = temporary_beside(path)
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
    if sync_name:
        sync_folder(path.parent)


def write_durably(path: Path, data: bytes, mode: int = 0o666, *, sync_name: bool = True) -> None:
    with replacing(path, mode, sync_name=sync_name) as stream:
        stream.write(data)


def require_new(path: Path) -> None:
    """Raise `BadInput` unless `path` can be written without overwriting anything."""
    if os.path.lexists(path):
        raise BadInput(Problem("already exists, and is never overwritten", str(path), remedy="Choose another name."))
    if not path.absolute().parent.is_dir():
        raise BadInput(Problem("its folder does not exist", str(path), remedy="Create the folder first."))


@contextmanager
def new_output(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """A stream for an output file that the user named."""
    require_new(path)
    with replacing(path.absolute(), mode) as stream:
        yield stream
        require_new(path)


@contextmanager
def new_output_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `path` if the block ends well."""
    import shutil

    require_new(path)
    staged = temporary_beside(path.absolute())
    staged.mkdir()
    try:
        yield staged
        os.rename(staged, path)
    finally:
        shutil.rmtree(staged, ignore_errors=True)
