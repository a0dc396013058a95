"""Each table metric by way of scikit-learn, SciPy or exact fractions. None stands for undefined."""

import math
import warnings
from fractions import Fraction
from functools import partial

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


def classification(name, labels, given, weights=None, version=2):
    """Class 1 is the positive one."""
    sums = np.array([sum(row[1:], row[0]) for row in given])
    p = given / np.where(abs(sums - 1) > 1e-8, sums, 1)[:, None]
    predicted, classes, present = given.argmax(axis=1), range(given.shape[1]), np.unique(labels)
    ranked = [1] if len(classes) == 2 and version > 1 else present

    def of(score, answers=predicted, **options):
        return score(labels, answers, sample_weight=weights, **options)

    def of_ranks(score):
        return np.mean([score(labels == code, p[:, code], sample_weight=weights) for code in ranked])

    def of_positive(score):
        return of(score, labels=[1], average=None, zero_division=0)[0]

    def kappa(**options):
        return of(metrics.cohen_kappa_score, labels=classes, **options) if np.ptp([labels, predicted]) else None

    oracles = {
        "accuracy": lambda: of(metrics.accuracy_score),
        "macro_f1": lambda: of(metrics.f1_score, labels=classes if version == 1 else None, average="macro"),
        "weighted_f1": lambda: of(metrics.f1_score, average="weighted"),
        "balanced_accuracy": lambda: of(metrics.balanced_accuracy_score),
        "mcc": lambda: of(metrics.matthews_corrcoef) if np.ptp(labels) and np.ptp(predicted) else None,
        "kappa": kappa,
        "quadratic_kappa": lambda: kappa(weights="quadratic"),
        "f1": lambda: of_positive(metrics.f1_score),
        "precision": lambda: of_positive(metrics.precision_score),
        "recall": lambda: of_positive(metrics.recall_score) if 1 in present else None,
        "log_loss": lambda: of(metrics.log_loss, p, labels=classes),
        "brier": lambda: of(metrics.brier_score_loss, p, labels=classes),
        "roc_auc": lambda: of_ranks(metrics.roc_auc_score) if len(present) > 1 else None,
        "average_precision": lambda: of_ranks(metrics.average_precision_score) if ranked[0] in present else None,
        "ece": lambda: _ece(p.max(axis=1), predicted == labels, np.ones(len(p)) if weights is None else weights),
    }
    with warnings.catch_warnings(action="ignore"):
        if name.startswith("top_"):
            return of(metrics.top_k_accuracy_score, given, k=int(name[4:]), labels=classes)
        return oracles[name]()


def _ece(confidence, right, weights):
    bins = [(confidence * 15 > low) & (confidence * 15 <= low + 1) for low in range(15)]
    return sum(abs(weights[rows] @ (right - confidence)[rows]) for rows in bins) / weights.sum()


def regression(name, y, p, weights=None):
    varied = np.ptp(y) > 0 and np.ptp(p) > 0

    def of(score):
        return score(y, p, sample_weight=weights)

    def pearson():
        if weights is None:
            return stats.pearsonr(y, p)[0]
        covariance = np.cov(y, p, aweights=weights, ddof=0)
        return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])

    return {
        "rmse": lambda: of(metrics.root_mean_squared_error),
        "mse": lambda: of(metrics.mean_squared_error),
        "mae": lambda: of(metrics.mean_absolute_error),
        "mape": lambda: of(metrics.mean_absolute_percentage_error),
        "rmsle": lambda: of(metrics.root_mean_squared_log_error) if np.min([y, p]) > -1 else None,
        "r2": lambda: of(metrics.r2_score) if np.ptp(y) else None,
        "pearson": lambda: pearson() if varied else None,
        "spearman": lambda: stats.spearmanr(y, p)[0] if varied and weights is None else None,
        "kendall_tau": lambda: stats.kendalltau(y, p)[0] if varied and weights is None else None,
        "smape": lambda: np.average(
            [a != b and 200 * abs(a - b) / (abs(a) + abs(b)) for a, b in zip(y, p, strict=True)], weights=weights
        ),
    }[name]()


def multilabel(name, y, p, weights=None):
    def over(score, columns):
        values = [score(y[:, at], p[:, at], sample_weight=weights) for at in np.flatnonzero(columns)]
        return np.mean(values) if values else None

    with warnings.catch_warnings(action="ignore"):
        if name == "log_loss":
            return over(partial(metrics.log_loss, labels=[0, 1]), np.ones(y.shape[1]))
        if name == "roc_auc":
            return over(metrics.roc_auc_score, np.ptp(y, axis=0))
        if name == "average_precision":
            return over(metrics.average_precision_score, y.any(axis=0))
        average = name.removesuffix("_f1")
        empty = 0 if average == "samples" else np.nan
        value = metrics.f1_score(y, p > 0.5, average=average, sample_weight=weights, zero_division=empty)
    return None if np.isnan(value) else value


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
