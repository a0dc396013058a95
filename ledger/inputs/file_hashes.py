"""Hash many files on every core."""

import os
from collections.abc import Callable, Mapping

from evalledger.commitments.digests import FILE_CHUNK, FilePath, digest_of, digest_of_file
from evalledger.schemas.primitives import ListedFile
from evalledger.verify.common.parallel import in_parallel, own_threads

_MAX_BATCH = 128


def list_files(files: Mapping[str, FilePath], advance: Callable[[int], None] = lambda _: None) -> list[ListedFile]:
    """Hash files, given by the path each is to be listed under. `advance` is called with the number just done."""
    names, workers = sorted(files), own_threads()
    # One future per small file would cost more than hashing it.
    batch_size = max(1, min(_MAX_BATCH, len(names) // (workers * 8)))

    def hash_batch(start: int) -> list[ListedFile]:
        # Threads that read and hash by turns spend half their time handing each other the GIL.
        batch = {name: _contents_if_small(files[name]) for name in names[start : start + batch_size]}
        digests = [digest_of_file(files[name]) if data is None else digest_of(data) for name, data in batch.items()]
        return [ListedFile(name, digest.sha256, digest.size) for name, digest in zip(batch, digests, strict=True)]

    listed: list[ListedFile] = []
    # All are queued at once, so that one huge file leaves no core idle.
    for batch in in_parallel(hash_batch, range(0, len(names), batch_size), workers=workers, ahead=len(names)):
        listed += batch
        advance(len(batch))
    return listed


def _contents_if_small(path: FilePath) -> bytes | None:
    # A file object costs more system calls than a small file takes to hash.
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        start = os.read(descriptor, FILE_CHUNK)
        return None if os.read(descriptor, 1) else start
    finally:
        os.close(descriptor)
