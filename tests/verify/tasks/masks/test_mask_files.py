"""However a mask was saved, it settles to the same labels."""

import gzip
import io
import struct
import zlib

import nibabel
import numpy as np
import pytest
import tifffile

from evalledger.verify.tasks.masks.conversion import mask_of
from evalledger.verify.tasks.masks.runs import label_name
from evalledger.verify.tasks.regions.adapter import RegionFailure
from support.masks import blobs, nifti, png
from support.regions import npy

FLAT, VOLUME = blobs(3, (9, 7), smooth=1), blobs(3, (9, 7, 5), smooth=1)
PALETTE = [0, 0, 0, 128, 0, 0, 0, 128, 0, 9, 9, 9]
RGB = np.stack([FLAT] * 3, axis=-1)


def tiff(array, **options):
    tifffile.imwrite(stream := io.BytesIO(), array, **options)
    return stream.getvalue()


def voxels(name, data):
    mask = mask_of(name, data)
    return np.repeat(mask.values, mask.lengths).reshape(mask.grid.shape, order="F")


def vast_png():
    data = png(FLAT)
    chunk = b"IHDR" + struct.pack(">II", 60_000, 60_000) + data[24:29]
    return data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]


def vast_nifti():
    data = gzip.decompress(nifti(VOLUME))
    return gzip.compress(data[:42] + struct.pack("<3h", 30_000, 30_000, 30_000) + data[48:])


SAVED = {
    "grey.png": (png(FLAT), FLAT),
    "16-bit.PNG": (png(FLAT.astype(np.uint16) * 300), FLAT.astype(int) * 300),
    "1-bit.png": (png(FLAT > 0), FLAT > 0),
    "2-bit-palette.png": (png(FLAT, PALETTE, transparency=0), FLAT),
    "palette.png": (png(FLAT, PALETTE * 64), FLAT),
    "rgb.png": (png(RGB), FLAT),
    "opaque.png": (png(np.dstack([RGB, 255 + 0 * FLAT])), FLAT),
    "black-on-clear.png": (png(np.dstack([0 * RGB, 255 * (FLAT > 0).astype(np.uint8)])), FLAT > 0),
    "flat.tif": (tiff(FLAT, compression="lzw"), FLAT),
    "rgb.tiff": (tiff(RGB, photometric="rgb"), FLAT),
    "stack.tif": (tiff(VOLUME, photometric="minisblack", compression="zlib"), VOLUME),
    "imagej.tif": (tiff(VOLUME, imagej=True), VOLUME),
    "floats.npy": (npy(np.asfortranarray(VOLUME, ">f4")), VOLUME),
    "batch.npy": (npy(FLAT[None, :, :, None] > 0), FLAT > 0),
    "plain.nii": (gzip.decompress(nifti(VOLUME)), VOLUME),
    "floats.nii.gz": (nifti(VOLUME + np.float32(1e-6)), VOLUME),
    "scaled.nii.gz": (nifti(VOLUME * 7.0, dtype=np.uint8), VOLUME * 7),
    "second.nii.gz": (nifti(VOLUME[..., None], kind=nibabel.Nifti2Image), VOLUME),
    "slice.nii.gz": (nifti(FLAT[..., None]), FLAT),
}
REFUSED = {
    "probabilities.npy": (npy(VOLUME / 4), "not a whole number"),
    "nan.nii.gz": (nifti(np.where(VOLUME, VOLUME, np.nan)), "not a whole number"),
    "negative.npy": (npy(-VOLUME.astype(int)), "not from 0"),
    "one-hot.nii.gz": (nifti(np.eye(4, dtype=np.uint8)[VOLUME]), "not one 2D or 3D image"),
    "channels.tif": (tiff(np.stack([VOLUME] * 2), photometric="minisblack"), "not one stack"),
    "line.npy": (npy(FLAT[0]), "not one 2D or 3D image"),
    "nothing.npy": (npy(FLAT[:0]), "not one 2D or 3D image"),
    "cut.png": (png(FLAT)[:-20], "not a readable PNG"),
    "cut.nii.gz": (nifti(VOLUME)[:-6], "not a readable NIfTI"),
    "text.nii": (b"not an image" * 99, "not a readable NIfTI"),
    "text.png": (b"not an image", "not a PNG"),
    "text.tif": (b"not an image", "not a readable TIFF"),
    "vast.png": (vast_png(), "limit"),
    "vast.nii.gz": (vast_nifti(), "limit"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_mask_gives_its_labels(name):
    data, expected = SAVED[name]
    assert np.array_equal(voxels(name, data), expected)


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_no_mask_is_refused(name):
    data, reason = REFUSED[name]
    with pytest.raises(RegionFailure, match=reason):
        mask_of(name, data)


def test_each_colour_is_a_label():
    coloured = np.array(PALETTE, np.uint8).reshape(4, 3)[FLAT]
    assert list(map(label_name, mask_of("a.png", png(coloured)).labels)) == ["9", "#008000", "#800000"]


def test_spacing_is_in_millimetres():
    image = nibabel.Nifti1Image(VOLUME, np.diag([500.0, 250, 2000, 1]))
    image.header.set_xyzt_units("micron")
    assert mask_of("a.nii", image.to_bytes()).grid.spacing == [0.5, 0.25, 2]
