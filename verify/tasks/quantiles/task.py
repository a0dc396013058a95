"""The definition of task `quantiles`."""

__lazy_modules__ = [
    "evalledger.verify.tasks.quantiles.arrays",
    "evalledger.verify.tasks.quantiles.scorer",
    "evalledger.verify.tasks.quantiles.sections",
]

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evalledger.schemas.manifest import BaseManifest
from evalledger.schemas.report import Measurement
from evalledger.schemas.v2.rules import Rules, TaskRules
from evalledger.verify.tasks.interface import Files, Incoherence, Scorer, settings_of
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.quantiles.arrays import decode_quantiles, on_shared_targets
from evalledger.verify.tasks.quantiles.keys import SAME_OBSERVATION, observed_by
from evalledger.verify.tasks.quantiles.scorer import QuantileScorer
from evalledger.verify.tasks.quantiles.sections import sections
from evalledger.verify.tasks.quantiles.settings import METRICS, Settings, level_faults
from evalledger.verify.tasks.sections import Section
from evalledger.verify.tasks.tables.task import Columns, TableTask


class Quantiles(TableTask):
    name = "quantiles"
    versions = (2,)
    settings = Settings
    metrics = METRICS
    ranks_partial = True

    def columns(self, rules: Rules) -> Columns:
        return replace(super().columns(rules), levels=settings_of(rules, Settings).levels)

    def resolve(self, manifest: BaseManifest, settings: dict[str, Any]) -> TaskRules:
        # Forecasts of one observation are not independent, and a split between them would give its value away.
        if observed_by(key := settings.get("id_columns", [])) != key:
            settings = {"group_by": SAME_OBSERVATION} | settings
        return super().resolve(manifest, settings)

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        settings = settings_of(rules, Settings)
        if settings.levels is None:
            yield "levels", "list the quantile levels with --levels, or take the items from a file of forecasts"
        yield from (("levels", fault) for fault in level_faults(settings.levels or ()))
        if settings.missing is not None:
            yield "missing", "a forecast may always leave targets out, and then ranks below those that cover more"
        yield from super().incoherences(rules)

    def scorer(self, rules: Rules, items: Items, truth: Files) -> Scorer:
        return QuantileScorer(rules, self.columns(rules), items, truth)

    def check_predictions(self, rules: Rules, items: Items, files: Files) -> None:
        decode_quantiles(files, len(items), len(self.columns(rules).levels or ()))

    def sections(self, rules: Rules, report: Measurement) -> list[Section]:
        return list(sections(self.columns(rules).levels or [], report))

    def on_shared_items(self, rules: Rules, items: Items, predictions: Sequence[Files]) -> Iterator[Files]:
        return on_shared_targets(predictions, len(items), len(self.columns(rules).levels or ()))
