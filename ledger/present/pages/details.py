"""The parts of a full report, cut down to what a person can read."""

from heapq import nsmallest
from typing import Any, NamedTuple

from evalledger.ledger.present.pages.axes import Axis, axis_over
from evalledger.schemas.report import Report

MAX_GRID_CLASSES = 20
MAX_LISTED = 100

_WORST = 12
_SHORT_NAME = 8
_SHADES = (0.0, 0.02, 0.1, 0.3, 0.6)


class ClassScore(NamedTuple):
    name: str
    precision: float | None
    recall: float | None
    f1: float | None
    support: int


class Confusion(NamedTuple):
    """With many classes, `classes` and `grid` hold only those in the most frequent mistakes."""

    class_count: int
    classes: list[ClassScore]
    grid: list[list[tuple[int, int]]]
    """A count, and a shade from 0 to 5 for its share of the true class."""
    mistakes: list[tuple[str, str, int]]

    @property
    def short_names(self) -> bool:
        """Whether the names fit over the columns. Otherwise the classes are numbered."""
        return all(len(each.name) <= _SHORT_NAME for each in self.classes)


class RegionScore(NamedTuple):
    id: str
    score: float | None
    n: int | None
    reason: str | None


class ReviewCurve(NamedTuple):
    x: Axis
    y: Axis
    points: list[tuple[float, float]]
    chance: list[tuple[float, float]]
    chance_band: list[tuple[float, float]]


def scalars(report: Report) -> list[tuple[str, float | None]]:
    return [(name, value) for name, value in report.metrics.items() if not isinstance(value, (dict, list))]


def confusion(report: Report, names: list[str] | None) -> Confusion | None:
    metrics = report.metrics
    if not names or not metrics.get("confusion_matrix"):
        return None
    matrix = metrics["confusion_matrix"]
    worst = _most_frequent_mistakes(matrix) if len(names) > MAX_GRID_CLASSES else []
    shown = list(range(min(len(names), MAX_GRID_CLASSES)))
    if worst:
        shown = sorted(list(dict.fromkeys(each for mistake in worst for each in mistake))[:_WORST])
    classes = [
        ClassScore(names[at], *(metrics[f"{field}_per_class"][names[at]] for field in ClassScore._fields[1:]))
        for at in shown
    ]
    grid = [
        [(matrix[row][at], sum(matrix[row][at] > share * each.support for share in _SHADES)) for at in shown]
        for row, each in zip(shown, classes, strict=True)
    ]
    return Confusion(len(names), classes, grid, [(names[row], names[at], matrix[row][at]) for row, at in worst])


def _most_frequent_mistakes(matrix: list[list[int]]) -> list[tuple[int, int]]:
    cells = ((-count, row, at) for row, counts in enumerate(matrix) for at, count in enumerate(counts) if count)
    return [(row, at) for _, row, at in nsmallest(_WORST, (cell for cell in cells if cell[1] != cell[2]))]


def regions(report: Report, higher_is_better: bool) -> tuple[list[RegionScore], Axis]:
    """In the report's order, or the worst few if there are many."""
    scores = [
        RegionScore(each["id"], each.get("score_used", each.get("estimate")), each.get("n"), each.get("reason"))
        for each in report.regions or ()
    ]
    if len(scores) > MAX_LISTED:
        sign = 1 if higher_is_better else -1
        scores = sorted(scores, key=lambda each: (each.score is None, sign * (each.score or 0)))[:MAX_LISTED]
    values = [*(each.score for each in scores), report.estimate, *(report.ci95 or ())]
    return scores, axis_over(value for value in values if value is not None)


def review_curve(review: dict[str, Any]) -> ReviewCurve:
    budgets = sorted(review["budgets"], key=lambda budget: budget["n_reviewed"])
    shares = [100 * budget["fraction"] for budget in budgets]
    found = [budget["uncertainty"]["errors_found"] for budget in budgets]
    mean, low, high = ([each["random"]["errors_found"][key] for each in budgets] for key in ("mean", "q025", "q975"))
    x, y = axis_over([0, *shares]), axis_over([0, 1, *found, *high], finest=1)

    def line(counts: list[float]) -> list[tuple[float, float]]:
        pairs = zip([0, *shares], [0, *counts], strict=True)
        return [(x.place(share), round(100 - y.place(count), 2)) for share, count in pairs]

    return ReviewCurve(x, y, line(found), line(mean), line(low) + line(high)[::-1])
