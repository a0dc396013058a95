"""The published ids and classes, as evidence of how a file is laid out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.cells import cleaned, unguarded
from evalledger.ledger.inputs.tables.labels import ClassIndex
from evalledger.verify.tasks.tables.task import Columns


@dataclass(frozen=True)
class Known:
    ids: pl.Series
    """Sorted."""
    columns: Columns
    item_count: int = 0

    def ids_among(self, cells: Iterable[str | None]) -> set[str]:
        """The cells that are published ids."""
        written = pl.Series(list(set(cells) - {None}), dtype=pl.String)
        if not len(self.ids) or not len(written):
            return set()
        found: set[str] = set()
        for names in (written, cleaned(unguarded(written)).fill_null("")):
            places = self.ids.search_sorted(names).clip(upper_bound=len(self.ids) - 1)
            found.update(written.filter(self.ids.gather(places) == names))
        return found

    def are_ids(self, cells: Sequence[str | None]) -> bool:
        """Whether most of these cells are published ids, each a different one."""
        return 2 * len(self.ids_among(cells)) > len(cells)

    def is_class(self, cell: str) -> bool:
        return self._classes.code(cell) >= 0

    def hints(self, options: TableOptions) -> TableOptions:
        """The options, with the column names that the rules remember in place of those not given."""
        return replace(
            options,
            id_column=options.id_column or ",".join(self.columns.id_columns or ()) or None,
            label_column=options.label_column or self.columns.answer_column,
        )

    @cached_property
    def _classes(self) -> ClassIndex:
        return ClassIndex(self.columns.classes or ())
