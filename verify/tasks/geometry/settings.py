"""The settings and the metrics of task `geometry`."""

from evalledger.schemas.primitives import Record
from evalledger.verify.tasks.interface import MetricTraits
from evalledger.verify.tasks.regions.settings import Tolerance

RATE = "within_tolerance_rate"
MEDIAN_ERROR = "predicted_only_median_error_voxels"
MAX_ERROR = "predicted_only_max_error_voxels"
METRICS = {RATE: MetricTraits(True, 0.0), MEDIAN_ERROR: MetricTraits(False, None), MAX_ERROR: MetricTraits(False, None)}


class Settings(Record):
    tolerance_voxels: Tolerance = None
