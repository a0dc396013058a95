"""The settings and the metrics of task `ink`."""

from typing import Annotated

from msgspec import Meta

from evalledger.schemas.manifest import Share
from evalledger.schemas.primitives import Record
from evalledger.verify.tasks.interface import MetricTraits

_SHARE, _LOSS = MetricTraits(True, 0.0), MetricTraits(False, 1.0)
METRICS = {
    "roc_auc": _SHARE,
    "balanced_accuracy": _SHARE,
    "false_positive_rate": _LOSS,
    "f1": _SHARE,
    "iou": _SHARE,
    "precision": _SHARE,
    "recall": _SHARE,
    "specificity": _SHARE,
    "brier": _LOSS,
}


class Settings(Record):
    threshold: Annotated[Share, Meta(description="Where a prediction counts as ink.")] = 0.5
