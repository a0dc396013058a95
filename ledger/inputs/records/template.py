"""The sample submission of a task whose answers are records."""

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.records.settle import record_task
from evalledger.ledger.inputs.tables.output import sample_csv
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.items import Items

_README = """\
The scorer of {id} reads a file format of its own: see read() in scorer.py.
Give an answer for each id in ids.txt, and try the file with `ledger check`.
"""


def record_template(rules: Rules, items: Items, options: TableOptions) -> dict[str, bytes]:
    """A table to fill in, or for a scorer that takes no tables the ids and the scorer itself."""
    task = record_task(rules, options)
    contract = program.contract if (program := task.program(rules)) else None
    if contract and "read" in contract.functions and not contract.tables:
        documents = {name: text.encode() for name, text in task.documents(rules).items()}
        return {"README.txt": _README.format(id=rules.id).encode(), "ids.txt": items.data, **documents}
    declared = contract.columns if contract else None
    names = declared["predictions"] if isinstance(declared, dict) else declared
    return {"predictions.csv": sample_csv(rules, items, answers=names or ())}
