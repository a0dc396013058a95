"""Settles a table of truth."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.commitments.canonical import canonical_json
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.inputs.tables.cells import cleaned, read_names
from evalledger.ledger.inputs.tables.columns import (
    LABEL,
    REGION,
    SPLIT,
    VALUE,
    Role,
    find_column,
    header_of,
    named_column,
)
from evalledger.ledger.inputs.tables.findings import Findings, shown, where
from evalledger.ledger.inputs.tables.ids import find_ids
from evalledger.ledger.inputs.tables.labels import read_codes
from evalledger.ledger.inputs.tables.loader import load_table
from evalledger.ledger.inputs.tables.numbers import read_numbers
from evalledger.ledger.inputs.tables.row_pairs import ABSENT, in_item_order, pair_rows, report_missing
from evalledger.ledger.inputs.tables.table import Column, Rows, Table
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.arrays import CODES, FLAGS, VALUES, encode_array
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import columns_of

MAX_REGIONS = 10_000


def settle_truth(
    source: TableSource, rules: Rules, items: Items, options: TableOptions, *, correction: bool = False
) -> Settled:
    """A correction may leave items out, which excludes them from every score."""
    table = load_table(source, options)
    findings, wanted = Findings(table), columns_of(rules)
    ids, rows = None, np.zeros(0, np.int64)
    with findings.step():
        ids = find_ids(table, options)
        rows = pair_rows(ids, items, options, findings)  # type: ignore[assignment]
        if not correction:
            report_missing(rows, items, findings, "The first truth must cover every published id.")

    files: dict[str, bytes] = {}
    with findings.step():
        if wanted.classes:
            codes = read_codes(require_truth(table, LABEL, options, ids), wanted.classes, findings)
            files["label.npy"] = encode_array(in_item_order(codes, rows), CODES)
        else:
            values = read_numbers([require_truth(table, VALUE, options, ids)], options, findings)[:, 0]
            files["value.npy"] = encode_array(in_item_order(values, rows), VALUES)
    with findings.step():
        if wanted.group_by is not None:
            groups = read_names(named_column(table, wanted.group_by, "group_by"), "group", findings)
            files["group.npy"] = encode_array(_group_codes(groups, rows), CODES)
    with findings.step():
        if column := find_column(table, REGION, options.region_column):
            files |= _region_files(column, rows, findings)
    with findings.step():
        if column := find_column(table, SPLIT, options.split_column):
            if rules.split == "none":
                findings.note(f"Passed over the column {shown(column.name)}: the rules say that there is no split.")
            else:
                files |= _split_files(column, rows, findings, asked_for=options.split_column is not None)
    findings.raise_any()

    if (excluded := rows == ABSENT).any():
        files["excluded.npy"] = encode_array(excluded, FLAGS)
        findings.note(f"{excluded.sum():,} item(s) are left out, and will count in no score.")
    return Settled({**files}, table.source, findings.notes)


def find_truth(table: Table, role: Role, options: TableOptions, ids: Column | None) -> Column | None:
    if not table.is_array:
        return find_column(table, role, options.label_column, [] if ids is None else [ids])
    if len(table.columns) > 1:
        raise table.refusal(f"has {len(table.columns)} columns", "An array of truth holds one value for each item.")
    return table.columns[0]


def require_truth(table: Table, role: Role, options: TableOptions, ids: Column | None) -> Column:
    if (column := find_truth(table, role, options, ids)) is None:
        wanted = " or ".join(map(repr, sorted(role.names[0])))
        raise table.refusal(f"has no column {wanted}", f"{header_of(table)}. Name the truth's with --label-column.")
    return column


def _group_codes(names: pl.Series, rows: Rows) -> NDArray[np.int32]:
    """Numbered by first appearance among the items, so that neither names nor the file's order leave a trace."""
    present = rows != ABSENT
    ordered = names.fill_null("").gather(rows[present])
    codes = np.zeros(len(rows), np.int32)
    codes[present] = _codes(ordered, ordered.unique(maintain_order=True))
    return codes


def _region_files(column: Column, rows: Rows, findings: Findings) -> dict[str, bytes]:
    names = read_names(column, "region", findings).fill_null("")
    regions = names.unique().sort()
    if len(regions) > MAX_REGIONS:
        message = f"the column {shown(column.name)} has {len(regions):,} regions, over the limit of {MAX_REGIONS:,}"
        raise findings.table.refusal(message, "Merge regions, or rename the column to have it passed over.")
    return {
        "region.npy": encode_array(in_item_order(_codes(names, regions), rows), CODES),
        "regions.json": canonical_json(regions.to_list()),
    }


def _split_files(column: Column, rows: Rows, findings: Findings, *, asked_for: bool) -> dict[str, bytes]:
    sides = cleaned(column.text()).fill_null("").str.to_lowercase()
    private, public = sides == "private", sides == "public"
    if not (asked_for or private.any() or public.any()):
        counts = sides.alias("side").value_counts().sort("count", "side", descending=[True, False]).rows()
        kinds = ", ".join(f"{count:,} {shown(side)}" for side, count in counts[:5]) + (", ..." if counts[5:] else "")
        findings.note(
            f"All {len(sides):,} rows are scored together ({kinds}), since no row of the column {shown(column.name)}"
            " is 'public' or 'private'. Remove any rows that should not count, such as training rows."
        )
        return {}
    remedy = "Mark every row 'public' or 'private', with some of each, or remove the column."
    others = where(~(private | public))
    findings.add_rows(others, "such rows", lambda row: f"unknown split {shown(sides[row])}", remedy)
    if not len(others) and not (private.any() and public.any()):
        findings.add(f"every row of the split is {shown(sides[0])}", remedy)
    findings.note(
        f"Final scores are on the {private.sum():,} private rows of the column {shown(column.name)}, and not on its"
        f" {public.sum():,} public ones. The rule --split none scores all rows."
    )
    return {"private.npy": encode_array(in_item_order(private.to_numpy(), rows), FLAGS)}


def _codes(names: pl.Series, distinct: pl.Series) -> NDArray[np.int32]:
    return names.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).to_numpy()
