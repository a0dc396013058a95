"""The samples of a PNG file as they are stored: a palette's indices, and greys that are not stretched."""

import struct
import zlib
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from evalledger.verify.tasks.masks.settings import MAX_VOXELS
from evalledger.verify.tasks.regions.adapter import RegionFailure, optional
from evalledger.verify.tasks.regions.images import MAX_IMAGE_BYTES, unreadable

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _PALETTE = 0, 3
_CHANNELS = {_GREY: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}


def read_png(data: bytes) -> NDArray[Any]:
    """Rows, columns and channels. Raises `RegionFailure`."""
    imagecodecs = optional("imagecodecs", "reading PNG")
    if not data.startswith(_SIGNATURE):
        raise RegionFailure("it is not a PNG file")
    with unreadable("it", "PNG"):
        chunks = list(_chunks(data))
        width, height, depth, kind, rest = struct.unpack(">IIBB3s", chunks[0][1])
        if width * height > MAX_VOXELS or width * height * _CHANNELS[kind] * depth > 8 * MAX_IMAGE_BYTES:
            raise RegionFailure(f"it has more than the limit of {MAX_VOXELS:,} pixels or {MAX_IMAGE_BYTES:,} bytes")
        if any(name == b"acTL" for name, _ in chunks):
            raise RegionFailure("it is an animation")
        # A decoder would apply the palette, gamma and transparency, so it is shown only the samples, as greys.
        header = struct.pack(">IIBB3s", width, height, depth, _GREY if kind == _PALETTE else kind, rest)
        bare = [(b"IHDR", header), *(chunk for chunk in chunks if chunk[0] == b"IDAT"), (b"IEND", b"")]
        pixels: NDArray[Any] = imagecodecs.png_decode(b"".join([_SIGNATURE, *(_encoded(*chunk) for chunk in bare)]))
    return (pixels // (255 // (2**depth - 1)) if depth < 8 else pixels).reshape(height, width, -1)


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start, name = len(_SIGNATURE), b""
    while name != b"IEND":
        size, name = struct.unpack_from(">I4s", data, start)
        body = data[start + 8 : start + 8 + size]
        if data[start : start + 12 + size] != _encoded(name, body):
            raise ValueError("a chunk is damaged or cut short")
        yield name, body
        start += 12 + size


def _encoded(name: bytes, body: bytes) -> bytes:
    return b"".join((struct.pack(">I", len(body)), name, body, struct.pack(">I", zlib.crc32(name + body))))
