"""Which rows of a long forecast table are quantiles, and of which level."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalledger.ledger.inputs.forecasts.headers import Long
from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.findings import Findings, listed, shown, where
from evalledger.ledger.inputs.tables.numbers import parse_numbers
from evalledger.ledger.inputs.tables.table import Column, Rows
from evalledger.verify.tasks.quantiles.settings import LEVEL_DECIMALS, MAX_LEVELS


def read_levels(
    column: Column, is_quantile: pl.Series, levels: list[float] | None, options: TableOptions, findings: Findings
) -> tuple[list[float], Rows]:
    """The levels, by default those that occur, and each row's place among them, or -1 if it is passed over."""
    given = parse_numbers([column], findings.table, options)[0][0].round(LEVEL_DECIMALS)
    findings.add_rows(
        where(is_quantile & ~given.is_between(0, 1).fill_null(False)),
        "such levels",
        lambda row: f"{shown(column.cells[row])} in column {shown(column.name)} is not a quantile level",
        "Write a number from 0 to 1, such as 0.05.",
    )
    findings.raise_any()
    present = [round(level, LEVEL_DECIMALS) for level in given.filter(is_quantile).unique().sort()]
    levels = levels or [level for level in present if 0 < level < 1]
    if len(levels) > MAX_LEVELS:
        raise findings.table.refusal(f"has more than {MAX_LEVELS} levels", "Choose some with --levels.")
    note_other_levels(sorted({*present} - {*levels}), findings)
    place_of = np.full(10**LEVEL_DECIMALS + 1, -1, np.int16)
    place_of[[round(level * 10**LEVEL_DECIMALS) for level in levels]] = range(len(levels))
    steps = (given.set(~is_quantile, None).fill_null(0) * 10**LEVEL_DECIMALS).round().cast(pl.Int32)
    return levels, place_of[steps.to_numpy()]


def quantile_rows(layout: Long, findings: Findings) -> pl.Series:
    if layout.output_type is None:
        found = ~layout.level.blank()
        if layout.level.cells.dtype == pl.String:
            found &= layout.level.cells.ne_missing("NA")
        if not found.all():
            findings.note("Passed over the rows with no level.")
        return found
    kinds = layout.output_type.text()
    if not (found := kinds.eq_missing("quantile")).all():
        kinds = kinds.str.strip_chars().str.to_lowercase().fill_null("")
        found = kinds == "quantile"
        if len(others := kinds.filter(~found)):
            findings.note(f"Passed over the rows of output type {listed(others.unique().sort())}.")
    return found


def note_other_levels(others: list[float], findings: Findings) -> None:
    if others:
        findings.note(f"Passed over level {spelled(others)}, which the rules do not score.")


def spelled(levels: Sequence[float]) -> str:
    return ", ".join(map(str, levels[:30])) + (f" and {len(levels) - 30} more" if levels[30:] else "")
