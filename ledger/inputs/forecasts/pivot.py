"""One forecast table, long or wide, as a matrix of targets by levels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalledger.ledger.inputs.forecasts.headers import Long, Wide
from evalledger.ledger.inputs.forecasts.levels import note_other_levels, quantile_rows, read_levels, spelled
from evalledger.ledger.inputs.forecasts.targets import Targets, find_targets
from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.findings import Findings, shown, where
from evalledger.ledger.inputs.tables.numbers import read_numbers
from evalledger.ledger.inputs.tables.table import Column, Rows
from evalledger.verify.stats.numeric import Flags, Floats


@dataclass(frozen=True, kw_only=True)
class Pivot:
    ids: pl.Series
    levels: list[float]
    values: Floats
    """NaN where the table has no value."""
    rows: Rows
    """The table's row for each value, or -1."""
    first_rows: Rows
    """Each target's first row that holds a quantile of any level, or -1 if it has none and so is not covered."""


def pivot(
    layout: Long | Wide, keys: Sequence[Column], levels: list[float] | None, options: TableOptions, findings: Findings
) -> Pivot:
    """Without `levels`, those that the table has."""
    targets = find_targets(keys)
    if isinstance(layout, Wide):
        return _of_wide(layout, targets, levels or sorted(layout.levels), options, findings)
    is_quantile = quantile_rows(layout, findings)
    levels, places = read_levels(layout.level, is_quantile, levels, options, findings)
    is_given = is_quantile & ~layout.value.blank()
    blank = pl.Series(places < 0) | ~is_given
    values = read_numbers([layout.value], options, findings, skipped=blank)[:, 0]
    findings.raise_any()

    used = where(~blank)
    cells = targets.of_row[used].astype(np.int64) * len(levels) + places[used]
    rows: Rows = np.full(len(targets.ids) * len(levels), -1, np.int32)
    rows[cells[::-1]] = used[::-1]
    findings.add_rows(
        used[rows[cells] != used],
        "repeated quantiles",
        lambda row: (
            f"level {levels[places[row]]} of {shown(targets.ids[int(targets.of_row[row])])} is given twice, first on "
            + findings.place(int(rows[int(targets.of_row[row]) * len(levels) + places[row]]))
        ),
        "Keep one row for each target and level, and one model in each file.",
    )
    rows = rows.reshape(len(targets.ids), len(levels))
    firsts = np.full(len(rows), -1, np.int32)
    given = where(is_given)[::-1]
    firsts[targets.of_row[given]] = given
    values = np.where(rows < 0, np.nan, values[rows])
    return Pivot(ids=targets.ids, levels=levels, values=values, rows=rows, first_rows=firsts)


def check_quantiles(found: Pivot, wanted: pl.Series | None, findings: Findings) -> None:
    """Report each target that lacks a level, or whose quantiles cross. `wanted` are the ids that matter."""
    ids, levels, values = found.ids, found.levels, found.values
    empty = np.isnan(values)
    gaps = _flagged(found, empty, wanted)
    by_row = dict(zip(found.first_rows[gaps].tolist(), gaps.tolist(), strict=True))
    findings.add_rows(
        np.array(sorted(by_row)),
        "targets that lack a level",
        lambda row: f"{shown(ids[by_row[row]])} lacks level {spelled(np.array(levels)[empty[by_row[row]]].tolist())}",
        "Give every level of a target, or leave the whole target out.",
    )
    falls = values[:, 1:] < values[:, :-1]
    crossed = _flagged(found, falls, wanted)
    places = falls[crossed].argmax(axis=1) if len(crossed) else crossed
    rows = found.rows[crossed, places + 1].tolist()
    crossings = {row: cell for row, *cell in zip(rows, crossed.tolist(), places.tolist(), strict=True)}

    def crossing(row: int) -> str:
        target, place = crossings[row]
        low, high = (f"{float(values[target, each])} at level {levels[each]}" for each in (place, place + 1))
        return f"the quantiles of {shown(ids[target])} cross: {high} is below {low}"

    remedy = "Sort each target's values, so that they never fall as the level rises."
    findings.add_rows(np.array(sorted(crossings)), "targets whose quantiles cross", crossing, remedy)


def _flagged(found: Pivot, cells: Flags, wanted: pl.Series | None) -> Rows:
    targets = np.flatnonzero(cells.any(axis=1) & (found.first_rows >= 0) if cells.any() else [])
    if wanted is None or not len(targets):
        return targets
    return targets[where(found.ids.gather(targets).is_in(wanted.implode()))]


def _of_wide(layout: Wide, targets: Targets, levels: list[float], options: TableOptions, findings: Findings) -> Pivot:
    if absent := [level for level in levels if level not in layout.levels]:
        remedy = f"Add a column headed q{absent[0]}. The levels are {spelled(levels)}."
        raise findings.table.refusal(f"has no column for level {spelled(absent)}", remedy)
    note_other_levels(sorted(layout.levels.keys() - levels), findings)
    columns = [layout.levels[level] for level in levels]
    blank = pl.DataFrame({str(n): each.blank() for n, each in enumerate(columns)})
    has_gap, is_empty = (blank.select(test(pl.all())).to_series() for test in (pl.any_horizontal, pl.all_horizontal))
    values = read_numbers(columns, options, findings, skipped=has_gap)
    firsts = np.empty(len(targets.ids), np.int64)
    firsts[targets.of_row[::-1]] = np.arange(len(values))[::-1]
    findings.add_rows(
        np.flatnonzero(firsts[targets.of_row] != np.arange(len(values))),
        "repeated targets",
        lambda row: (
            f"{shown(targets.ids[int(targets.of_row[row])])} is given twice, first on "
            + findings.place(int(firsts[targets.of_row[row]]))
        ),
        "Keep one row for each target, and one model in each file.",
    )
    findings.raise_any()
    rows, firsts = np.broadcast_to(firsts[:, None], values.shape), np.where(is_empty.to_numpy(), -1, firsts)
    return Pivot(ids=targets.ids, levels=levels, values=values, rows=rows, first_rows=firsts)
