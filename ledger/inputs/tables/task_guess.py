"""Works out a truth's task where the user has named none."""

from collections.abc import Mapping
from typing import Any

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables.answers import are_flags, is_one_hot, require_answers
from evalledger.ledger.inputs.tables.columns import LABEL, TRUTH, VALUE, header_key
from evalledger.ledger.inputs.tables.findings import shown, where
from evalledger.ledger.inputs.tables.ids import find_ids
from evalledger.ledger.inputs.tables.items import stated_columns
from evalledger.ledger.inputs.tables.numbers import parse_numbers
from evalledger.ledger.inputs.tables.table import Column, Table
from evalledger.ledger.inputs.tables.usage import unscored_rows
from evalledger.verify.tasks.registry import offered_tasks
from evalledger.verify.tasks.scorer.records import RecordTask
from evalledger.verify.tasks.tables.task import TableTask

_FEW_CLASSES = 20


def guess_task(table: Table, options: TableOptions, settings: Mapping[str, Any] = frozendict()) -> str:
    """The only task that has the metric and settings asked for, or else the one that the truth looks like."""
    metric = settings.get("primary_metric")
    name = metric.get("name") if isinstance(metric, Mapping) else getattr(metric, "name", None)
    tasks = [task for task in offered_tasks() if isinstance(task, TableTask) and not isinstance(task, RecordTask)]
    tasks = [task for task in tasks if isinstance(name, str) and name in task.metrics] or tasks
    for key in settings:
        tasks = [task for task in tasks if key in task.settings.__struct_fields__] or tasks
    names = [task.name for task in tasks]
    if len(names) == 1:
        return names[0]
    wanted = stated_columns(settings)
    columns = require_answers(table, TRUTH, options, find_ids(table, options), wanted).columns
    if len(columns) > 1:
        likely = ["classification"] * is_one_hot(columns, strictly=True) + ["multilabel"] * are_flags(columns)
        likely.append("regression")
    else:
        column = columns[0]
        unscored = unscored_rows(table, columns, options, wanted, is_forecast=False, numeric=False)
        if unscored is not None and not unscored.all():
            column = column.take(where(~unscored))
        likely = [_task_of(column, table, options) if "regression" in names else "classification"]
    return next((name for name in likely if name in names), names[0])


def _task_of(column: Column, table: Table, options: TableOptions) -> str:
    """The truth column's name decides, or else its content if that leaves no real doubt."""
    key = header_key(column.name)
    if VALUE.knows(key) and not LABEL.knows(key):
        return "regression"
    distinct = Column(column.name, column.cells.unique())
    numbers = parse_numbers([distinct], table, options)[0][0].drop_nans().drop_nulls()
    if 2 * len(numbers) <= len(distinct.cells):
        return "classification"
    whole = (numbers == numbers.floor()).all()
    few = len(numbers) <= min(_FEW_CLASSES, max(2, len(table) // 2))
    if LABEL.knows(key) and (key == "label" or not VALUE.knows(key)):
        if whole or few:
            return "classification"
    elif not whole:
        return "regression"
    elif few:
        return "classification"
    message = f"the numbers in column {shown(column.name)} may be classes or measurements"
    raise table.refusal(message, "Say which with --task classification or --task regression.")
