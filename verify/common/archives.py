"""Read untrusted zip files safely: bundles, and users' zipped predictions."""

import io
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import IO, Any

from evalledger.schemas.errors import Malformed

CLUTTER = frozenset({"__MACOSX", ".DS_Store", "Thumbs.db"})
MAX_MEMBERS = 5_000_000
# Up to the allowance any ratio is fine: a mask of zeros deflates a thousandfold.
EXPANSION_ALLOWANCE = 1 << 30
DOCUMENT_ALLOWANCE = 16 << 20
MAX_EXPANSION = 200

_UTF8_FLAG = 0x800
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OverflowError)


def is_clutter(name: str) -> bool:
    """Whether this is a desktop's metadata file, such as `.DS_Store` or the `._NAME` of macOS."""
    parts = name.split("/")
    return parts[-1].startswith("._") or not CLUTTER.isdisjoint(parts)


class Archive:
    """A zip's regular files by name, less the clutter that desktops add and one wrapping folder.

    Raises `Malformed` for damage, links, repeated or escaping names, and bombs. Nothing is extracted.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        size = stream.seek(0, io.SEEK_END)
        with _as_malformed("the zip cannot be read"):
            self._zip = zipfile.ZipFile(stream)
        members = self._zip.infolist()
        _check_layout(members, size)
        self._members: dict[str, zipfile.ZipInfo] = {}
        for member in members:
            name = _name_of(member)
            if name.endswith("/") or is_clutter(name):
                if ".." in name.split("/"):  # unpacked, it could land on a member that was checked
                    raise Malformed(f"the member {name!r} does not have a plain relative name")
                continue
            _check_member(name, member)
            if self._members.setdefault(name, member) is not member:
                raise Malformed(f"the zip holds {name!r} twice")
        if len({name.partition("/")[0] for name in self._members}) == 1 and all("/" in name for name in self._members):
            self._members = {name.partition("/")[2]: member for name, member in self._members.items()}
        self.names = self._members.keys()

    def size(self, name: str) -> int:
        return self._members[name].file_size

    def open(self, name: str) -> IO[bytes]:
        """A stream that raises `Malformed` where the member is damaged."""
        with _as_malformed(f"{name} cannot be read"):
            return io.BufferedReader(_Member(self._zip.open(self._members[name]), name), 1 << 16)

    def read(self, name: str, limit: int) -> bytes:
        """Read a document, under a tighter limit on expansion than an image: parsing costs many times its size."""
        limit = min(limit, DOCUMENT_ALLOWANCE + MAX_EXPANSION * self._members[name].compress_size)
        if self.size(name) > limit:
            raise Malformed(f"{name} is larger than the {limit:,} bytes allowed for it")
        with _as_malformed(f"{name} cannot be read"), self._zip.open(self._members[name]) as member:
            return member.read(self.size(name) + 1)


class _Member(io.RawIOBase):
    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _as_malformed(f"{self._name} cannot be read"):
            data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()


@contextmanager
def _as_malformed(what: str) -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise Malformed(f"{what}: {error}") from error


def _check_layout(members: list[zipfile.ZipInfo], size: int) -> None:
    if len(members) > MAX_MEMBERS:
        raise Malformed(f"the zip has more than {MAX_MEMBERS:,} members")
    if sum(member.file_size for member in members) > EXPANSION_ALLOWANCE + MAX_EXPANSION * size:
        raise Malformed(f"the zip would expand more than {MAX_EXPANSION} times")
    spans = sorted((member.header_offset, member.header_offset + member.compress_size) for member in members)
    if any(end > start for (_, end), (start, _) in pairwise([(0, 0), *spans, (size, size)])):
        raise Malformed("the zip's members overlap or lie outside it")


def _name_of(member: zipfile.ZipInfo) -> str:
    name = member.orig_filename
    if not member.flag_bits & _UTF8_FLAG and member.create_system == 3:
        # Zip tools on macOS and Linux store UTF-8 names without saying so.
        name = name.encode("cp437").decode(errors="replace")
    return unicodedata.normalize("NFC", name.replace("\\", "/"))


def _check_member(name: str, member: zipfile.ZipInfo) -> None:
    if {"", ".", ".."}.intersection(name.split("/")) or re.search(r"^[A-Za-z]:|[\x00-\x1f\x7f-\x9f]", name):
        raise Malformed(f"the member {name!r} does not have a plain relative name")
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
        raise Malformed(f"the member {name!r} is a link or a special file")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Malformed(f"the member {name!r} is neither stored nor deflated")
