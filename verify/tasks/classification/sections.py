"""The report sections of task `classification`: confusion matrix, scores by class and review queue."""

from collections.abc import Iterator
from heapq import nsmallest
from typing import Any

from evalledger.schemas.report import Measurement
from evalledger.verify.tasks.sections import Cell, Curve, Matrix, Point, Section, Table

_WHOLE_MATRIX = 20
_MISTAKES = 12
_PER_CLASS = {"Precision": "precision", "Recall": "recall", "F1": "f1", "Items": "support"}


def sections(classes: list[str], report: Measurement) -> Iterator[Section]:
    if count := report.rescaled_rows:
        note = f"{count:,} {'row' if count == 1 else 'rows'} of probabilities did not sum to 1, and had to be rescaled."
        yield Section(title="Rescaled probabilities", note=note)
    if report.metrics.get("support_per_class"):
        yield from _by_class(classes, report.metrics)
    if report.review:
        yield _review_queue(report.review)


def _by_class(classes: list[str], metrics: dict[str, Any]) -> Iterator[Section]:
    """With many classes, the matrix holds only those in the most frequent mistakes, and they lead the table."""
    shown = list(range(min(len(classes), _WHOLE_MATRIX)))
    if matrix := metrics.get("confusion_matrix"):
        note, mistakes = "Each row is a true class, and each column what was predicted.", []
        if len(shown) < len(classes):
            mistakes = _most_frequent_mistakes(matrix)
            shown = sorted(list(dict.fromkeys(at for pair in mistakes for at in pair))[:_MISTAKES]) or shown
            which = "ones in the most frequent mistakes" if mistakes else "first few"
            note += f" Of {len(classes):,} classes, these are the {which}."
        yield Matrix(
            title="Confusion matrix",
            note=note,
            corner="True class",
            labels=[classes[at] for at in shown],
            counts=[[matrix[row][at] for at in shown] for row in shown],
            totals=[metrics["support_per_class"][classes[at]] for at in shown],
        )
        if mistakes:
            yield Table(
                title="Most frequent mistakes",
                columns=["True class", "Predicted as", "Items"],
                rows=[(classes[row], classes[at], matrix[row][at]) for row, at in mistakes],
            )
    names = dict.fromkeys([*(classes[at] for at in shown), *classes])
    figures = [metrics[f"{key}_per_class"] for key in _PER_CLASS.values()]
    rows = [(name, *(each[name] for each in figures)) for name in names]
    yield Table(title="Scores by class", columns=["Class", *_PER_CLASS], rows=rows)


def _most_frequent_mistakes(matrix: list[list[int]]) -> list[tuple[int, int]]:
    cells = ((-count, row, at) for row, counts in enumerate(matrix) for at, count in enumerate(counts) if count)
    return [(row, at) for _, row, at in nsmallest(_MISTAKES, (cell for cell in cells if cell[1] != cell[2]))]


def _review_queue(review: dict[str, Any]) -> Curve:
    points = []
    rows: list[tuple[Cell, ...]] = []
    for budget in review["budgets"]:
        percent, found = 100 * budget["fraction"], budget["uncertainty"]["errors_found"]
        mean, low, high = (budget["random"]["errors_found"][key] for key in ("mean", "q025", "q975"))
        points.append(Point(x=percent, y=found, baseline=mean, band=(low, high)))
        rows.append((f"{percent:g}%", budget["n_reviewed"], found, f"{mean:.1f} ({low:.1f} to {high:.1f})"))
    return Curve(
        title="Review queue",
        note=f"How many of the model's errors, {review['total_errors']:,} in all, does a reviewer find"
        " by checking its least certain items first?",
        columns=["Reviewed", "Items", "Errors found", "At random (middle 95%)"],
        rows=rows,
        x_label="share of items reviewed",
        y_label="Errors found",
        line_label="least certain first",
        baseline_label="at random, with the middle 95% of queues",
        points=points,
    )
