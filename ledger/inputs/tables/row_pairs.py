"""Pairs a table's rows with a benchmark's items."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.cells import cleaned, unguarded
from evalledger.ledger.inputs.tables.columns import columns_like, without
from evalledger.ledger.inputs.tables.findings import Findings, listed, shown, where
from evalledger.ledger.inputs.tables.id_faults import report_damage, report_repeats
from evalledger.ledger.inputs.tables.ids import find_ids
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.table import Column, Rows, Table
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import columns_of

ABSENT = -1

_MAX_COLLISIONS = 100_000


class ItemIndex:
    def __init__(self, ids: pl.Series) -> None:
        self.ids = ids.rechunk()

    @cached_property
    def by_hash(self) -> Rows:
        return _hash_order(self.ids)


_INDEXES: WeakKeyDictionary[Items, ItemIndex] = WeakKeyDictionary()


def index_of(items: Items, ids: pl.Series | None = None) -> ItemIndex:
    """Made once for each `Items`, since the truth and every submission need it. `ids` saves splitting them again."""
    if items not in _INDEXES:
        ids = pl.Series([items.data[:-1].decode()]).str.split("\n")[0] if ids is None else ids
        _INDEXES[items] = ItemIndex(ids)
    return _INDEXES[items]


def known_from(rules: Rules, items: Items, options: TableOptions) -> Known:
    ids = index_of(items).ids
    # Where rows need no ids, a number in a cell is no sign of one.
    is_evidence = not (options.by_position and ids[0].isdigit())
    return Known(ids if is_evidence else ids.clear(), columns_of(rules), len(items))


def pair_rows(
    ids: Column | None,
    items: Items,
    options: TableOptions,
    findings: Findings,
    row_order: Table | None = None,
    *,
    reordered: bool = False,
) -> Rows:
    """For each item its row in the table, or `ABSENT`. Without `ids`, rows pair by position.

    `reordered` says that the items were published from a table in another order than their own.
    """
    index = index_of(items)
    if ids is not None:
        return _pair_by_id(ids.text(), index, findings)
    table = findings.table
    expected = len(items) if row_order is None else len(row_order)
    if len(table) != expected:
        remedy = "Rows that pair by position must all be there. Give a table with ids instead."
        doubts = [each.doubt for each in (table, row_order) if each is not None and each.doubt]
        raise table.refusal(f"has {len(table):,} rows for {expected:,} items", " ".join([*doubts, remedy]))
    if row_order is not None and (ids := find_ids(row_order, options)) is not None:
        findings.note(f"Paired by position with the rows of {row_order.file or 'the truth'}.")
        theirs = Findings(row_order)
        rows = _pair_by_id(ids.text(), index, theirs)
        theirs.raise_any()
        return rows
    if reordered:
        raise table.refusal(
            "cannot pair by position: the table of items was not in the sorted order in which its ids are published, "
            "so these rows may follow either",
            "Give a table with an id column. `ledger sample` writes one.",
        )
    _require_plain_order(index.ids, table)
    findings.note(f"Paired by position with the ids in their published order: {listed(index.ids, 3)}.")
    return np.arange(len(items))


def report_other_order(truth: Table, answers: Sequence[Column], findings: Findings) -> None:
    """Rows that pair by position must agree in the other columns that both tables have, such as a key."""
    table = findings.table
    for column in without(table.columns, answers) if table.has_header and truth.has_header else ():
        for other in columns_like(truth, column.name)[:1]:
            ours, theirs = cleaned(column.text()), cleaned(other.text())
            # A column whose values are its own, such as the name of a run, says nothing of the order.
            if len(rows := where(ours.ne_missing(theirs))) and 2 * ours.is_in(theirs.implode()).sum() > len(ours):
                row = int(rows[0])
                message = f"{shown(column.name)} is {shown(ours[row])}, but {shown(theirs[row])} in the truth's row"
                remedy = "Pair the rows by their key, as in --id-column a,b, and not by position."
                findings.add_rows(rows[:1], "", lambda _, message=message: message, remedy)  # type: ignore[misc]
                return


def report_missing(rows: Rows, items: Items, findings: Findings, remedy: str) -> None:
    if len(missing := np.flatnonzero(rows == ABSENT)):
        ids = index_of(items).ids.gather(missing)
        findings.add(f"{len(missing):,} of the {len(items):,} ids are missing: {listed(ids)}", remedy)


def in_item_order[Array: NDArray[Any]](values: Array, rows: Rows) -> Array:
    """With zeros for the items that have no row."""
    ordered: Array = values.take(rows, axis=0)
    ordered[rows == ABSENT] = 0
    return ordered


def _pair_by_id(ids: pl.Series, index: ItemIndex, findings: Findings) -> Rows:
    if len(ids) == len(index.ids) and (permutation := _permutation(ids, index)) is not None:
        return permutation
    places = _places(ids, index.ids)
    ids = cleaned(ids)
    known = where(places.is_not_null())
    rows = np.full(len(index.ids), ABSENT)
    rows[places.drop_nulls().to_numpy()] = known
    if len(known) > np.count_nonzero(rows != ABSENT):
        report_repeats(ids, findings, places)
    if len(unknown := where(places.is_null())):
        report_damage(ids.gather(unknown).drop_nulls(), index.ids.filter(rows == ABSENT), findings)
        findings.add_rows(
            unknown,
            "unknown ids",
            lambda row: "the id is empty" if ids[row] is None else f"unknown id {shown(ids[row])}",
            "Use the ids that `ledger sample` lists, or delete the row.",
        )
    return rows


def _permutation(ids: pl.Series, index: ItemIndex) -> Rows | None:
    """The rows, if the ids are exactly the items. Sorting hashes is several times quicker than a join."""
    rows = np.empty(len(ids), np.int64)
    rows[index.by_hash] = _hash_order(ids)
    # Hashes only propose. The ids are compared, and the few whose hashes collide are looked up.
    wrong = where(ids.gather(rows).ne_missing(index.ids))
    if len(wrong) > _MAX_COLLISIONS:
        return None
    if len(wrong):
        places = look_up(ids.gather(rows[wrong]), index.ids.gather(wrong))
        if places.has_nulls() or places.is_duplicated().any():
            return None
        rows[wrong[places.to_numpy()]] = rows[wrong]
    return rows


def _hash_order(ids: pl.Series) -> Rows:
    """Like an argsort of the hashes, but with each row's number packed into its hash's low bits."""
    mask = np.uint64((1 << len(ids).bit_length()) - 1)
    keys: NDArray[np.uint64] = ids.hash().to_numpy() & ~mask
    keys |= np.arange(len(ids), dtype=np.uint64)
    keys.sort()
    keys &= mask
    return keys.view(np.int64)


def _places(ids: pl.Series, published: pl.Series) -> pl.Series:
    """Each id's place among the items, under the most literal reading that explains the most of them."""
    places = look_up(ids, published)
    if places.has_nulls():
        bare = unguarded(ids)
        readings = [places, look_up(bare, published)]
        if not (tidy := cleaned(published)).is_duplicated().any():
            readings += [look_up(cleaned(ids), tidy), look_up(cleaned(bare), tidy)]
        places = min(readings, key=pl.Series.null_count)
    return places


def look_up(ids: pl.Series, published: pl.Series) -> pl.Series:
    numbered = published.to_frame("id").with_row_index("place")
    return ids.to_frame("id").join(numbered, on="id", how="left", maintain_order="left")["place"]


def natural_keys(ids: pl.Series) -> pl.Series:
    """Keys under which `2` sorts before `10`."""
    return ids.str.replace_all("[0-9]+", "0" * 20 + "$0").str.replace_all("0*([0-9]{20})", "$1")


def _require_plain_order(ids: pl.Series, table: Table) -> None:
    """Refuse numbered ids whose order as text is not their order as numbers."""
    patterns = ids.str.replace_all("[0-9]+", "0")
    if patterns.n_unique() > max(1, len(ids) // 2):
        return
    padded = natural_keys(ids)
    if len(rows := where(padded > padded.shift(-1))):
        first, second = map(shown, ids[int(rows[0]) :][:2])
        raise table.refusal(
            f"cannot pair by position: the ids are sorted as text, so {first} comes before {second}, "
            "which is unlikely to be the order of these rows",
            "Give a table with an id column.",
        )
