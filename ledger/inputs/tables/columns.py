"""Finds columns by their names."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.findings import listed, shown
from evalledger.ledger.inputs.tables.table import Column, Table


class Role(NamedTuple):
    flag: str
    names: tuple[frozenset[str], ...]
    """Header keys, in order of preference. Two columns of equal standing are ambiguous."""

    def knows(self, key: str) -> bool:
        return any(key in names for names in self.names)


def _role(flag: str, *names: str) -> Role:
    return Role(flag, tuple(frozenset(group.split()) for group in names))


_EITHER = "target truth groundtruth gt gold ytrue y true actual observed expected reference outcome answer"
_LABELS = "labels class classname classlabel category truelabel trueclass goldlabel"
_VALUES = "values truevalue measured measurement experimental"

ID = _role(
    "--id-column",
    "id",
    "ids identifier uid uuid guid itemid sampleid imageid rowid caseid exampleid instanceid recordid fileid",
    "item sample image imagename img file filename filepath path key name",
    "index idx",
)
LABEL = _role("--label-column", "label", f"{_LABELS} {_EITHER}")
VALUE = _role("--label-column", "value", f"{_VALUES} {_EITHER}", "label score")
TRUTH = _role("--label-column", "label value", f"{_LABELS} {_VALUES} {_EITHER}")
PREDICTION = _role(
    "--prediction-column",
    "prediction",
    "predictions pred preds predicted predict ypred yhat predictedlabel predlabel predictedclass predclass "
    "predictedvalue forecast estimate output",
)
# Many competitions name the submitted column as the truth names its own.
PREDICTED_LABEL = _role("--prediction-column", "label labels class category target y answer")
PREDICTED_VALUE = _role("--prediction-column", "value target y label score")
REGION = _role("--region-column", "region")
SUBTASK = _role("--subtask-column", "subtask")
SPLIT = _role("--split-column", "split", "usage")


@lru_cache(maxsize=4096)
def header_key(name: str) -> str:
    return re.sub(r"^#|[\s_.\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name).strip().casefold())


def is_unnamed(name: str) -> bool:
    """Whether this is how pandas or R head the index that they write."""
    return re.fullmatch(r"|unnamed:\d+|indexlevel0", header_key(name)) is not None


def ends_in_id(name: str) -> bool:
    return re.search(r"(?i:[\s_.-]id)$|[a-z]I[dD]$", name.strip()) is not None


def names_an_answer(name: str, options: TableOptions) -> bool:
    key = header_key(name)
    given = (options.label_column, options.prediction_column)
    return TRUTH.knows(key) or PREDICTION.knows(key) or key in [header_key(each) for each in given if each]


def find_column(
    table: Table, role: Role, given: str | None = None, taken: Sequence[Column | None] = ()
) -> Column | None:
    """The column that the user named, or else the one with a usual name for the role."""
    if given is not None:
        return named_column(table, given, role.flag)
    free = [(header_key(column.name), column) for column in without(table.columns, taken)]
    for names in role.names:
        if found := [column for key, column in free if key in names]:
            return _only(table, found, f"Rename one, or choose with {role.flag}.")
    return None


def named_column(table: Table, name: str, asked_by: str) -> Column:
    found = [column for column in table.columns if column.name == name] or columns_like(table, name)
    if not found:
        raise table.refusal(f"has no column {shown(name)}, which {asked_by} names", f"{header_of(table)}.")
    return _only(table, found, "Rename one of them.")


def names_in(table: Table, given: str) -> list[str]:
    """The names in a flag's value. Commas part them, unless a column has the whole as its name."""
    return [given] if columns_like(table, given) else [name.strip() for name in given.split(",")]


def columns_like(table: Table, name: str) -> list[Column]:
    key = header_key(name if table.has_header or not name.isdigit() else f"column {name}")
    return [column for column in table.columns if header_key(column.name) == key]


def without(columns: Sequence[Column], taken: Sequence[Column | None]) -> list[Column]:
    used = {id(part) for column in taken if column is not None for part in column.parts or [column]}
    return [column for column in columns if id(column) not in used]


def header_of(table: Table) -> str:
    return f"Its columns are {listed([column.name for column in table.columns])}"


def _only(table: Table, found: list[Column], remedy: str) -> Column:
    if len(found) > 1:
        raise table.refusal(f"cannot tell which column to use: {listed([column.name for column in found])}", remedy)
    return found[0]
