"""Reads users' tables into the arrays that are committed, and writes those arrays as tables."""

from evalledger.ledger.inputs.tables.items import ItemList, read_items, require_labels
from evalledger.ledger.inputs.tables.labels import sorted_classes
from evalledger.ledger.inputs.tables.loader import load_table
from evalledger.ledger.inputs.tables.output import rows_frame, sample_csv, spreadsheet_csv
from evalledger.ledger.inputs.tables.predictions import settle_predictions
from evalledger.ledger.inputs.tables.probabilities import probability_classes
from evalledger.ledger.inputs.tables.table import Table
from evalledger.ledger.inputs.tables.task_guess import guess_task
from evalledger.ledger.inputs.tables.truth import settle_truth

__all__ = [
    "ItemList",
    "Table",
    "guess_task",
    "load_table",
    "probability_classes",
    "read_items",
    "require_labels",
    "rows_frame",
    "sample_csv",
    "settle_predictions",
    "settle_truth",
    "sorted_classes",
    "spreadsheet_csv",
]
