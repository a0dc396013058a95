"""The base class of the tasks whose answers are records, and the shape of their files."""

__lazy_modules__ = ["evalledger.verify.tasks.scorer.program"]

from dataclasses import replace

from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.scorer.program import Program
from evalledger.verify.tasks.tables.task import Columns, TableTask

_FILE_BYTES = 64 << 20
_BYTES_AN_ITEM = 64 << 10
_MOST_BYTES = 2 << 30


class RecordTask(TableTask):
    def columns(self, rules: Rules) -> Columns:
        return replace(super().columns(rules), records=True)

    def program(self, rules: Rules) -> Program | None:
        """The scorer file, whose `read`, `check` and `COLUMNS` the reader follows."""
        return None

    def value_names(self, rules: Rules) -> list[str]:
        """The columns of numbers that a judge gives for each item."""
        return []

    def largest_file(self, rules: Rules) -> int:
        return min(_FILE_BYTES + _BYTES_AN_ITEM * rules.item_count, _MOST_BYTES)
