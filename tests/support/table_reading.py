"""Short ways to settle a table and look at the result."""

import io

import numpy as np

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables import read_items, settle_predictions, settle_truth
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import task_named
from support.table_rules import table_rules


def arrays(settled):
    """Read by NumPy's own loader."""
    return {
        name.removesuffix(".npy"): np.load(io.BytesIO(data)).tolist() if name.endswith(".npy") else data
        for name, data in settled.files.items()
    }


def truth_of(source, task="regression", **options):
    """Each id's value or label, as a truth file gives them when it is also the list of items."""
    options = TableOptions(**options)
    found = read_items(source, options, task=task_named(task))
    settled = arrays(settle_truth(source, table_rules(found.classes), found.items, options))
    values = [found.classes[code] for code in settled["label"]] if found.classes else settled["value"]
    return dict(zip(found.items.ids, values, strict=True))


def predicted(source, ids="ab", classes=("cat", "dog"), *, rules=None, allow_missing=False, row_order=None, **options):
    rules = table_rules(classes and list(classes), **rules or {})
    items, options = Items.of(sorted(ids)), TableOptions(**options)
    return arrays(settle_predictions(source, rules, items, options, allow_missing=allow_missing, row_order=row_order))
