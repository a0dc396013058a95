"""Users' tables, settled into the arrays that are committed, and those arrays turned back into tables."""

from evalledger.ledger.reading.tables.items import ItemList, guess_task, read_items
from evalledger.ledger.reading.tables.labels import sorted_classes
from evalledger.ledger.reading.tables.loading import load_table
from evalledger.ledger.reading.tables.predictions import settle_predictions
from evalledger.ledger.reading.tables.probabilities import probability_classes
from evalledger.ledger.reading.tables.table import Table
from evalledger.ledger.reading.tables.truth import settle_truth
from evalledger.ledger.reading.tables.writing import rows_frame, sample_csv, spreadsheet_csv

__all__ = [
    "ItemList",
    "Table",
    "guess_task",
    "load_table",
    "probability_classes",
    "read_items",
    "rows_frame",
    "sample_csv",
    "settle_predictions",
    "settle_truth",
    "sorted_classes",
    "spreadsheet_csv",
]
