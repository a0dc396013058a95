r"""Keys of several columns. An item's id is the key's cells joined with `|`, as in `north|2024-01-06`.

Inside a cell, `\` is written `\\` and `|` is written `\|`, so two different keys never give one id.
"""

from collections.abc import Sequence

import polars as pl

from evalledger.ledger.inputs.tables.cells import cleaned, unguarded
from evalledger.ledger.inputs.tables.table import Column

SEPARATOR = "|"

_PLAIN, _ESCAPED = ["\\", "|"], ["\\\\", "\\|"]


def key_column(parts: Sequence[Column]) -> Column:
    """The ids that these columns make up. An id is null where one of its cells is empty."""
    if len(parts) == 1:
        return parts[0]
    cells = pl.DataFrame({str(number): _part(column.text()) for number, column in enumerate(parts)})
    ids = cells.select(pl.concat_str(pl.all(), separator=SEPARATOR)).to_series()
    return Column(",".join(column.name for column in parts), ids, parts=tuple(parts))


def key_cells(ids: pl.Series, names: Sequence[str]) -> pl.DataFrame:
    """The columns that `key_column` would join into these ids."""
    if len(names) == 1:
        return ids.to_frame(names[0])
    parts = ids.str.extract_all(r"(?:[^\\|]|\\.)+")
    cells = (parts.list.get(n, null_on_oob=True).str.replace_many(_ESCAPED, _PLAIN) for n in range(len(names)))
    return pl.DataFrame(dict(zip(names, cells, strict=True)))


def _part(text: pl.Series) -> pl.Series:
    if not text.str.contains(r"^[^!-&(-<>-~]|[^ -\[\]-{}~]| $|^$").any():
        return text
    return cleaned(unguarded(text)).str.replace_many(_PLAIN, _ESCAPED)
