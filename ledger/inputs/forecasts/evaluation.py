"""Forecasts and their observations, read together before any rules exist, for `evaluate`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from evalledger.ledger.inputs.drafts import Draft, draft
from evalledger.ledger.inputs.forecasts.observations import current_rows, lists_targets, settle_observations
from evalledger.ledger.inputs.forecasts.predictions import Forecasts, read_forecasts, require_same_levels, settled
from evalledger.ledger.inputs.forecasts.publication import item_list, with_settings
from evalledger.ledger.inputs.forecasts.targets import find_targets, key_columns
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.inputs.tables.items import ItemList, read_items
from evalledger.ledger.inputs.tables.table import Table
from evalledger.ledger.system.progress import Advance
from evalledger.schemas.errors import BadInput, Problem
from evalledger.verify.tasks.quantiles.settings import level_faults
from evalledger.verify.tasks.quantiles.task import Quantiles


def read_evaluation(
    truth: Table, sources: Mapping[str, TableSource], settings: dict[str, Any], options: TableOptions, advance: Advance
) -> tuple[Draft, Settled, dict[str, Settled]]:
    models = _read_models(sources, settings, options, advance)
    first = next(iter(models.values()))
    key, levels = first.key or [], first.levels or []
    listed = with_settings(_targets(current_rows(truth), models, key, options), key, levels)
    manifest = {"id": "evaluation", "task": Quantiles.name, "visibility": "public"}
    drafted = draft(manifest, project=Path.cwd(), items=listed, additions=settings)
    settled_truth = settle_observations(truth, drafted.rules, drafted.items, options)
    return drafted, settled_truth, {name: settled(models.pop(name), drafted.items) for name in sources}


def _targets(truth: Table, models: dict[str, Forecasts], key: list[str], options: TableOptions) -> ItemList:
    if lists_targets(truth, key):
        names = ",".join(column.name for column in key_columns(truth, key))
        return read_items(truth, replace(options, id_column=names), task=Quantiles())
    try:
        return item_list(find_targets(key_columns(truth, key)).ids)
    except BadInput:  # the truth does not say when each forecast was made, so only the models can name the targets
        return item_list(pl.concat([model.ids for model in models.values()]))


def _read_models(
    sources: Mapping[str, TableSource], settings: dict[str, Any], options: TableOptions, advance: Advance
) -> dict[str, Forecasts]:
    key, levels = settings.get("id_columns"), settings.get("levels")
    if problems := [Problem(fault, path="$.levels") for fault in (level_faults(levels) if levels else ())]:
        raise BadInput(problems)
    models: dict[str, Forecasts] = {}
    for name, source in sources.items():
        try:
            model = models[name] = read_forecasts(source, options, key, levels)
            first, key = next(iter(models.values())), model.key
            require_same_levels(first.levels or [], model.levels or [], first.name, model.name)
        except BadInput as error:
            problems += error.problems
        advance(1)
    if problems:
        raise BadInput(list(dict.fromkeys(problems)))
    return models
