"""The line that tells the user how a table was understood."""

from collections.abc import Mapping, Sequence

from evalledger.ledger.inputs.tables.columns import is_unnamed, without
from evalledger.ledger.inputs.tables.findings import listed
from evalledger.ledger.inputs.tables.table import Column, Table

_NAMES_SHOWN = 8


def summary(table: Table, ids: Column | None, used: Mapping[str, Sequence[Column]], *facts: str) -> str:
    """`used` has the columns that were read, by what they hold."""
    read = {"ids": list(ids.parts or [ids]) if ids else [], **used}
    sources = ", ".join(f"{what} from {_names(columns)}" for what, columns in read.items() if columns)
    taken = {column.name for columns in read.values() for column in columns}
    unused = [each for each in without(table.columns, [ids]) if each.name not in taken and not is_unnamed(each.name)]
    parts = [f"Read {sources or 'a line for each item'}", *["no header"] * (not table.has_header), *facts]
    return "; ".join([*parts, *[f"not used: {_names(unused)}"] * bool(unused)]) + "."


def _names(columns: Sequence[Column]) -> str:
    return listed([column.name for column in columns], _NAMES_SHOWN)
