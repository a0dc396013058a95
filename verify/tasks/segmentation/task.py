"""The definition of task `segmentation`."""

__lazy_modules__ = ["evalledger.verify.tasks.regions.adapter", "evalledger.verify.tasks.segmentation.scorer"]

from typing import Any

import msgspec

from evalledger.schemas.manifest import BaseManifest
from evalledger.schemas.v2.rules import TaskRules
from evalledger.verify.tasks.regions.adapter import Adapter
from evalledger.verify.tasks.regions.settings import Gate
from evalledger.verify.tasks.regions.task import RegionTask
from evalledger.verify.tasks.segmentation.scorer import ADAPTER
from evalledger.verify.tasks.segmentation.settings import METRICS, Settings


class Segmentation(RegionTask):
    name = "segmentation"
    versions = (2,)
    settings = Settings
    metrics = METRICS
    layout = (
        "REGION/x.tif, y.tif, z.tif and meta.json, and optionally mask.tif: a TIFXYZ surface.\n"
        "A vertex with z <= 0 is left out."
    )

    def adapter(self) -> Adapter[Any]:
        return ADAPTER

    def resolve(self, manifest: BaseManifest, settings: dict[str, Any]) -> TaskRules:
        gates = {
            r.id: Gate(r.max_prediction_components, r.min_largest_component_fraction) for r in manifest.regions or ()
        }
        gates = {region: msgspec.to_builtins(gate) for region, gate in gates.items() if gate != Gate(None, None)}
        return super().resolve(manifest, settings | ({"gates": gates} if gates else {}))
