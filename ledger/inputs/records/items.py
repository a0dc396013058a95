"""Reads the ids of a source of records before there are rules, and tries the scorer on it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.records.fields import Records, load_records
from evalledger.ledger.inputs.records.trial import try_scorer
from evalledger.ledger.inputs.tables.columns import columns_like, header_key, is_unnamed
from evalledger.ledger.inputs.tables.ids import position_ids
from evalledger.ledger.inputs.tables.items import ItemList, read_items, stated_columns
from evalledger.ledger.inputs.tables.leaks import Truth
from evalledger.ledger.inputs.tables.row_pairs import index_of
from evalledger.ledger.inputs.tables.table import Column
from evalledger.verify.tasks.interface import Task
from evalledger.verify.tasks.scorer.program import Program


def load_truth(
    source: TableSource, options: TableOptions, settings: Mapping[str, Any], program: Program | None, *, optional: bool
) -> Records:
    """`settings` are the manifest's keys."""
    if stated := settings.get("id_columns"):
        options = replace(options, id_column=options.id_column or ",".join(stated))
    return load_records(source, "truth", options, stated_columns(settings), program, optional=optional)


def read_record_items(
    source: TableSource, options: TableOptions, settings: Mapping[str, Any], program: Program | None
) -> ItemList:
    """The items for `publish`. The source need not hold the truth, so only a named column is taken for it."""
    records = load_truth(source, options, settings, program, optional=True)
    listed = items_of(records)
    if program is None:
        return listed
    truths = records.answers if records.is_named else None
    plain = msgspec.json.decode(records.encoded(np.arange(len(truths)))) if truths else []
    ids = (position_ids(len(plain)) if records.ids is None else records.ids.text()).to_list()
    unscored = settings.get("unscored_label")
    kept = [at for at, each in enumerate(plain) if each is not None and each != unscored]
    notes = try_scorer(program, [ids[at] for at in kept], [plain[at] for at in kept], records.table.file)
    return replace(listed, notes=listed.notes + notes)


def items_of(records: Records) -> ItemList:
    table, ids = records.table, records.ids
    written = position_ids(len(table)) if ids is None else ids.text()
    listed = read_items(replace(table, columns=[Column("id", written)], has_header=True), TableOptions(), task=Task())
    in_order, learnt = index_of(listed.items).ids, dict[str, Any]()
    if not written.equals(in_order):
        learnt["items_reordered"] = True
    if ids is not None and table.has_header and header_key(ids.name) != "id" and not is_unnamed(ids.name):
        learnt["id_columns"] = [column.name for column in ids.parts or [ids]]
    if len(records.columns) == 1 and records.is_named and records.source.whole is None:
        learnt["answer_column"] = records.columns[0].name

    def truth(group_by: str | None) -> Truth:
        if records.answers is None or not records.is_named:
            return Truth(in_order, None)
        order, groups = written.arg_sort().to_numpy(), columns_like(table, group_by) if group_by else []
        codes = groups[0].text().hash().to_numpy()[order] if groups else None
        return Truth.of_records(in_order, msgspec.json.decode(records.encoded(order)), codes)

    return replace(listed, settings=learnt, truth=truth, holds_truth=records.answers is not None)
