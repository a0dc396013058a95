"""The targets, key and levels that a benchmark takes from a file of forecasts."""

from dataclasses import replace

import polars as pl

from evalledger.ledger.inputs.forecasts.headers import Long, find_layout, key_of, require_layout
from evalledger.ledger.inputs.forecasts.levels import quantile_rows, read_levels
from evalledger.ledger.inputs.forecasts.rounds import load_rounds
from evalledger.ledger.inputs.forecasts.targets import find_targets, key_columns
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.tables.findings import Findings, listed, where
from evalledger.ledger.inputs.tables.items import ItemList, read_items
from evalledger.schemas.errors import BadInput, Problem
from evalledger.verify.tasks.quantiles.task import Quantiles


def read_targets(source: TableSource, options: TableOptions) -> ItemList | None:
    """None for a table that holds no forecasts. Values are not read."""
    ids, key, levels = [], None, set[float]()
    for table in load_rounds(source, options):
        if key is None and find_layout(table, options) is None:
            return None
        layout, findings = require_layout(table, options), Findings(table)
        key = key or key_of(table, layout, options)
        keys = key_columns(table, key)
        if isinstance(layout, Long):
            if not (is_quantile := quantile_rows(layout, findings)).any():
                continue
            keys = [column.take(where(is_quantile)) for column in keys]
            levels.update(read_levels(layout.level, is_quantile, None, options, findings)[0])
        else:
            levels.update(layout.levels)
        ids.append(find_targets(keys).ids)
    if not (key and levels):
        raise BadInput(Problem("the items hold no quantile forecast", remedy="Give a forecast of every target."))
    return with_settings(item_list(pl.concat(ids)), key, sorted(levels))


def item_list(ids: pl.Series) -> ItemList:
    return read_items(ids.unique().to_frame("id"), TableOptions(), task=Quantiles())


def with_settings(found: ItemList, key: list[str], levels: list[float]) -> ItemList:
    note = f"Found {len(found.items):,} targets, each named by {listed(key)}."
    return replace(found, settings={"id_columns": key, "levels": levels}, notes=[note])
