"""NIfTI-1 and NIfTI-2 files, plain or gzipped. The header is weighed before a voxel is unpacked."""

import gzip
import io
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalledger.verify.tasks.regions.adapter import RegionFailure, optional
from evalledger.verify.tasks.regions.images import MAX_IMAGE_BYTES, unreadable

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by unit code. Any other is taken for millimetres.
_MAX_OFFSET = 1 << 26


class Volume(NamedTuple):
    """An image as its file has it. A voxel's value is `slope` times the stored one, plus `intercept`."""

    voxels: NDArray[Any]
    spacing: list[float] | None = None
    affine: NDArray[np.float64] | None = None
    slope: float = 1.0
    intercept: float = 0.0
    has_colours: bool = False


def read_nifti(data: bytes) -> Volume:
    """Lengths are in millimetres. Raises `RegionFailure`."""
    nibabel = optional("nibabel", "reading NIfTI")
    stream = gzip.GzipFile(fileobj=io.BytesIO(data)) if data.startswith(b"\x1f\x8b") else io.BytesIO(data)
    with unreadable("it", "NIfTI file"):
        start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
        kind = nibabel.Nifti2Header if start[4:8] == b"n+2\0" else nibabel.Nifti1Header
        header = kind(start[: kind.sizeof_hdr], check=False)
        if header["magic"] != kind.single_magic:
            raise ValueError("its header is not that of a .nii file")
        shape, dtype = tuple(map(int, header.get_data_shape())), header.get_data_dtype()
        size, offset = math.prod(shape) * dtype.itemsize, max(header.get_data_offset(), kind.single_vox_offset)
        if dtype.kind not in "iuf":
            raise RegionFailure("its voxels are neither integers nor floats")
        if min(shape) < 0 or size > MAX_IMAGE_BYTES or offset > _MAX_OFFSET:
            raise RegionFailure(f"it has more than the limit of {MAX_IMAGE_BYTES:,} decoded bytes")
        stream.seek(offset)
        voxels = np.frombuffer(stream.read(size), dtype).reshape(shape, order="F")
        stream.read(1)  # which makes gzip test its checksum
        unit = _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
        if header["pixdim"][0] not in (-1, 1):
            header["pixdim"][0] = 1
        affine = header.get_best_affine()[:3] * unit if header["sform_code"] or header["qform_code"] else None
        slope, intercept = header.get_slope_inter()
        spacing = [abs(float(length)) * unit for length in header.get_zooms()]
    return Volume(voxels, spacing, affine, slope or 1.0, intercept or 0.0)
