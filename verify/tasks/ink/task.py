"""The definition of task `ink`."""

__lazy_modules__ = ["evalledger.verify.tasks.regions.adapter", "evalledger.verify.tasks.ink.scorer"]

from typing import Any

from evalledger.verify.tasks.ink.scorer import ADAPTER
from evalledger.verify.tasks.ink.settings import METRICS, Settings
from evalledger.verify.tasks.regions.adapter import Adapter
from evalledger.verify.tasks.regions.task import RegionTask


class Ink(RegionTask):
    name = "ink"
    versions = (2,)
    settings = Settings
    metrics = METRICS
    layout = (
        "REGION.tif or REGION.npy: one 2D image the size of the region.\n"
        "Higher means ink: uint8 (0 to 255), uint16 (0 to 65535) or floats (0 to 1)."
    )

    def adapter(self) -> Adapter[Any]:
        return ADAPTER
