"""Atomic, durable file writes: a crash leaves either all of a file or none of it."""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
lazy import fcntl

from evalledger.schemas.errors import BadInput, Problem

TEMPORARY_PREFIX = ".partial-"
_TEMPORARY = re.compile(rf"{re.escape(TEMPORARY_PREFIX)}[0-9a-f]{{16}}")
_ABANDONED_AFTER_SECONDS = 24 * 3600

PathLike = str | os.PathLike[str]


def sync_folder(folder: Path) -> None:
    """Make new names in `folder` durable. Windows journals them itself, and cannot open a folder to be asked."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":
                with suppress(OSError):  # not every file system has it
                    fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # there, a plain fsync stops at the drive's cache
        finally:
            os.close(descriptor)


def sync_stream(stream: IO[bytes]) -> None:
    stream.flush()
    os.fsync(stream.fileno())


def sync_file(path: Path) -> None:
    with open(path, "r+b") as stream:
        sync_stream(stream)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    """Create `folder` and its parents, durably."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode, exist_ok=True)
        sync_folder(folder.parent)


@contextmanager
def staging(parent: Path, mode: int = 0o666, *, folder: bool = False) -> Iterator[Path]:
    """A new, empty file or folder in `parent`. Unless the block moves it, it is removed: after a crash, by `sweep`."""
    while True:
        path = parent / (TEMPORARY_PREFIX + os.urandom(8).hex())
        (path.mkdir if folder else path.touch)(mode, exist_ok=False)
        with file_lock(path, wait=True):
            if not path.exists():
                continue  # swept in the instant before the lock
            try:
                yield path
            finally:
                _remove(path)
            return


def sweep(folder: Path) -> None:
    """Remove what killed processes were staging in `folder`. The work of a live one is left alone."""
    with suppress(OSError):
        for name in filter(_TEMPORARY.fullmatch, os.listdir(folder)):
            with suppress(OSError), file_lock(path := folder / name, wait=False) as locked:
                if locked or (locked is None and time.time() - path.lstat().st_mtime > _ABANDONED_AFTER_SECONDS):
                    _remove(path)


@contextmanager
def replacing(path: Path, mode: int = 0o666, *, batch: Path | None = None) -> Iterator[IO[bytes]]:
    """A stream whose bytes become `path`, durably, if the block ends well.

    A caller with many files names a `batch` folder to stage them in. It sweeps that one, and syncs theirs, itself.
    """
    if batch is None:
        sweep(path.parent)
    with staging(batch or path.parent, mode) as staged:
        with open(staged, "wb") as stream:
            yield stream
            sync_stream(stream)
        os.replace(staged, path)
    if batch is None:
        sync_folder(path.parent)


def write_durably(path: Path, data: bytes, mode: int = 0o666, *, batch: Path | None = None) -> None:
    with replacing(path, mode, batch=batch) as stream:
        stream.write(data)


def require_new(path: Path) -> None:
    """Raise `BadInput` unless `path` can be written without overwriting anything."""
    sweep(path.absolute().parent)
    if os.path.lexists(path):
        raise _exists(path)
    if not path.absolute().parent.is_dir():
        raise BadInput(Problem("its folder does not exist", str(path), remedy="Create the folder first."))


def place(staged: Path, path: Path) -> None:
    """Give a finished file or folder its name, durably. Raises `BadInput` if the name is taken, even just now."""
    try:
        os.link(staged, path)  # unlike a rename, it never replaces
    except OSError:  # a folder, or a file system without links
        if os.path.lexists(path):
            raise _exists(path) from None
        os.rename(staged, path)
    sync_folder(path.absolute().parent)


@contextmanager
def new_output(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """A stream for an output file that the user named. It can be read back too."""
    require_new(path)
    with staging(path.absolute().parent, mode) as staged:
        with open(staged, "w+b") as stream:
            yield stream
            sync_stream(stream)
        _place_output(staged, path)


@contextmanager
def new_output_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `path` if the block ends well. Syncing what it holds is left to the block."""
    require_new(path)
    with staging(path.absolute().parent, 0o777, folder=True) as staged:
        yield staged
        sync_folder(staged)
        _place_output(staged, path)


def _place_output(staged: Path, path: Path) -> None:
    """Like `place`, but undone if the sync fails, so that nobody relies on it and the command can run again."""
    identity = staged.stat()
    try:
        place(staged, path)
    except OSError:
        with suppress(OSError):
            if os.path.samestat(identity, path.lstat()):
                os.rename(path, staged) if path.is_dir() else path.unlink()
        raise


@contextmanager
def file_lock(path: Path, *, wait: bool) -> Iterator[bool | None]:
    """Lock `path` with flock, which ends with the process. Yields whether it was got, or None if unsupported."""
    if sys.platform == "win32":
        yield None
        return
    descriptor = None
    try:
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            locked: bool | None = True
        except OSError as error:
            locked = False if isinstance(error, BlockingIOError) else None
        yield locked
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _remove(path: Path) -> None:
    with suppress(OSError):  # what cannot be removed now is swept later
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _exists(path: Path) -> BadInput:
    return BadInput(Problem("already exists, and is never overwritten", str(path), remedy="Choose another name."))
