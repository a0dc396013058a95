"""What a participant can learn from the rules alone: whether a submission is in order, and what one looks like."""

import os
from contextlib import ExitStack
from pathlib import Path

import msgspec

from evalledger.ledger.inputs.cards import LoadedCard, read_card
from evalledger.ledger.inputs.frozen import Change
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.readers import prepare, settled_predictions, takes_records
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.report import Preflight
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import table_task_of, task_of
lazy from evalledger.ledger.inputs.records.template import record_template
lazy from evalledger.ledger.inputs.tables import sample_csv


class Checked(msgspec.Struct):
    """A submission that would be accepted. `ok` is false if it would not rank, or if a frozen file has changed."""

    benchmark: str
    ok: bool
    items: int
    bars: list[str]
    preflight: Preflight | None
    notes: list[str]
    frozen: list[str] = msgspec.field(default_factory=list)

    def add_frozen(self, changes: list[Change]) -> None:
        self.frozen += [f"{change.path} {change.message}" for change in changes]
        self.ok &= not changes


def loaded_card(model: PathLike | LoadedCard | None) -> LoadedCard | None:
    return read_card(Path(model)) if isinstance(model, (str, os.PathLike)) else model


def check_submission(
    rules: Rules,
    items: Items,
    predictions: TableSource | None,
    model: PathLike | LoadedCard | None,
    table: TableOptions | None,
    allow_missing: bool,
) -> Checked:
    """Raises `BadInput` with the problems of the card and of the predictions together."""
    problems: list[Problem] = []
    card, settled = None, Settled({})
    try:
        card = loaded_card(model)
    except BadInput as error:
        problems += error.problems
    with ExitStack() as stack:
        try:
            if predictions is not None:
                reading = settled_predictions(predictions, rules, items, table, allow_missing=allow_missing)
                settled = stack.enter_context(reading)
        except BadInput as error:
            problems += error.problems
    if problems:
        raise BadInput(problems)
    prepared = prepare(settled, rules if card or predictions is not None else None, card)
    return Checked(rules.id, not prepared.bars, len(items), prepared.bars, prepared.preflight, prepared.notes)


def sample_submission(
    rules: Rules, items: Items, *, probabilities: bool = False, table: TableOptions | None = None
) -> dict[str, bytes]:
    if takes_records(rules):
        return record_template(rules, items, table or TableOptions())
    if table_task_of(rules):
        return {"predictions.csv": sample_csv(rules, items, probabilities=probabilities)}
    return task_of(rules).template(rules, items)
