"""Pairs predictions with items for a scorer that declares `SPARSE`, whose files may cover other ids too."""

import numpy as np

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.cells import cleaned, unguarded
from evalledger.ledger.inputs.tables.findings import Findings, listed, where
from evalledger.ledger.inputs.tables.id_faults import report_damage
from evalledger.ledger.inputs.tables.row_pairs import ABSENT, index_of, pair_rows
from evalledger.ledger.inputs.tables.table import Column, Rows
from evalledger.verify.tasks.items import Items


def pair_known_rows(ids: Column, items: Items, options: TableOptions, findings: Findings) -> Rows:
    """As `pair_rows`, but rows with unknown ids are dropped, unless all are. Empty ids and repeats are still faults."""
    written, published = ids.text(), index_of(items).ids
    tidy, known = cleaned(written), cleaned(published).implode()
    is_kept = tidy.is_null() | tidy.is_in(known) | cleaned(unguarded(written)).is_in(known).fill_null(False)
    if is_kept.all() or not is_kept.any():
        return pair_rows(ids, items, options, findings)
    kept, dropped = where(is_kept), tidy.filter(~is_kept)
    rows = pair_rows(ids.take(kept), items, options, findings.only(kept))
    # An id that a spreadsheet has changed would otherwise cost its item's score.
    report_damage(dropped, published.filter(rows == ABSENT), findings)
    findings.note(f"Dropped {len(dropped):,} prediction(s) whose ids are not among the items: {listed(dropped, 3)}.")
    return np.where(rows == ABSENT, ABSENT, kept[rows].astype(np.int64))
