"""The definition of task `geometry`."""

__lazy_modules__ = ["json", "evalledger.verify.tasks.regions.adapter", "evalledger.verify.tasks.geometry.scorer"]

import json
from typing import Any

from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.geometry.scorer import ADAPTER
from evalledger.verify.tasks.geometry.settings import METRICS, Settings
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regions.adapter import Adapter
from evalledger.verify.tasks.regions.task import RegionTask


class Geometry(RegionTask):
    name = "geometry"
    versions = (2,)
    settings = Settings
    metrics = METRICS
    layout = (
        'REGION.json, with a row in "predictions" for each target:\n'
        '  {"id": "t1", "status": "ok", "xyz": [10.5, 20.0, 30.0]}\n'
        '  {"id": "t2", "status": "failed", "reason": "outside the fitted range"}\n'
        'List the points that the model was fitted to in "used_fit_ids". No target may be among them.'
    )

    def adapter(self) -> Adapter[Any]:
        return ADAPTER

    def template(self, rules: Rules, items: Items) -> dict[str, bytes]:
        skeleton = json.dumps({"schema_version": 1, "used_fit_ids": [], "predictions": []}, indent=2) + "\n"
        return super().template(rules, items) | {f"{region}.json": skeleton.encode() for region in items.ids}
