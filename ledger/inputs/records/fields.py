"""Finds the ids and the answers among a source's fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.records.sources import Source, load_source
from evalledger.ledger.inputs.tables import columns as named
from evalledger.ledger.inputs.tables.answers import free_columns
from evalledger.ledger.inputs.tables.findings import shown
from evalledger.ledger.inputs.tables.ids import find_ids
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.row_pairs import ABSENT
from evalledger.ledger.inputs.tables.table import Column, Rows, Table
from evalledger.schemas.errors import BadInput, Problem
from evalledger.verify.tasks.scorer.program import Program, Role
from evalledger.verify.tasks.tables.task import Columns

_ROLES = {
    "truth": named.Role("--label-column", (*named.TRUTH.names, frozenset(["answers", "references", "solution"]))),
    "predictions": named.Role(
        "--prediction-column", (*named.PREDICTION.names, frozenset(["completion", "response", "hypothesis"]))
    ),
}


@dataclass(frozen=True, kw_only=True)
class Records:
    """A source in which ids and answers have been found. Whatever takes a source also takes this."""

    source: Source
    ids: Column | None
    """None if the rows pair by position."""
    columns: list[Column]
    """Those that the answers come from. None do if each answer is a whole line or value."""
    answers: list[Any] | None
    """None if no column could be taken for them."""
    is_named: bool = True
    """False if the answers' column was taken only because no other is left."""

    @property
    def table(self) -> Table:
        return self.source.table

    def encoded(self, rows: Rows) -> bytes:
        """The file of answers: those of these rows, with null for `ABSENT`."""
        answers = self.answers or [None] * len(self.table)
        try:
            ordered = [None if row == ABSENT else answers[row] for row in rows.tolist()]
            return msgspec.json.encode(ordered, enc_hook=_plain)
        except (TypeError, ValueError, RecursionError) as error:
            raise BadInput(Problem(f"an answer is not a JSON value: {error}", self.table.file)) from error

    def require_answers(self, role: Role) -> None:
        if self.answers is None:
            remedy = f"{named.header_of(self.table)}. Name theirs with {_ROLES[role].flag}."
            raise self.table.refusal("cannot tell which column holds the answers", remedy)


def load_records(
    given: TableSource | Records,
    role: Role,
    options: TableOptions,
    wanted: Columns,
    program: Program | None,
    *,
    known: Known | None = None,
    aside: Sequence[str] = (),
    optional: bool = False,
) -> Records:
    """`aside` are columns that hold no answers. With `optional`, a table may lack the scorer's `COLUMNS`."""
    if isinstance(given, Records):
        return given
    declared = program.contract.columns if program else None
    declared = declared[role] if isinstance(declared, dict) else declared
    flagged = options.label_column if role == "truth" else options.prediction_column
    remembered = wanted.answer_column if role == "truth" else None
    layout = (wanted.group_by, wanted.weight_column, wanted.subtask_column, options.split_column, options.region_column)
    asked = [name for name in (*(declared or ()), flagged, remembered, options.id_column, *layout, *aside) if name]
    source = load_source(given, role, options, known, program, [*asked, *(wanted.id_columns or ())])
    table, whole = source.table, source.whole
    ids = _ids(source, options, known)
    if source.is_final or (whole is not None and len(table.columns) == 1):
        return Records(source=source, ids=ids, columns=[], answers=whole)
    if declared and not (optional and not all(named.columns_like(table, name) for name in declared)):
        columns = [named.named_column(table, name, "the scorer's COLUMNS") for name in declared]
        rows = zip(*map(source.cells, columns), strict=True)
        answers = [dict(zip(declared, row, strict=True)) for row in rows]
        return Records(source=source, ids=ids, columns=columns, answers=answers)
    keys = set(map(named.header_key, aside))
    free = [each for each in free_columns(table, options, ids, wanted) if named.header_key(each.name) not in keys]
    name = flagged or (remembered if remembered and named.columns_like(table, remembered) else None)
    column = None if declared else named.find_column(table, _ROLES[role], name, named.without(table.columns, free))
    if column is not None:
        return Records(source=source, ids=ids, columns=[column], answers=source.cells(column))
    if whole is not None and not any(named.columns_like(table, each) for each in aside):
        return Records(source=source, ids=ids, columns=table.columns[1:], answers=whole)
    # Predictions given in the truth's place would be scored against themselves.
    if len(free) != 1 or declared or (role == "truth" and _ROLES["predictions"].knows(named.header_key(free[0].name))):
        return Records(source=source, ids=ids, columns=[], answers=None)
    return Records(source=source, ids=ids, columns=free, answers=source.cells(free[0]), is_named=False)


def _ids(source: Source, options: TableOptions, known: Known | None) -> Column | None:
    table = source.table
    if source.whole is not None:
        return None if source.by_line else table.columns[0]
    ids = find_ids(table, options, known)
    if ids is None or known or options.id_column or named.is_unnamed(ids.name):
        return ids
    # Free text is as distinct as ids are, and a wrong guess would publish it.
    if named.ID.knows(named.header_key(ids.name)) or named.ends_in_id(ids.name):
        return ids
    remedy = "If they are, say so with --id-column. If the rows have no ids, pass --by-position."
    raise table.refusal(f"cannot tell whether the column {shown(ids.name)} holds the ids", remedy)


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"it is a {type(value).__name__}")
    return value.tolist()
