import io
import struct
import subprocess
import sys

import numpy as np
import pytest
import tifffile

from evalledger.schemas.errors import Unsupported
from evalledger.verify.tasks.regions.adapter import RegionFailure
from evalledger.verify.tasks.regions.images import open_plane
from support.regions import npy, tiff

IMAGE = np.arange(40 * 50, dtype=np.uint16).reshape(40, 50)


def with_tags(data, **values):
    """A TIFF whose header states other values."""
    data = bytearray(data)
    tags = tifffile.TiffFile(io.BytesIO(data)).pages.first.tags
    for name, value in values.items():
        struct.pack_into("<HII", data, tags[name].offset + 2, 4, 1, value)
    return bytes(data)


@pytest.mark.parametrize("layout", [{}, {"tile": (16, 16)}, {"rowsperstrip": 7}, {"bigtiff": True, "byteorder": ">"}])
@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "zstd"])
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_ordinary_tiffs_are_read(layout, compression, dtype):
    predictor = compression in ("lzw", "zlib")
    data = tiff(IMAGE.astype(dtype), compression=compression, predictor=predictor, **layout)
    assert np.array_equal(open_plane("a.tif", data).decode(), IMAGE)


def test_a_pyramid_is_read_at_full_size():
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        writer.write(IMAGE)
        writer.write(IMAGE[::2, ::2], subfiletype=1)
    assert np.array_equal(open_plane("a.tif", stream.getvalue()).decode(), IMAGE)


TILED = tiff(IMAGE, tile=(64, 64), compression="lzw")
HUGE = 60_000
REFUSED = {
    "empty": ("a.tif", b"", "not a readable TIFF"),
    "truncated": ("a.tif", tiff(IMAGE, tile=(16, 16), compression="lzw")[:-300], "not a readable TIFF"),
    "absent tiles": ("a.tif", with_tags(TILED, ImageWidth=5000), "not a readable TIFF"),
    "stack": ("a.tif", tiff(np.zeros((5, 6, 7), np.uint8)), "not a single 2D image"),
    "colour": ("a.tif", tiff(np.zeros((6, 7, 3), np.uint8)), "more than one channel"),
    "lossy": ("a.tif", tiff(IMAGE.astype(np.uint8), compression="jpeg"), "compression other than"),
    "complex": ("a.tif", tiff(IMAGE.astype(np.complex64)), "does not hold plain"),
    "huge tile": ("a.tif", with_tags(TILED, TileWidth=HUGE, TileLength=HUGE), "tiles far larger"),
    "huge": (
        "a.tif",
        with_tags(TILED, ImageWidth=HUGE, ImageLength=HUGE, TileWidth=HUGE, TileLength=HUGE),
        "larger than the limit",
    ),
    "pickled": ("a.npy", npy(np.array([[{}]], object)), "not a .npy array of numbers"),
    "not npy": ("a.npy", TILED, "not a .npy array of numbers"),
    "lying": ("a.npy", npy(IMAGE).replace(b"(40, 50), }" + b" " * 10, b"(4000000, 5000000), }"), "header promises"),
    "trailing": ("a.npy", npy(IMAGE) + b"\0", "header promises"),
    "3D": ("a.npy", npy(IMAGE[None]), "not a single 2D image"),
    "no pixels": ("a.npy", npy(IMAGE[:0]), "has no pixels"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_image_is_refused_from_its_header(case):
    name, data, words = REFUSED[case]
    with pytest.raises(RegionFailure, match=words):
        open_plane(name, data)


@pytest.mark.parametrize(("name", "data"), [("a.tif", tiff(IMAGE[:9], compression="lzw")), ("a.npy", npy(IMAGE[:2]))])
def test_damage_never_escapes_as_another_error(name, data):
    failures = 0
    for position in range(300):
        for flipped in (0x01, 0xFF):
            damaged = bytearray(data)
            damaged[position] ^= flipped
            try:
                image = open_plane(name, bytes(damaged))
                assert image.decode().shape == image.shape
            except RegionFailure:
                failures += 1
    assert failures > 50


def test_a_frame_that_asks_for_an_absurd_window_is_damage_and_not_a_lack_of_memory():
    data = tiff(IMAGE, compression="zstd")
    start = data.index(b"\x28\xb5\x2f\xfd") + 4
    with pytest.raises(RegionFailure, match="not a readable TIFF"):
        open_plane("a.tif", data[:start] + b"\x00\xff" + data[start + 2 :]).decode()


@pytest.mark.parametrize("module", ["tifffile", "imagecodecs"])
def test_a_missing_extra_is_named(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(Unsupported, match=r"evalledger\[surfaces\]"):
        open_plane("a.tif", TILED)
    assert np.array_equal(open_plane("a.npy", npy(IMAGE)).decode(), IMAGE)


def test_the_tasks_import_without_the_extra():
    blocked = "import sys; sys.modules.update(scipy=None, tifffile=None, imagecodecs=None)"
    tasks = "from evalledger.verify.tasks import ink, geometry, segmentation, external"
    assert subprocess.run([sys.executable, "-c", f"{blocked}; {tasks}"]).returncode == 0
