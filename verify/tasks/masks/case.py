"""The metrics of one case: each label's, and their means."""

import math
from collections.abc import Iterable

import numpy as np

from evalledger.verify.stats.draws import linear_quantile
from evalledger.verify.stats.numeric import run_starts
from evalledger.verify.tasks.masks.cells import cell_areas
from evalledger.verify.tasks.masks.distances import Lattice
from evalledger.verify.tasks.masks.grid import Grid, require_same_grid
from evalledger.verify.tasks.masks.runs import Mask
from evalledger.verify.tasks.masks.settings import MAX_LABELS, METRICS, Settings
from evalledger.verify.tasks.masks.surfaces import Surface, padded_shape, surfaces_of
from evalledger.verify.tasks.regions.adapter import RegionFailure

Figures = dict[str, float]


def spacing_of(truth: Grid, settings: Settings) -> tuple[float, ...]:
    spacing = truth.spacing or settings.spacing or [1.0] * len(truth.shape)
    if len(spacing) != len(truth.shape):
        raise RegionFailure(f"it has {len(truth.shape)} axes, and the rules give a spacing for {len(spacing)}")
    return tuple(map(float, spacing))


def worst_figures(truth: Grid, settings: Settings) -> Figures:
    """What a label scores if only one of the masks has it. No label that both have scores worse."""
    sides = [count * length for count, length in zip(truth.shape, spacing_of(truth, settings), strict=True)]
    diagonal = math.sqrt(math.fsum(side * side for side in sides))
    return {"dice": 0.0, "iou": 0.0, "hd95": float(settings.empty_distance or diagonal), "nsd": 0.0}


def require_few_labels(mask: Mask) -> None:
    if len(mask.labels) > MAX_LABELS:
        raise RegionFailure(f"it has more than the limit of {MAX_LABELS:,} labels")


def figures_by_label(truth: Mask, predicted: Mask, settings: Settings) -> dict[int, Figures]:
    """For each label that either mask has. Raises `RegionFailure`."""
    require_same_grid(truth.grid, predicted.grid)
    require_few_labels(predicted)
    worst = worst_figures(truth.grid, settings)
    labels = sorted({*truth.labels, *predicted.labels})
    figures: dict[int, Figures] = {}
    for label, (true, claimed, both) in zip(labels, _voxel_counts(truth, predicted, labels), strict=True):
        overlap = {"dice": 2 * both / (true + claimed), "iou": both / (true + claimed - both)}
        figures[label] = worst | overlap | {"truth_voxels": true, "predicted_voxels": claimed}
    if shared := sorted(set(truth.labels) & set(predicted.labels)):
        spacing = spacing_of(truth.grid, settings)
        lattice = Lattice(padded_shape(truth), spacing)
        for label, one, other in zip(shared, surfaces_of(truth, shared), surfaces_of(predicted, shared), strict=True):
            figures[label]["hd95"] = min(_hd95(lattice, one, other), worst["hd95"])
            figures[label]["nsd"] = _nsd(lattice, one, other, spacing, settings.nsd_tolerance)
    return figures


def figures_of_case(by_label: dict[int, Figures], settings: Settings) -> Figures:
    if not by_label:
        return dict.fromkeys(METRICS, float(settings.empty_score)) | {"hd95": 0.0}
    return mean_figures(by_label.values())


def mean_figures(figures: Iterable[Figures]) -> Figures:
    listed = list(figures)
    return {name: math.fsum(each[name] for each in listed) / len(listed) for name in METRICS}


def _voxel_counts(truth: Mask, predicted: Mask, labels: list[int]) -> list[list[int]]:
    """For each label: in the truth, in the prediction and in both. Whole numbers this small add exactly in float64."""
    ends = np.sort(np.concatenate([truth.ends, predicted.ends]), kind="stable")
    ends = ends[run_starts(ends)]
    lengths = np.diff(ends, prepend=0)
    true, claimed = (mask.ranks(labels)[mask.ends.searchsorted(ends)] for mask in (truth, predicted))
    sums = [np.bincount(ranks, lengths, len(labels) + 1) for ranks in (true, claimed, true * (true == claimed))]
    counts: list[list[int]] = np.stack(sums, axis=1)[1:].astype(np.int64).tolist()
    return counts


def _hd95(lattice: Lattice, one: Surface, other: Surface) -> float:
    """MedPy's: the distances of both directions are pooled before the percentile is taken."""
    both_ways = lattice.distances(one.voxels, other.voxels), lattice.distances(other.voxels, one.voxels)
    return linear_quantile(np.sort(np.concatenate(both_ways)), 0.95)


def _nsd(lattice: Lattice, one: Surface, other: Surface, spacing: tuple[float, ...], tolerance: float) -> float:
    """That of surface-distance: the share of both surfaces' area that lies within the tolerance of the other."""
    areas = cell_areas(spacing)
    codes = np.concatenate([one.codes, other.codes])
    near = np.concatenate([lattice.within(a.cells, b.cells, tolerance) for a, b in ((one, other), (other, one))])
    close, whole = (math.fsum(np.bincount(each, minlength=areas.size) * areas) for each in (codes[near], codes))
    return close / whole
