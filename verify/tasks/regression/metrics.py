"""The metrics of task `regression`."""

import math

from evalledger.verify.tasks.interface import CORRELATION, LOSS, MetricTraits

METRICS = {
    "rmse": MetricTraits(higher_is_better=False, failure_value=None, span=LOSS),
    "mae": MetricTraits(higher_is_better=False, failure_value=None, span=LOSS),
    "r2": MetricTraits(higher_is_better=True, failure_value=None, span=(-math.inf, 1.0)),
    "pearson": MetricTraits(higher_is_better=True, failure_value=-1.0, span=CORRELATION),
    "spearman": MetricTraits(higher_is_better=True, failure_value=-1.0, span=CORRELATION),
    "kendall_tau": MetricTraits(higher_is_better=True, failure_value=-1.0, span=CORRELATION),
    "smape": MetricTraits(higher_is_better=False, failure_value=200.0, span=LOSS),
    "mse": MetricTraits(higher_is_better=False, failure_value=None, span=LOSS),
    "rmsle": MetricTraits(higher_is_better=False, failure_value=None, span=LOSS),
    "mape": MetricTraits(higher_is_better=False, failure_value=None, span=LOSS),
}
V1_METRICS = ("rmse", "mae", "r2", "pearson", "spearman", "kendall_tau", "smape")
OF_RANKS = ("spearman", "kendall_tau")
"""These have no agreed weighted form."""
