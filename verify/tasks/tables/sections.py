"""The report sections of every table task: missing answers, subtasks and targets."""

from collections.abc import Iterator

from evalledger.schemas.report import Measurement, Part
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.sections import Cell, Score, Scores, Section, Table


def table_sections(rules: Rules, report: Measurement) -> Iterator[Section]:
    if report.unanswered:
        note = f"{report.unanswered:,} of {report.n:,} items have no answer. By the rules, each counts as wrong."
        yield Section(title="Missing answers", note=note)
    if report.subtasks:
        is_macro = rules.task.settings.get("average") == "macro"
        yield Scores(
            title="Subtasks",
            note="The score is the mean over subtasks." if is_macro else "The score is of all rows together.",
            part="Subtask",
            metric=report.metric,
            higher_is_better=rules.primary_metric is None or rules.primary_metric.higher_is_better,
            scores=[Score(name=part.id, value=part.estimate, n=part.n) for part in report.subtasks],
            overall=report.estimate,
            overall_ci95=report.ci95,
        )
        if intervals := _intervals(report.subtasks):
            yield Table(title="Intervals by subtask", columns=["Subtask", "95% from", "95% to"], rows=intervals)
    if report.targets:
        rows: list[tuple[Cell, ...]] = [(part.id, *part.metrics.values()) for part in report.targets]
        yield Table(title="Scores by target", columns=["Target", *report.targets[0].metrics], rows=rows)


def _intervals(parts: list[Part]) -> list[tuple[Cell, ...]]:
    return [(part.id, *part.ci95) for part in parts if part.ci95]
