"""Reads the JSON of a log, from a file or a zip archive, within limits on size and nesting."""

import json
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from evalledger.schemas.errors import BadInput, Problem

MAX_FILE_BYTES = 2 << 30
MAX_RECORD_BYTES = 256 << 20
MAX_EXPANSION = 200
"""An archive may unpack to this many times its size, and `MAX_RECORD_BYTES` more."""

_REMEDY = "Import the log as the harness wrote it."


def damaged(message: str, file: Path | str, line: int | None = None) -> BadInput:
    return BadInput(Problem(message, str(file), line, remedy=_REMEDY))


def read_document[T](path: Path, kind: type[T]) -> T:
    with _open(path) as stream:
        if os.fstat(stream.fileno()).st_size > MAX_FILE_BYTES:
            raise damaged(f"the file is larger than {MAX_FILE_BYTES >> 20} MB", path)
        return decode(stream.read(), kind, path)


def read_lines[T](path: Path, kind: type[T]) -> Iterator[tuple[int, T]]:
    with _open(path) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_RECORD_BYTES + 1), b""), 1):
            if len(line) > MAX_RECORD_BYTES:
                raise damaged(f"the line is longer than {MAX_RECORD_BYTES >> 20} MB", path, number)
            if not line.isspace():
                yield number, decode(line, kind, path, number)


def read_members(path: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    """Members of a zip archive. Of two with one name the later counts, which is how Inspect replaces a sample."""
    with _open(path) as stream:
        try:
            members = {each.filename: each for each in zipfile.ZipFile(stream).infolist() if wanted(each.filename)}
            sizes = [max(each.file_size, each.compress_size) for each in members.values()]
            allowed = MAX_RECORD_BYTES + MAX_EXPANSION * os.fstat(stream.fileno()).st_size
            if max(sizes, default=0) > MAX_RECORD_BYTES or sum(sizes) > allowed:
                raise damaged("the archive unpacks to more than the limit on size", path)
            for name, member in members.items():
                yield name, _unpacked(stream, member)
        except (zipfile.BadZipFile, zlib.error, zstd.ZstdError, struct.error, ValueError, NotImplementedError) as error:
            raise damaged(f"this is not a whole zip archive ({error})", path) from None


def decode[T](data: bytes, kind: type[T], file: Path | str, line: int | None = None) -> T:
    """Only the fields of `kind` are kept. NaN and the infinities, which both harnesses write, become null."""
    decoder = _decoder(kind)  # type: ignore[arg-type]
    try:
        try:
            found: T = decoder.decode(data)
        except msgspec.ValidationError:
            raise
        except ValueError:
            strict = json.dumps(json.loads(data, parse_constant=lambda _: None), ensure_ascii=False)
            found = decoder.decode(strict.encode(errors="replace"))
    except RecursionError:
        raise damaged("the JSON is nested too deeply", file, line) from None
    except msgspec.ValidationError as error:
        raise damaged(f"this is not a log of lm-evaluation-harness or Inspect: {error}", file, line) from None
    except ValueError as error:
        raise damaged(f"this is not valid JSON: {error}", file, line) from None
    return found


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


def _open(path: Path) -> BinaryIO:
    if not path.is_file():
        raise BadInput(Problem("there is no such file", str(path)))
    return path.open("rb")


def _unpacked(stream: BinaryIO, member: zipfile.ZipInfo) -> bytes:
    """Stops at the declared size, whatever the compressed data would give."""
    if member.header_offset < 0:
        raise zipfile.BadZipFile("its directory is damaged")
    stream.seek(member.header_offset + 26)
    stream.seek(sum(struct.unpack("<HH", stream.read(4))), os.SEEK_CUR)
    packed, data = stream.read(member.compress_size), b""
    if member.compress_type == zipfile.ZIP_STORED:
        data = packed
    elif member.compress_type == zipfile.ZIP_DEFLATED:
        data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, member.file_size + 1)
    elif member.compress_type == zipfile.ZIP_ZSTANDARD:
        for _ in range(16):  # Inspect writes a large member as a few frames
            frame = zstd.ZstdDecompressor()
            data += frame.decompress(packed, member.file_size + 1 - len(data))
            if not (packed := frame.unused_data):
                break
    if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
        raise zipfile.BadZipFile(f"{member.filename!r} is damaged")
    return data
