"""Which columns of a forecast file hold levels, values and the targets' keys."""

import re
from dataclasses import dataclass

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.columns import (
    Role,
    find_column,
    header_key,
    header_of,
    is_unnamed,
    names_in,
    without,
)
from evalledger.ledger.inputs.tables.findings import shown
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.verify.tasks.quantiles.settings import LEVEL_DECIMALS

LEVEL = Role("", (frozenset(["outputtypeid", "quantilelevel"]), frozenset(["quantile"]), frozenset(["level"])))
OUTPUT_TYPE = Role("", (frozenset(["outputtype"]), frozenset(["type"])))
VALUE = Role("--prediction-column", (frozenset(["value"]), frozenset(["prediction", "predicted", "pred", "forecast"])))

OBSERVATION = Role("--label-column", (frozenset(["observation", "oraclevalue", "observed"]),))

# What may stand beside a forecast without saying which target it is for.
_NO_KEYS = frozenset(
    [
        "model",
        "modelid",
        "team",
        "teamabbr",
        "modelabbr",
        "mean",
        "median",
        "point",
        "locationname",
        "observation",
        "observed",
        "oraclevalue",
        "truth",
        "actual",
        "value",
    ]
)
_LEVEL_HEADER = re.compile(r"(q|p|quantile|percentile|level)?[ _-]?([0-9]*[._,]?[0-9]+) ?(%)?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Long:
    """A row for each target and level."""

    level: Column
    value: Column
    output_type: Column | None
    rest: list[Column]


@dataclass(frozen=True, kw_only=True)
class Wide:
    """A row for each target, and a column for each level."""

    levels: dict[float, Column]
    rest: list[Column]


def find_layout(table: Table, options: TableOptions) -> Long | Wide | None:
    """None if the table holds no quantiles."""
    levels = _level_columns(table)
    level = find_column(table, LEVEL) if len(levels) < 2 else None
    if level is not None and (value := find_column(table, VALUE, options.prediction_column)) is not None:
        kind = find_column(table, OUTPUT_TYPE)
        if kind is not None and header_key(kind.name) == "type" and not (kind.text() == "quantile").any():
            kind = None  # a `type` of something else is part of the key
        return Long(level=level, value=value, output_type=kind, rest=without(table.columns, [level, value, kind]))
    return Wide(levels=levels, rest=without(table.columns, list(levels.values()))) if levels else None


def require_layout(table: Table, options: TableOptions) -> Long | Wide:
    if (layout := find_layout(table, options)) is None:
        remedy = "Give the columns output_type_id and value, or a column for each level, headed like q0.05."
        raise table.refusal("holds no quantiles", f"{header_of(table)}. {remedy}")
    return layout


def names_quantiles(table: Table, options: TableOptions) -> bool:
    """Whether the header alone shows a forecast. Bare numbers do not, since they may be classes."""
    layout = find_layout(table, options)
    if isinstance(layout, Wide):
        is_central = len(layout.levels) > 1 and round(min(layout.levels) + max(layout.levels), LEVEL_DECIMALS) == 1
        return is_central and all(each.name.startswith(("q", "Q")) for each in layout.levels.values())
    return layout is not None and header_key(layout.level.name) != "level"


def may_be_quantiles(table: Table, options: TableOptions) -> bool:
    layout = find_layout(table, options)
    return len(layout.levels) > 1 if isinstance(layout, Wide) else layout is not None


def key_of(table: Table, layout: Long | Wide, options: TableOptions) -> list[str]:
    """The columns that say which target a row is for. They are sorted, so that a file's own order changes no id."""
    if options.id_column:
        return names_in(table, options.id_column)
    names = [each.name for each in layout.rest if not is_unnamed(each.name) and header_key(each.name) not in _NO_KEYS]
    if not names:
        raise table.refusal("has no column that names the targets", "Add one, headed id.")
    return [name for name in names if header_key(name) == "id"][:1] or sorted(names)


def _level_columns(table: Table) -> dict[float, Column]:
    """One header's scale is told by the others: `q0.5` is the median beside `q0.9`, and half a percent beside `q50`."""
    found = [(match, each) for each in table.columns if (match := _LEVEL_HEADER.fullmatch(each.name.strip()))]
    texts = [re.sub("[_,]", ".", match[2]) for match, _ in found]
    fractions = [text for text in texts if "." in text and float(text) < 1]
    if any(match[3] for match, _ in found):
        scale = 100
    elif not all(match[1] for match, _ in found) or all(text in fractions or float(text) in (0, 1) for text in texts):
        scale = 1
    elif all(len(text) == 1 for text in texts):
        return {}  # q1 to q3 may be quartiles, and q1 to q9 deciles
    else:
        scale = 100
    levels: dict[float, Column] = {}
    for text, (_, column) in zip(texts, found, strict=True):
        in_thousandths = scale == 100 and len(text) == 3 and text.isdigit()  # q025 and q975
        level = round(float(text) / (1000 if in_thousandths else scale), LEVEL_DECIMALS)
        if text == "100" and not any(len(other) == 3 and other.isdigit() and other != text for other in texts):
            continue  # the maximum
        if 0 < level < 1 and levels.setdefault(level, column) is not column:
            message = f"the columns {shown(levels[level].name)} and {shown(column.name)} are both level {level}"
            raise table.refusal(message, "Remove one of them.")
    return levels
