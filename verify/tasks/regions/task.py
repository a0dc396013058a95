"""The base of tasks that score held-out regions one by one, and rank by the mean."""

__lazy_modules__ = ["evalledger.verify.tasks.regions.adapter"]

from collections.abc import Iterator
from typing import Any, ClassVar

from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.schemas.manifest import BaseManifest
from evalledger.schemas.v2.rules import Rules, TaskRules
from evalledger.verify.tasks.interface import (
    Files,
    Incoherence,
    Scorer,
    Task,
)
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regions.adapter import Adapter, Converter, RegionScorer, regions_in

EXTERNAL_VERSION = 2


class RegionTask(Task):
    shape = "regions"
    unit = "region"
    layout: ClassVar[str]
    """How to save a region's prediction, for people."""

    def adapter(self) -> Adapter[Any]:
        """How one region is read and measured."""
        raise NotImplementedError

    def converter(self) -> Converter | None:
        """None if files are committed as they are given. A task that has one needs no adapter, but its own scorer."""
        return None

    def resolve(self, manifest: BaseManifest, settings: dict[str, Any]) -> TaskRules:
        """A benchmark that the task cannot score as written is scored from an external scorer's results."""
        if "gates" not in settings:
            require_no_gates(manifest)
        metric = manifest.primary_metric
        lacking = metric is not None and (metric.name not in self.metrics or self._lacks_tolerance(settings))
        if manifest.scorer == "external" or (manifest.scorer is None and lacking):
            return TaskRules("external", EXTERNAL_VERSION, settings | {"task": self.name})
        return super().resolve(manifest, settings)

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        yield from region_incoherences(rules)
        yield from super().incoherences(rules)
        if self._lacks_tolerance(rules.task.settings):
            yield "tolerance_voxels", f"the built-in {self.name} scorer needs tolerance_voxels"

    def check_items(self, rules: Rules, items: Items) -> None:
        check_regions(rules, items)

    def scorer(self, rules: Rules, items: Items, truth: Files) -> Scorer:
        return RegionScorer(self.adapter(), rules, items, truth)

    def check_predictions(self, rules: Rules, items: Items, files: Files) -> None:
        regions_in(files, items, self.adapter().prediction_parts)

    def template(self, rules: Rules, items: Items) -> dict[str, bytes]:
        return readme(rules, items, self.layout, self.unit)

    def _lacks_tolerance(self, settings: dict[str, Any]) -> bool:
        return "tolerance_voxels" in self.settings.__struct_fields__ and settings.get("tolerance_voxels") is None


def require_no_gates(manifest: BaseManifest) -> None:
    for each in manifest.regions or ():
        if each.max_prediction_components or each.min_largest_component_fraction is not None:
            raise BadInput(Problem(f"task {manifest.task} has no topology gates", path="$.regions"))


def region_incoherences(rules: Rules) -> Iterator[Incoherence]:
    if rules.items is None:
        yield "regions", "list the regions"
    if (metric := rules.primary_metric) and metric.failure_value is None:
        yield "primary_metric.failure_value", f"say what a failed region scores under {metric.name}"


def check_regions(rules: Rules, items: Items) -> None:
    items.check(in_order=False)
    if rules.task.settings.get("gates", {}).keys() - set(items.ids):
        raise Malformed("the rules have a gate for a region that is not listed")


def readme(rules: Rules, items: Items, layout: str, unit: str = "region") -> dict[str, bytes]:
    text = f"Predictions for {rules.id}\n\nFor each {unit}:\n{layout}\n\nThe {unit}s:\n{items.data.decode()}"
    return {"README.txt": text.encode()}
