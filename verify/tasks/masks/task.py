"""The definition of task `masks`."""

__lazy_modules__ = [
    "evalledger.verify.tasks.masks.conversion",
    "evalledger.verify.tasks.masks.scorer",
    "evalledger.verify.tasks.regions.adapter",
]

from collections.abc import Iterator
from typing import Any

from evalledger.schemas.manifest import BaseManifest
from evalledger.schemas.report import Measurement
from evalledger.schemas.v2.rules import Rules, TaskRules
from evalledger.verify.tasks.interface import Files, Incoherence, Scorer, Task, settings_of
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.masks.conversion import CONVERTER
from evalledger.verify.tasks.masks.scorer import MASK, MaskScorer, read_mask
from evalledger.verify.tasks.masks.sections import sections
from evalledger.verify.tasks.masks.settings import MAX_HEADER_BYTES, MAX_LENGTH, MAX_RUNS, METRICS, Settings
from evalledger.verify.tasks.regions.adapter import Converter, regions_in
from evalledger.verify.tasks.regions.task import RegionTask, require_no_gates
from evalledger.verify.tasks.sections import Section


class Masks(RegionTask):
    name = "masks"
    settings = Settings
    metrics = METRICS
    unit = "case"
    is_resampled = False
    layout = (
        "CASE.nii.gz, CASE.nii, CASE.png, CASE.tif or CASE.npy: one 2D or 3D image of whole-number labels.\n"
        "0 is background. Keep the shape, spacing, orientation and origin of the case's own image."
    )

    def converter(self) -> Converter:
        return CONVERTER

    def resolve(self, manifest: BaseManifest, settings: dict[str, Any]) -> TaskRules:
        """There is no external scorer to fall back on."""
        require_no_gates(manifest)
        return Task.resolve(self, manifest, settings)

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        """A distance needs no `failure_value`, since every case has a worst one."""
        if rules.items is None:
            yield "items", "name the folder of true masks, as with --items"
        if rules.primary_metric is None:
            yield "primary_metric.name", f"task masks has no such metric; choose from {', '.join(METRICS)}"
        else:
            yield from Task.incoherences(self, rules)
            if abs(rules.primary_metric.failure_value or 0) > MAX_LENGTH:
                yield "primary_metric.failure_value", f"it must lie within {MAX_LENGTH:g} of 0"

    def scorer(self, rules: Rules, items: Items, truth: Files) -> Scorer:
        return MaskScorer(rules, items, truth)

    def check_predictions(self, rules: Rules, items: Items, files: Files) -> None:
        for case in regions_in(files, items, (MASK,)).values():
            read_mask(case, settings_of(rules, Settings))

    def sections(self, rules: Rules, report: Measurement) -> list[Section]:
        return list(sections(report, higher_is_better=METRICS[report.metric].higher_is_better))

    def largest_file(self, rules: Rules) -> int:
        return MAX_HEADER_BYTES + 8 * MAX_RUNS
