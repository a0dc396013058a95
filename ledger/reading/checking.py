"""What a participant can learn from the rules alone: whether a submission is in order, and what one looks like."""

import os
from contextlib import ExitStack
from pathlib import Path

import msgspec

from evalledger.ledger.files import PathLike
from evalledger.ledger.frozen import Change
from evalledger.ledger.reading.cards import LoadedCard, read_card
from evalledger.ledger.reading.options import TableOptions, TableSource
from evalledger.ledger.reading.settled import Settled
from evalledger.ledger.reading.settling import prepare, settled_predictions
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.manifest import Rules
from evalledger.schemas.report import Preflight
from evalledger.verify.items import Items
from evalledger.verify.resolution import is_table_task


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


def sample_submission(rules: Rules, items: Items, *, probabilities: bool = False) -> dict[str, bytes]:
    if rules.task == "none":
        raise BadInput("task none takes any files, so it has no template")
    if is_table_task(rules.task):
        from evalledger.ledger.reading.tables import sample_csv

        return {"predictions.csv": sample_csv(rules, items, probabilities=probabilities)}
    from evalledger.ledger.reading.regions import sample_files

    return sample_files(rules, items)
