"""Whether a file with no other separator is split at its spaces. Ids, labels and numbers hold spaces too.

Where that is in doubt the file is refused: read as whole lines, a truth would be published as its own ids.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.formats.header import Header, named_by
from evalledger.schemas.errors import BadInput, Problem

ROW_NAMES_REMEDY = "From R, write it with row.names=FALSE."

_ROW_NUMBER = re.compile("[0-9]{1,9}")


def splits_at_spaces(
    whole: Header, split: Header, rows: Sequence[Sequence[str]], quoted: bool, file: str, options: TableOptions
) -> bool:
    """`whole` heads the file's best other reading. `split` and `rows` are its header and first rows if it is split."""
    if len(whole.names) > 1:  # cut at decimal commas, perhaps
        return split.merit.rows_fit and split.body < whole.body and (quoted or split.merit.parts_named > 1)
    body = [cells for row in rows[whole.body :] if (cells := list(filter(None, row)))]
    is_one_name = _is_one_name(whole.names[0], options)
    has_ids, has_answers, _ = named_by(split.names, options)
    is_table = quoted or (not is_one_name and has_ids and (has_answers or len(split.names) > 2 or options.id_column))
    if split.merit.rows_fit and is_table:
        return True
    if 2 * sum(len(cells) > 1 for cells in body) <= len(body):
        return False
    if _are_numbered(body):
        remedy = f"{ROW_NAMES_REMEDY} If each line is one cell, put it in quotes."
        raise BadInput(Problem("seems to have row numbers before its cells, with no header", file, remedy=remedy))
    if is_one_name:
        return False
    remedy = "Save it as CSV, or name the ids with --id-column. If each line is one id, head the file with `id`."
    raise BadInput(Problem("may be a table separated by spaces, or one column that holds spaces", file, remedy=remedy))


def has_row_names(lines: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """R's write.table quotes them, and gives them no cell in the header. Unquoted, they could be any column."""
    if len(rows) < 2 or not (lines[0].startswith('"') and lines[1].startswith('"')):
        return False
    return all(len(row) == len(rows[0]) + 1 and row[-1] for row in rows[1:] if row)


def _is_one_name(title: str, options: TableOptions) -> bool:
    """`Image ID` names one column. `value id` ends in the same way, but names two."""
    words = title.split()
    if len(words) > 1 and named_by(words, options).answers and named_by(words[-1:], options).ids:
        return False
    named = named_by([title], options)
    return named.ids or named.answers


def _are_numbered(body: Sequence[Sequence[str]]) -> bool:
    if len(body) < 2 or not all(len(cells) > 1 and _ROW_NUMBER.fullmatch(cells[0]) for cells in body):
        return False
    return all(int(above[0]) < int(below[0]) for above, below in pairwise(body))
