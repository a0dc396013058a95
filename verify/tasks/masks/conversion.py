"""From a mask as people save it to a settled one. This runs when it is committed, and never in an audit."""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import settings_of
from evalledger.verify.tasks.masks.case import require_few_labels
from evalledger.verify.tasks.masks.grid import Grid
from evalledger.verify.tasks.masks.nifti import Volume, read_nifti
from evalledger.verify.tasks.masks.png import read_png
from evalledger.verify.tasks.masks.runs import COLOUR, Mask, encode_mask, label_name
from evalledger.verify.tasks.masks.scorer import MASK, require_usable_truth
from evalledger.verify.tasks.masks.settings import MAX_RUNS, Settings
from evalledger.verify.tasks.regions.adapter import Converted, Converter, RegionFailure
from evalledger.verify.tasks.regions.images import open_array, read_tiff_stack

_ROUNDING = 1e-3


def convert(name: str, data: bytes, rules: Rules, is_truth: bool) -> Converted:
    settings = settings_of(rules, Settings)
    mask = mask_of(name, data)
    scored = mask.merged() if settings.merge_labels else mask
    if is_truth:
        require_usable_truth(scored, settings)
    require_few_labels(scored)
    grid = mask.grid
    form = f"{len(grid.shape)}D, {'with' if grid.spacing else 'without'} spacing"
    return Converted(data=encode_mask(mask), labels=tuple(map(label_name, scored.labels)), form=form)


def mask_of(name: str, data: bytes) -> Mask:
    """Raises `RegionFailure`, or `Unsupported` for a missing extra."""
    volume = _read(name.lower(), data)
    grid = _grid(volume)
    flat = volume.voxels.ravel(order="F")
    changes = flat[1:] != flat[:-1]
    if np.count_nonzero(changes) >= MAX_RUNS:
        raise RegionFailure(f"its value changes more than the limit of {MAX_RUNS:,} times, so it is hardly a mask")
    ends = np.append(np.flatnonzero(changes) + 1, flat.size)
    with np.errstate(all="ignore"):
        values = flat[ends - 1].astype(np.float64) * volume.slope + volume.intercept
        labels = np.rint(values)
        # Labels that were squeezed into a range of integers come back up to half a step off.
        slack = _ROUNDING + (abs(volume.slope) / 2 if abs(volume.slope) < 0.25 else 0)
        if not (np.abs(values - labels) <= slack).all():
            raise RegionFailure("it holds a value that is not a whole number, as probabilities and blurred masks do")
    if labels.min() < 0 or labels.max() >= (2 * COLOUR if volume.has_colours else COLOUR):
        raise RegionFailure(f"it holds a label that is not from 0 to {COLOUR - 1:,}")
    return Mask.of_runs(grid, ends, labels)


def _read(name: str, data: bytes) -> Volume:
    if name.endswith((".nii", ".nii.gz")):
        return read_nifti(data)
    if name.endswith(".npy"):
        return Volume(open_array("it", data).decode())
    return _without_channels(read_png(data) if name.endswith(".png") else read_tiff_stack("it", data))


def _without_channels(pixels: NDArray[Any]) -> Volume:
    """A grey pixel's label is its level, and any other's is its colour. A transparent pixel is background."""
    if pixels.shape[-1] in (2, 4):
        pixels, visible = pixels[..., :-1], pixels[..., -1:] != 0
        if not visible.any():  # nobody hides a whole image on purpose, so the channel was just never filled
            visible = ~visible
        if not visible.all() and not (pixels * visible).any():
            return Volume(visible[..., 0])  # drawn in black on a clear sheet
        pixels = pixels * visible
    coloured = (pixels[..., 1:] != pixels[..., :1]).any(axis=-1)
    if not coloured.any():
        return Volume(pixels[..., 0])
    if pixels.dtype != np.uint8 or pixels.shape[-1] != 3:
        raise RegionFailure("it has several channels, and they are not 8-bit colours")
    red, green, blue = (pixels[..., channel].astype(np.uint32) for channel in range(3))
    return Volume(np.where(coloured, COLOUR | red << 16 | green << 8 | blue, red), has_colours=True)


def _grid(volume: Volume) -> Grid:
    """Axes of length 1 are dropped, the last first, while more than two are left."""
    shape = volume.voxels.shape
    axes = list(range(len(shape)))
    for axis in reversed(range(len(shape))):
        if shape[axis] == 1 and len(axes) > 2:
            axes.remove(axis)
    if len(axes) not in (2, 3) or not math.prod(shape) or (volume.spacing and axes[-1] > 2):
        raise RegionFailure(f"it has the shape {shape}, and is not one 2D or 3D image")
    grid: dict[str, Any] = {"shape": [shape[axis] for axis in axes]}
    if volume.spacing:
        grid["spacing"] = [volume.spacing[axis] for axis in axes]
    if volume.affine is not None:
        steps = volume.affine[:, axes].T.tolist()
        directions = [[part / (math.hypot(*step) or 1) + 0.0 for part in step] for step in steps]
        grid["pose"] = {"origin": volume.affine[:, 3].tolist(), "directions": directions}
    try:
        return msgspec.convert(grid, Grid)
    except msgspec.ValidationError as error:
        raise RegionFailure(f"its grid cannot be used: {error}") from error


CONVERTER = Converter(
    suffixes=(".nii.gz", ".nii", ".png", ".tiff", ".tif", ".npy"),
    committed_as=MASK.name + MASK.suffixes[0],
    remedy="Save it again in full, with one whole-number label for each voxel and 0 for background.",
    convert=convert,
)
