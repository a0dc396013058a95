"""Settled arrays: `.npy` version 1.0, little-endian, in C order, each with exactly one spelling."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.errors import Malformed

CODES = "<i4"
VALUES = "<f8"
FLAGS = "|b1"

_MAGIC = b"\x93NUMPY\x01\x00"
_ALIGNMENT = 64


def encode_array(array: NDArray[Any], dtype: str) -> bytes:
    return b"".join((_header(dtype, array.shape), np.ascontiguousarray(array, dtype=dtype).data))


def decode_array(data: bytes, dtype: str, shape: tuple[int, ...], name: str) -> NDArray[Any]:
    """A read-only view of `data`. The rules fix type and shape, so the header is compared and never interpreted."""
    header = _header(dtype, shape)
    if not data.startswith(header) or len(data) != len(header) + math.prod(shape) * np.dtype(dtype).itemsize:
        raise Malformed(f"{name} is not a settled {dtype} array of shape {shape}")
    array = np.frombuffer(data, dtype=dtype, offset=len(header)).reshape(shape)
    if dtype == FLAGS and array.view(np.uint8).max(initial=0) > 1:
        raise Malformed(f"{name} holds a flag that is neither 0 nor 1")
    return array


def _header(dtype: str, shape: tuple[int, ...]) -> bytes:
    # Written out here because NumPy's own padding has changed between releases.
    text = f"{{'descr': '{dtype}', 'fortran_order': False, 'shape': {tuple(map(int, shape))}, }}"
    text += " " * (-(len(_MAGIC) + 2 + len(text) + 1) % _ALIGNMENT) + "\n"
    return _MAGIC + len(text).to_bytes(2, "little") + text.encode()
