"""The metrics of task `multilabel`."""

from evalledger.verify.tasks.interface import LOSS, SHARE, MetricTraits

_SHARE = MetricTraits(higher_is_better=True, failure_value=0.0, span=SHARE)

METRICS = {
    "roc_auc": _SHARE,
    "average_precision": _SHARE,
    "log_loss": MetricTraits(higher_is_better=False, failure_value=36.04365338911715, span=LOSS),  # at the clip
    "macro_f1": _SHARE,
    "micro_f1": _SHARE,
    "samples_f1": _SHARE,
}
OVER_COLUMNS = ("roc_auc", "average_precision", "log_loss")
"""The metrics that are the mean of each label's."""
