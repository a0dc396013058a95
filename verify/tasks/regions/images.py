"""TIFF and `.npy` images that someone else wrote. A header is weighed before a pixel is decoded."""

import io
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.errors import Problem, Unsupported
from evalledger.verify.tasks.regions.adapter import RegionFailure, optional

MAX_PIXELS = 1 << 31
MAX_IMAGE_BYTES = 1 << 32
MAX_PAGES = 1 << 16
MAX_SEGMENTS = 1 << 22
TILE_PADDING_BYTES = 64 << 20

# By TIFF code, with the codec's name in imagecodecs. Lossy ones are left out, as their decoders disagree on pixels.
_CODECS = {1: None, 5: "LZW", 8: "ZLIB", 32946: "ZLIB", 32773: "PACKBITS", 50000: "ZSTD"}
_PREDICTORS = (1, 2, 3)
_YCBCR = 6
# How each codec says that an allocation failed. Zstandard's "requires too much memory" is about a damaged frame.
_CODEC_OUT_OF_MEMORY = re.compile("IMCD_MEMORY_ERROR|Z_MEM_ERROR|libdeflate_alloc|Allocation error")

_NPY_HEADER = re.compile(
    rb"\{'descr':'(?P<type>[<>|](?:[biu]1)|[<>](?:[iuf][248]))','fortran_order':(?P<fortran>True|False),"
    rb"'shape':\((?P<shape>(?:[0-9]{1,18},?){0,4})\),?\}"
)
_MAX_NPY_HEADER = 10_000


class Image(NamedTuple):
    shape: tuple[int, int]
    channels: int
    dtype: np.dtype[Any]
    decode: Callable[[], NDArray[Any]]
    """Channel 0, as stored: no palette, orientation or photometric tag is applied."""


class Array(NamedTuple):
    shape: list[int]
    dtype: np.dtype[Any]
    decode: Callable[[], NDArray[Any]]


def open_image(name: str, data: bytes, max_bytes: int = MAX_IMAGE_BYTES) -> Image:
    """Raises `RegionFailure`, as `decode` may, or `Unsupported` for a missing codec."""
    image = _open_npy(name, data) if name.endswith(".npy") else _open_tiff(name, data)
    pixels = math.prod(image.shape)
    if not pixels:
        raise RegionFailure(f"{name} has no pixels")
    if pixels > MAX_PIXELS or pixels * image.channels * image.dtype.itemsize > max_bytes:
        raise RegionFailure(f"{name} is larger than the limit of {MAX_PIXELS} pixels or {max_bytes} decoded bytes")
    return image


def open_plane(name: str, data: bytes) -> Image:
    image = open_image(name, data)
    if image.channels != 1:
        raise RegionFailure(f"{name} has more than one channel")
    return image


def _open_npy(name: str, data: bytes) -> Image:
    shape, dtype, decode = open_array(name, data, axes=2)
    native = dtype.newbyteorder("=")
    return Image((shape[0], shape[1]), 1, native, lambda: np.ascontiguousarray(decode(), native))


def open_array(name: str, data: bytes, axes: int | None = None) -> Array:
    """A `.npy` file. Raises `RegionFailure`."""
    # NumPy evaluates the header as Python, and what it lets pass has changed between releases.
    start = {b"\x93NUMPY\x01\x00": 10, b"\x93NUMPY\x02\x00": 12, b"\x93NUMPY\x03\x00": 12}.get(data[:8], 0)
    end = start + int.from_bytes(data[8:start], "little")
    header = _NPY_HEADER.fullmatch(b"".join(data[start:end].split())) if end <= _MAX_NPY_HEADER else None
    if not header:
        raise RegionFailure(f"{name} is not a .npy array of numbers")
    dtype = np.dtype(header["type"].decode())
    shape = [int(length) for length in header["shape"].split(b",") if length]
    if axes not in (None, len(shape)):
        raise RegionFailure(f"{name} is not a single {axes}D image")
    if len(data) != end + math.prod(shape) * dtype.itemsize:
        raise RegionFailure(f"{name} does not hold the bytes that its header promises")

    def decode() -> NDArray[Any]:
        flat = np.frombuffer(data, dtype, offset=end)
        if dtype.kind == "b":
            flat = flat.view(np.uint8) != 0
        return flat.reshape(shape, order="F" if header["fortran"] == b"True" else "C")

    return Array(shape, dtype, decode)


def read_tiff_stack(name: str, data: bytes) -> NDArray[Any]:
    """Slices, rows, columns and channels, as stored. Raises `RegionFailure`, or `Unsupported` for a missing codec."""
    with unreadable(name, "TIFF"):
        tiff = _tiff_file(data)
        pages = [page for page in islice(tiff.pages, MAX_PAGES + 1) if not page.is_reduced]
        if len(pages) > MAX_PAGES or sum(page.nbytes for page in pages) > MAX_IMAGE_BYTES:
            raise RegionFailure(f"{name} is larger than the limit of {MAX_PAGES} pages or {MAX_IMAGE_BYTES} bytes")
        if len({(page.shaped, page.dtype) for page in pages}) != 1 or _has_more_axes(tiff, len(pages)):
            raise RegionFailure(f"{name} is not one stack of equal slices")
        for page in pages:
            _check_encoding(name, page)
            _check_segments(name, page, len(data))
            _require_codecs(page)
        stack = np.stack([page.asarray(squeeze=False, maxworkers=1) for page in pages])
        _, planes, _, height, width, samples = stack.shape
        return np.moveaxis(stack, 1, -1).reshape(-1, height, width, planes * samples)


def _has_more_axes(tiff: Any, pages: int) -> bool:
    """Whether the pages are channels or times as well as slices, or are fewer than the file says."""
    series = tiff.series[0]
    sizes = [size for size, axis in zip(series.shape, series.axes, strict=True) if axis not in "YXS" and size > 1]
    return len(sizes) > 1 or math.prod(sizes) > pages * tiff.pages.first.imagedepth


def _tiff_file(data: bytes) -> Any:
    # These dialects make tifffile walk or invent pages while it opens a file.
    return optional("tifffile", "reading TIFF").TiffFile(
        io.BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False
    )


def _open_tiff(name: str, data: bytes) -> Image:
    with unreadable(name, "TIFF"):
        tiff = _tiff_file(data)
        page = tiff.pages.first
        planes, depth, height, width, samples = map(int, page.shaped)
        if depth != 1 or _is_stack(tiff):
            raise RegionFailure(f"{name} is not a single 2D image")
        _check_encoding(name, page)
        _check_segments(name, page, len(data))
    _require_codecs(page)

    def decode() -> NDArray[Any]:
        with unreadable(name, "TIFF"):
            return np.ascontiguousarray(page.asarray(squeeze=False, maxworkers=1)[0, 0, :, :, 0])

    return Image((height, width), planes * samples, page.dtype, decode)


def _is_stack(tiff: Any) -> bool:
    try:
        return not tiff.pages[1].is_reduced
    except IndexError:
        return False


def _check_encoding(name: str, page: Any) -> None:
    if page.compression not in _CODECS or page.predictor not in _PREDICTORS:
        raise RegionFailure(f"{name} has a compression other than LZW, Deflate, PackBits or Zstandard")
    kind = page.dtype.kind if page.dtype is not None else "?"
    plain = kind == "b" or (kind in "iuf" and page.bitspersample == 8 * page.dtype.itemsize)
    if not plain or page.photometric == _YCBCR:
        raise RegionFailure(f"{name} does not hold plain 1-, 8-, 16-, 32- or 64-bit samples")


def _check_segments(name: str, page: Any, file_size: int) -> None:
    # tifffile fills absent strips and tiles with zeros, which would score a truncated file as if it were whole.
    count = math.prod(page.chunked)
    padded = count * math.prod(page.chunks) * page.dtype.itemsize
    if count > MAX_SEGMENTS or padded > 4 * page.nbytes + TILE_PADDING_BYTES:
        raise RegionFailure(f"{name} has too many strips or tiles, or tiles far larger than its image")
    offsets, sizes = page.dataoffsets, page.databytecounts
    inside = all(offset > 0 and 0 < size <= file_size - offset for offset, size in zip(offsets, sizes, strict=False))
    if not (inside and len(offsets) == len(sizes) == count and sum(sizes) <= file_size + padded):
        raise RegionFailure(f"{name} is not a readable TIFF", problems=[Problem("strips or tiles are missing")])


def _require_codecs(page: Any) -> None:
    # Without imagecodecs, tifffile has stand-ins for some of this. They need not fail on the same files.
    codec = _CODECS[page.compression]
    if codec or page.predictor != 1 or page.fillorder != 1 or page.bitspersample == 1:
        imagecodecs = optional("imagecodecs", "reading compressed TIFF")
        for needed in filter(None, (codec, "DELTA", "FLOATPRED", "PACKINTS", "BITORDER")):
            if not getattr(imagecodecs, needed).available:
                raise Unsupported(f"this build of imagecodecs, from the surfaces extra, lacks {needed}")


@contextmanager
def unreadable(name: str, kind: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except RegionFailure, Unsupported, MemoryError:
        raise
    except ImportError as error:
        raise Unsupported(f"the surfaces extra lacks a codec that {name} needs: {error}") from error
    except Exception as error:  # damage surfaces in tifffile and its codecs as almost any type
        if isinstance(error, RuntimeError) and _CODEC_OUT_OF_MEMORY.search(str(error)):
            raise MemoryError from error
        raise RegionFailure(f"{name} is not a readable {kind}", problems=[Problem(str(error)[:200])]) from error
