"""SHA-256 of bytes, of files, and of lists of files."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import IO

from evalledger.commitments.canonical import canonical_json_without_floats
from evalledger.schemas.errors import Malformed
from evalledger.schemas.primitives import Digest, ListedFile

CHUNK = 1 << 20
FILE_CHUNK = 120 << 10  # stays in the cache, and below the size at which malloc asks the kernel each time
_NOT_PLAIN = re.compile(r"\\|/\.{0,2}/|^/[A-Za-z]:/")  # a backslash, an empty or dotted part, a drive

FilePath = str | os.PathLike[str]


def sha256_hex(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_of(data: bytes) -> Digest:
    return Digest(sha256_hex(data), len(data))


def chunks(stream: IO[bytes]) -> Iterator[bytes]:
    while chunk := stream.read(CHUNK):
        yield chunk


def digest_of_chunks(parts: Iterable[bytes]) -> Digest:
    hasher, size = hashlib.sha256(), 0
    for part in parts:
        hasher.update(part)
        size += len(part)
    return Digest(hasher.hexdigest(), size)


def digest_of_file(path: FilePath) -> Digest:
    with open(path, "rb", buffering=0) as stream:
        return digest_of_chunks(iter(partial(stream.read, FILE_CHUNK), b""))


def encode_file_list(files: Sequence[ListedFile]) -> bytes:
    """A file list as an artifact. The SHA-256 of these bytes is the hash of the folder that it lists."""
    return canonical_json_without_floats(files)


def check_file_list(files: Sequence[ListedFile]) -> None:
    """Raise `Malformed` unless paths are relative, in NFC, in strictly rising code-point order, and form a tree."""
    for file in files:
        if _NOT_PLAIN.search(f"/{file.path}/") or not unicodedata.is_normalized("NFC", file.path):
            raise Malformed(f"{file.path!r} is not a plain relative path in NFC")
    if any(first.path >= second.path for first, second in pairwise(files)):
        raise Malformed("the file list is not sorted by path, or repeats a path")
    # With a slash after each, a folder sorts directly before what is in it.
    if any(second.startswith(first) for first, second in pairwise(sorted(f"{file.path}/" for file in files))):
        raise Malformed("the file list has one path both as a file and as a folder")
