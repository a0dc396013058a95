"""The definition of task `external`."""

__lazy_modules__ = ["evalledger.verify.tasks.external.scorer"]

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, field

from evalledger.schemas.manifest import Share
from evalledger.schemas.primitives import Name, Positive, Record
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.external.scorer import ExternalScorer
from evalledger.verify.tasks.interface import Files, Incoherence, Scorer, Task, settings_of
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regions.settings import Gate, Tolerance
from evalledger.verify.tasks.regions.task import EXTERNAL_VERSION, check_regions, readme, region_incoherences


class Settings(Record):
    """The task that the manifest named, with its settings. They are for the external scorer to follow."""

    task: Literal["ink", "geometry", "segmentation"]
    threshold: Annotated[Share | None, Meta(description="Where a prediction counts as ink.")] = None
    tolerance_voxels: Tolerance = None
    max_vertices_per_surface: Annotated[Positive | None, Meta(description="A larger surface fails.")] = None
    gates: dict[Name, Gate] = field(default_factory=dict)


class External(Task):
    name = "external"
    versions = (EXTERNAL_VERSION,)
    settings = Settings
    unit = "region"
    recomputed = "aggregate"

    def label(self, rules: Rules) -> str:
        return settings_of(rules, Settings).task

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        yield from region_incoherences(rules)
        if rules.primary_metric is None:
            yield from super().incoherences(rules)

    def check_items(self, rules: Rules, items: Items) -> None:
        check_regions(rules, items)

    def scorer(self, rules: Rules, items: Items, truth: Files) -> Scorer:
        return ExternalScorer(rules, items)

    def remark(self, rules: Rules) -> str:
        return "Region scores from an external scorer are the operator's word; their mean was recomputed."

    def template(self, rules: Rules, items: Items) -> dict[str, bytes]:
        return readme(rules, items, "Whatever files the organiser's own scorer reads.")
