"""A table of observations, such as a hub's time series, settled as the truth of each target."""

from dataclasses import replace

import polars as pl

from evalledger.ledger.inputs.forecasts.headers import OBSERVATION, OUTPUT_TYPE
from evalledger.ledger.inputs.forecasts.targets import ids_of, key_columns, only_rows, report_look_alikes
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.inputs.tables.columns import (
    REGION,
    VALUE,
    columns_like,
    find_column,
    header_key,
    header_of,
    without,
)
from evalledger.ledger.inputs.tables.findings import Findings, listed, shown, where
from evalledger.ledger.inputs.tables.id_faults import report_repeats
from evalledger.ledger.inputs.tables.keys import key_cells
from evalledger.ledger.inputs.tables.loader import load_table
from evalledger.ledger.inputs.tables.row_pairs import index_of, look_up
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.ledger.inputs.tables.truth import settle_truth
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.quantiles.keys import SAME_OBSERVATION, is_date, observed_by
from evalledger.verify.tasks.registry import columns_of

_MAX_LOCATIONS = 1_000
_NOT_OBSERVED = ["", "na", "nan", "n/a", "null"]


def settle_observations(
    source: TableSource, rules: Rules, items: Items, options: TableOptions, *, correction: bool = False
) -> Settled:
    """Each target takes the observation that its key names. A dated target that has none yet is not scored."""
    table, wanted = current_rows(load_table(source, options)), columns_of(rules)
    if lists_targets(table, key := wanted.id_columns or ["id"]):
        answer = _answer(table, options.label_column, wanted.answer_column, key_columns(table, key))
        options = replace(options, label_column=answer.name, region_column=_region(table, options))
        return settle_truth(table, rules, items, options, correction=correction)
    findings, ids = Findings(table), index_of(items).ids
    keys = [Column(each.name, each) for each in key_cells(ids, key)]
    theirs, ours = _joined(table, keys, ids)
    observed, asked = ids_of(theirs), ids_of(ours)
    answer = _answer(table, options.label_column, wanted.answer_column, theirs)
    report_repeats(observed.set(~observed.is_in(asked.implode()), None), findings)
    findings.raise_any()

    places = look_up(asked, observed.set(~observed.is_first_distinct(), None))
    if len(unobserved := asked.filter(places.is_null())):
        report_look_alikes(observed.filter(~observed.is_in(asked.implode())), unobserved, "a target", findings)
        if len(unobserved) == len(asked) and not findings.problems:
            remedy = f"Its keys are like {shown(observed[0])}, the targets' like {shown(asked[0])}."
            findings.add("has no observation of any target", remedy)
        findings.raise_any()
    findings.note(f"Matched the column {shown(answer.name)} to the targets by {listed([c.name for c in theirs])}.")

    # A target with no observation borrows another's row, for the cells that every row needs.
    expanded = only_rows(table, places.fill_null(places.drop_nulls()[0]).to_numpy())
    own = dict(zip(map(id, table.columns), expanded.columns, strict=True))
    others = [own[id(each)] for each in without(table.columns, [*theirs, answer])]
    columns = [*keys, _emptied(own[id(answer)], places.is_null())]
    if wanted.group_by == SAME_OBSERVATION:
        names = observed_by([each.name for each in keys])
        columns.append(Column(SAME_OBSERVATION, ids_of([each for each in keys if each.name in names])))
    taken = {header_key(each.name) for each in columns}
    columns += [each for each in others if header_key(each.name) not in taken]
    expanded = replace(expanded, columns=columns, notes=findings.notes)
    if len(unobserved) and (correction or not any(is_date(each.name) for each in ours)):
        expanded = only_rows(expanded, where(places.is_not_null()))
    options = replace(options, id_column=None, label_column=answer.name, region_column=_region(expanded, options))
    return settle_truth(expanded, rules, items, options, correction=correction)


def lists_targets(table: Table, key: list[str]) -> bool:
    """Whether the truth has a row for each target, as any other task's has. A time series has more or fewer."""
    has_key = all(columns_like(table, name) for name in key) or bool(columns_like(table, "id"))
    return has_key and not any(map(is_date, key))


def current_rows(table: Table) -> Table:
    """Of a hub's oracle output, the rows for quantiles. Of a series with versions, each row's last."""
    notes = []
    if (kind := find_column(table, OUTPUT_TYPE)) is not None and len(rows := where(kind.text() == "quantile")):
        table = only_rows(table, rows)
    if versions := columns_like(table, "as_of"):
        names = [
            each for each in table.columns if header_key(each.name) in ("target", "location") or is_date(each.name)
        ]
        cells = pl.DataFrame({str(number): each.cells for number, each in enumerate(names)})
        dates = versions[0].text().str.to_date("%Y-%m-%d", strict=False)
        if names and not dates.has_nulls():
            latest = cells.select(pl.lit(dates) == pl.lit(dates).max().over(cells.columns)).to_series()
            table = only_rows(table, where(latest))
            notes.append(f"{table.file or 'The truth'}: Took each observation's latest version, by the column 'as_of'.")
    return replace(table, notes=table.notes + notes)


def _joined(table: Table, keys: list[Column], ids: pl.Series) -> tuple[list[Column], list[Column]]:
    """The truth's key columns, and the targets' that they stand for."""
    pairs = {key.name: found[0] for key in keys if (found := columns_like(table, key.name))}
    if len(pairs) < len(keys) and (joined := columns_like(table, "id")):
        return joined[:1], [Column("id", ids)]
    dates = [each for each in without(table.columns, list(pairs.values())) if is_date(each.name)]
    if len(dates) == 1 and (dated := [key.name for key in keys if is_date(key.name) and key.name not in pairs]):
        pairs[dated[0]] = dates[0]
    names = [key.name for key in keys]
    needed = observed_by(names) if any(map(is_date, pairs)) else names
    lacking = [key.name for key in keys if key.name in needed and key.name not in pairs and key.cells.n_unique() > 1]
    if lacking or not pairs:
        remedy = f"{header_of(table)}. Add it, or name the columns that make a target's key with --id-column."
        raise table.refusal(f"has no column {listed(lacking or names)}, by which the targets differ", remedy)
    ours = [key for key in keys if key.name in pairs]
    return [pairs[key.name] for key in ours], ours


def _answer(table: Table, given: str | None, remembered: str | None, keys: list[Column]) -> Column:
    given = given or (remembered if remembered and columns_like(table, remembered) else None)
    if found := find_column(table, OBSERVATION, given, keys) or find_column(table, VALUE, None, keys):
        return found
    if len(rest := without(table.columns, keys)) == 1:
        return rest[0]
    raise table.refusal("has no column 'observation'", f"{header_of(table)}. Name the truth's with --label-column.")


def _emptied(column: Column, unobserved: pl.Series) -> Column:
    if column.cells.dtype == pl.String:
        unobserved |= column.cells.str.strip_chars().str.to_lowercase().is_in(_NOT_OBSERVED).fill_null(True)
    elif column.cells.dtype.is_float():
        unobserved |= column.cells.is_nan().fill_null(True)
    numbers = None if column.numbers is None else column.numbers.set(unobserved, None)
    return Column(column.name, column.cells.set(unobserved, None), numbers=numbers)


def _region(table: Table, options: TableOptions) -> str | None:
    """Forecasts are reported by location, unless the truth has regions of its own."""
    locations = columns_like(table, "location")
    if options.region_column or find_column(table, REGION) or not locations:
        return options.region_column
    return locations[0].name if locations[0].cells.n_unique() <= _MAX_LOCATIONS else None
