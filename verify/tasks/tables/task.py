"""The base class of tasks whose input is a table, their settings, and what they ask of the reader."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from evalledger.schemas.manifest import MAX_CLASSES, Leak
from evalledger.schemas.primitives import Record, Text
from evalledger.schemas.report import Measurement
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import NO_FLAG, Incoherence, Task, settings_of
from evalledger.verify.tasks.sections import Section
from evalledger.verify.tasks.tables.sections import table_sections

ANSWERS = "answers.json"
VALUES_FILE = "values.json"

_ARRAY_HEADER_BYTES = 4096

Names = Annotated[list[Text], Meta(min_length=1, max_length=MAX_CLASSES)]


class TableSettings(Record):
    group_by: Annotated[
        Text | None,
        Meta(description="A truth column of groups, such as patients. Intervals and splits keep each whole."),
    ] = None
    weight_column: Annotated[Text | None, Meta(description="A truth column that says how much each row counts.")] = None
    unscored_label: Annotated[
        Text | None, Meta(description="The answer that marks a row of the truth as not scored, such as -1.")
    ] = None
    subtask_column: Annotated[
        Text | None, Meta(description="A truth column of subtasks, each with its own figures. Default: subtask.")
    ] = None
    average: Annotated[
        Literal["micro", "macro"] | None,
        Meta(description="Score all rows together (micro, the default), or take the mean over subtasks (macro)."),
    ] = None
    missing: Annotated[
        Literal["fail", "wrong"] | None,
        Meta(description="A missing answer bars ranking (fail, the default), or counts as a wrong one (wrong)."),
    ] = None
    id_columns: Annotated[Names | None, Meta(description="The truth's columns of ids.", extra=NO_FLAG)] = None
    answer_column: Annotated[Text | None, Meta(description="The truth's column of answers.", extra=NO_FLAG)] = None
    items_reordered: Annotated[
        bool | None, Meta(description="The items were not listed in order, so no rows pair by position.", extra=NO_FLAG)
    ] = None


class TargetSettings(TableSettings):
    targets: Annotated[Names | None, Meta(description="The columns of answers, if there are several.")] = None


@dataclass(frozen=True, kw_only=True)
class Columns:
    """What the reader must find in a table: for each item one of `classes`, or else one number or several."""

    id_columns: list[str] | None = None
    answer_column: str | None = None
    items_reordered: bool = False
    group_by: str | None = None
    weight_column: str | None = None
    subtask_column: str | None = None
    unscored_label: str | None = None
    allows_missing: bool = False
    """The rules count a missing answer as wrong, so predictions may leave rows out."""
    classes: list[str] | None = None
    positive_class: str | None = None
    probability_tolerance: float = 0.0
    probabilities_needed_by: str | None = None
    """What cannot do with a bare label, in words."""
    takes_scores: bool = False
    """Raw scores of `positive_class`, as `scores.npy`, will do in place of probabilities."""
    targets: list[str] | None = None
    """With these, `value.npy` has a column for each, in truth and predictions alike."""
    binary_targets: bool = False
    """Each target is 0 or 1 in the truth, and a probability in predictions."""
    levels: list[float] | None = None
    """The quantile levels that a prediction gives."""
    records: bool = False
    """Each answer is any JSON value, such as free text."""

    @property
    def answers(self) -> tuple[str, str]:
        """The file name and the type of the truth's array."""
        if self.records:
            return ANSWERS, "json"
        return ("label.npy", "<i4") if self.classes else ("value.npy", "<f8")


def common_columns(settings: TableSettings) -> Columns:
    """The part that every table task shares. A task adds its own with `dataclasses.replace`."""
    return Columns(
        id_columns=settings.id_columns,
        answer_column=settings.answer_column,
        items_reordered=bool(settings.items_reordered),
        group_by=settings.group_by,
        weight_column=settings.weight_column,
        subtask_column=settings.subtask_column or ("subtask" if settings.average == "macro" else None),
        unscored_label=settings.unscored_label,
        allows_missing=settings.missing == "wrong",
        targets=settings.targets if isinstance(settings, TargetSettings) else None,
    )


class TableTask(Task):
    shape = "columns"
    settings: ClassVar[type[TableSettings]] = TableSettings
    has_classes: ClassVar[bool] = False
    """Whether its answers are labels, from which `publish` can fill in a setting `classes`."""
    leak_checks: ClassVar[tuple[Leak, ...]] = ("ids", "order")
    v1_metrics: ClassVar[tuple[str, ...]] = ()
    """The metrics that rules of format 1 may name."""

    def columns(self, rules: Rules) -> Columns:
        return common_columns(settings_of(rules, self.settings))

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        if rules.items is None:
            yield "items", "name the table of items"
        if (targets := self.columns(rules).targets) and len(set(targets)) != len(targets):
            yield "targets", "a target is repeated"
        settings, metric = settings_of(rules, self.settings), rules.primary_metric and rules.primary_metric.name
        if rules.prospective and settings.weight_column:
            yield "weight_column", "the weights would come with the truth, too late: they could pick the winner"
        if rules.prospective and settings.average == "macro":
            yield "average", "the subtasks would come with the truth, too late: they could pick the winner"
        if metric and settings.missing == "wrong" and not self.has_wrong_answer(metric):
            yield "missing", f"under {metric} no answer is simply wrong, so a missing one cannot count as that"
        if metric and rules.rules_version == 1 and metric not in self.v1_metrics:
            yield "primary_metric.name", f"in format 1, task {self.name} has no metric {metric}"
        else:
            yield from super().incoherences(rules)

    def has_wrong_answer(self, metric: str) -> bool:
        """Whether the metric has a worst answer for a row, which the rule `missing: wrong` needs."""
        return False

    def sections(self, rules: Rules, report: Measurement) -> list[Section]:
        return list(table_sections(rules, report))

    def largest_file(self, rules: Rules) -> int:
        columns = self.columns(rules)
        width = len(columns.classes or columns.targets or [None]) * len(columns.levels or [None])
        return _ARRAY_HEADER_BYTES + 8 * rules.item_count * width
