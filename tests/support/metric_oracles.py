"""Each table metric by way of scikit-learn, SciPy or exact fractions. None stands for undefined."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics


def close(expected):
    """Equal to the same structure with floats within 1e-12, and all else the same."""
    if isinstance(expected, dict):
        return {key: close(value) for key, value in expected.items()}
    if isinstance(expected, (list, tuple)):
        return type(expected)(map(close, expected))
    return pytest.approx(expected, rel=1e-12, abs=1e-12) if isinstance(expected, float) else expected


def classification(name, labels, given):
    sums = np.array([sum(row[1:], row[0]) for row in given])
    p = given / np.where(abs(sums - 1) > 1e-8, sums, 1)[:, None]
    predicted, classes, present = given.argmax(axis=1), range(given.shape[1]), np.unique(labels)
    oracles = {
        "accuracy": lambda: metrics.accuracy_score(labels, predicted),
        "macro_f1": lambda: metrics.f1_score(labels, predicted, labels=classes, average="macro", zero_division=0),
        "balanced_accuracy": lambda: metrics.balanced_accuracy_score(labels, predicted),
        "mcc": lambda: metrics.matthews_corrcoef(labels, predicted) if np.ptp(labels) and np.ptp(predicted) else None,
        "log_loss": lambda: metrics.log_loss(labels, p, labels=classes),
        "brier": lambda: metrics.brier_score_loss(labels, p, labels=classes),
        "roc_auc": lambda: macro(metrics.roc_auc_score) if len(present) > 1 else None,
        "average_precision": lambda: macro(metrics.average_precision_score),
        "ece": lambda: _ece(p.max(axis=1), predicted == labels),
    }

    def macro(score):
        return np.mean([score(labels == code, p[:, code]) for code in present])

    with warnings.catch_warnings(action="ignore"):
        return oracles[name]()


def _ece(confidence, right):
    bins = [(confidence * 15 > low) & (confidence * 15 <= low + 1) for low in range(15)]
    return sum(rows.mean() * abs(right[rows].mean() - confidence[rows].mean()) for rows in bins if rows.any())


def regression(name, y, p):
    varied = np.ptp(y) > 0 and np.ptp(p) > 0
    return {
        "rmse": lambda: metrics.root_mean_squared_error(y, p),
        "mae": lambda: metrics.mean_absolute_error(y, p),
        "r2": lambda: metrics.r2_score(y, p) if np.ptp(y) else None,
        "pearson": lambda: stats.pearsonr(y, p)[0] if varied else None,
        "spearman": lambda: stats.spearmanr(y, p)[0] if varied else None,
        "kendall_tau": lambda: stats.kendalltau(y, p)[0] if varied else None,
        "smape": lambda: np.mean([a != b and 200 * abs(a - b) / (abs(a) + abs(b)) for a, b in zip(y, p, strict=True)]),
    }[name]()


def exact_moments(name, y, p):
    y, p = (np.array([Fraction(value) for value in column]) for column in (y, p))
    dy, dp = y - y.sum() / len(y), p - p.sum() / len(p)
    if name == "r2":
        value = 1 - (y - p) @ (y - p) / (dy @ dy) if dy.any() else None
        return None if value is None or value < -1.79e308 else float(value)
    if not (dy.any() and dp.any()):
        return None
    return math.sqrt((dy @ dp) ** 2 / (dy @ dy) / (dp @ dp)) * (1 if dy @ dp > 0 else -1)


def resampled_rows(n, samples, seed=0, groups=None):
    """Each resample as the row numbers that it holds."""
    members = np.arange(n)[:, None] if groups is None else [np.flatnonzero(groups == g) for g in np.unique(groups)]
    drawn = np.random.default_rng(seed).integers(0, len(members), size=(samples, len(members)))
    return list(drawn) if groups is None else [np.concatenate([members[unit] for unit in row]) for row in drawn]
