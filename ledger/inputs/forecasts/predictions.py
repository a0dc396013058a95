"""A model's forecasts, read from all of its rounds and settled into arrays."""

import os
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from evalledger.ledger.inputs.forecasts.headers import key_of, require_layout
from evalledger.ledger.inputs.forecasts.levels import spelled
from evalledger.ledger.inputs.forecasts.pivot import check_quantiles, pivot
from evalledger.ledger.inputs.forecasts.rounds import load_rounds
from evalledger.ledger.inputs.forecasts.targets import key_columns, report_look_alikes
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.inputs.tables.columns import without
from evalledger.ledger.inputs.tables.findings import Findings, listed, shown, where
from evalledger.ledger.inputs.tables.row_pairs import ABSENT, index_of, pair_rows
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.primitives import Digest
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.stats.numeric import Floats
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.quantiles.arrays import encode_quantiles
from evalledger.verify.tasks.registry import columns_of

_MAX_PROBLEMS = 100


@dataclass(kw_only=True)
class Forecasts:
    """The targets that one model covers. Key and levels that are not given become those of its first file."""

    key: list[str] | None
    levels: list[float] | None
    name: str | None = None
    source: Digest | None = None
    ids: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    values: list[Floats] = field(default_factory=list)
    files: list[str | None] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def settle_forecasts(source: TableSource, rules: Rules, items: Items, options: TableOptions) -> Settled:
    columns = columns_of(rules)
    return settled(read_forecasts(source, options, columns.id_columns, columns.levels, items), items)


def read_forecasts(
    source: TableSource,
    options: TableOptions,
    key: list[str] | None,
    levels: list[float] | None,
    items: Items | None = None,
) -> Forecasts:
    """Raises `BadInput` with the problems of every round. Targets that are not among `items` go unchecked."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    found, problems = Forecasts(key=key, levels=levels, name=name), list[Problem]()
    for table in load_rounds(source, options):
        try:
            _add_round(found, table, options, levels, items)
        except BadInput as error:
            if len(problems := problems + list(error.problems)) > _MAX_PROBLEMS:
                break
    if problems := problems or _repeats(found):
        raise BadInput(problems)
    if not len(found.ids):
        raise BadInput(Problem("holds no quantile forecast", found.name, remedy="Fill in at least one target."))
    return found


def settled(found: Forecasts, items: Items) -> Settled:
    published, values = index_of(items).ids, np.concatenate(found.values) if found.values[1:] else found.values[0]
    findings = Findings(Table(found.name, []))
    rows = pair_rows(Column("id", found.ids), items, TableOptions(), Findings(findings.table))  # others are no fault
    covered, is_other = rows != ABSENT, np.ones(len(found.ids), dtype=bool)
    is_other[rows[covered]] = False
    if len(others := found.ids.filter(is_other)):
        report_look_alikes(others, published.filter(~covered), "the benchmark", findings)
        if not covered.any() and not findings.problems:
            remedy = f"Its targets are like {shown(others[0])}, the benchmark's like {shown(published[0])}."
            findings.add("forecasts none of the benchmark's targets", f"{remedy} `ledger sample` lists them.")
        findings.raise_any()
        findings.note(f"Passed over {len(others):,} target(s) that the benchmark does not have: {listed(others, 3)}.")
    if not covered.all():
        findings.note(
            f"Covers {covered.sum():,} of {len(items):,} targets, without {listed(published.filter(~covered), 3)}."
            " It ranks below every model that covers more of the scored ones."
        )
    return Settled(
        {**encode_quantiles(values.take(rows, axis=0), ~covered)}, found.source, found.notes + findings.notes
    )


def _add_round(
    found: Forecasts, table: Table, options: TableOptions, levels: list[float] | None, items: Items | None
) -> None:
    layout, findings = require_layout(table, options), Findings(table)
    found.key = found.key or key_of(table, layout, options)
    keys = key_columns(table, found.key)
    if unused := without(layout.rest, keys):
        findings.note(f"Did not use the column(s) {listed([column.name for column in unused])}.")
    matrix = pivot(layout, keys, levels, options, findings)
    covered = matrix.first_rows >= 0
    if covered.any():
        found.levels = found.levels or matrix.levels
        require_same_levels(found.levels, matrix.levels, next(iter(found.files), None), table.file)
        check_quantiles(matrix, None if items is None else index_of(items).ids, findings)
        findings.raise_any()
        found.ids = pl.concat([found.ids, matrix.ids.filter(covered)])
        found.values.append(matrix.values if covered.all() else matrix.values[covered])
        found.files.append(table.file)
    found.source = table.source
    # What holds for many rounds is said once, of the model.
    notes = (note.replace(f"{table.file}: ", f"{found.name}: ", 1) for note in findings.notes)
    found.notes = list(dict.fromkeys([*found.notes, *notes]))


def require_same_levels(first: list[float], second: list[float], first_file: str | None, file: str | None) -> None:
    """Levels change a score, so they are never narrowed to suit one file."""
    for own, other, lacking, having in ((second, first, file, first_file), (first, second, first_file, file)):
        if absent := sorted({*other} - {*own}):
            shared = ",".join(map(str, sorted({*first} & {*second})))
            remedy = f"Add them, or choose the levels to score with --levels {shared or 'A,B,...'}"
            message = f"lacks level {spelled(absent)}, which {having or 'another model'} has"
            raise BadInput(Problem(message, lacking, remedy=remedy))


def _repeats(found: Forecasts) -> list[Problem]:
    if len(found.files) < 2 or not len(rows := where(~found.ids.is_first_distinct())):
        return []
    target, ends = found.ids[int(rows[0])], np.cumsum([len(each) for each in found.values])
    first, second = (found.files[np.searchsorted(ends, row, "right")] for row in where(found.ids == target)[:2])
    message = f"forecasts {shown(target)} again, after {first}; {len(rows):,} target(s) are repeated"
    return [Problem(message, second, remedy="Give one model's folder, with one file for each round.")]
