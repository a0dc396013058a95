"""The base of tasks whose input is a table, and what they tell its reader."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, NamedTuple

from msgspec import Meta

from evalledger.schemas.manifest import Leak
from evalledger.schemas.primitives import Record, Text
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import (
    Incoherence,
    Task,
    settings_of,
)

_ARRAY_HEADER_BYTES = 4096


class TableSettings(Record):
    group_by: Annotated[
        Text | None,
        Meta(description="A truth column of groups, such as patients. Intervals and splits keep each whole."),
    ] = None


class Columns(NamedTuple):
    """What the reader must find in a table: for each item one of `classes`, or without them a number."""

    group_by: str | None
    classes: list[str] | None = None
    probability_tolerance: float = 0.0
    probabilities_needed_by: str | None = None
    """What cannot do with a bare label, in words."""

    @property
    def answers(self) -> tuple[str, str]:
        """The file name and the type of the truth's array."""
        return ("label.npy", "<i4") if self.classes else ("value.npy", "<f8")


class TableTask(Task):
    shape = "columns"
    settings: ClassVar[type[TableSettings]] = TableSettings
    has_classes: ClassVar[bool] = False
    """Whether its answers are labels, from which `publish` can fill in a setting `classes`."""
    leak_checks: ClassVar[tuple[Leak, ...]] = ("ids", "order")

    def columns(self, rules: Rules) -> Columns:
        return Columns(settings_of(rules, self.settings).group_by)

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        if rules.items is None:
            yield "items", "name the table of items"
        yield from super().incoherences(rules)

    def largest_file(self, rules: Rules) -> int:
        return _ARRAY_HEADER_BYTES + 8 * rules.item_count * len(self.columns(rules).classes or [None])
