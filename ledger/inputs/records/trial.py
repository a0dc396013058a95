"""Tries a scorer before it, or its truth, is fixed for good."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from evalledger.ledger.inputs.tables.findings import shown
from evalledger.schemas.errors import BadInput, Problem
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.scorer.program import Fault, Program, ScorerError
from evalledger.verify.tasks.tables.task import ANSWERS

_MISTAKES = ("NameError", "UnboundLocalError", "ImportError")
_REMEDY = "Mend the scorer. If a true answer is no valid prediction, have check() reject it."


def try_on_truth(program: Program, items: Items, files: Mapping[str, Any], file: str | None) -> list[str]:
    """`try_scorer` on a settled truth."""
    answers = msgspec.json.decode(files[ANSWERS])
    places = [at for at, answer in enumerate(answers) if answer is not None]
    return try_scorer(program, [items.ids[at] for at in places], [answers[at] for at in places], file)


def try_scorer(program: Program, ids: Sequence[str], truths: list[Any], file: str | None) -> list[str]:
    """Score the truth as if it were a submission, or without one a made-up answer. Raises `BadInput`, or gives notes.

    An error that may only show that predictions have another form than the truth refuses nothing.
    """
    contract, answers = program.contract, truths or ["1"]
    are_alike = bool(truths) and "read" not in contract.functions and not isinstance(contract.columns, dict)
    are_alike = are_alike and (bool(contract.columns) or all(isinstance(each, str) for each in answers))
    try:
        are_alike = not program.check(answers) and are_alike
        if "score" in contract.functions:
            program.score(answers, answers)
        elif isinstance(
            result := program.metrics([program.items(answers, answers).sum(axis=0).tolist()])[0], ScorerError
        ):
            raise result
    except ScorerError as error:
        at = error.index if truths and error.step == "item" else None
        item = "" if at is None else f"the item {shown(ids[at])}: "
        may_be_form = error.kind is Fault.RAISED and not error.message.startswith(_MISTAKES)
        if may_be_form and not are_alike:
            how = "The truth is no valid prediction" if truths else "There is no truth here"
            return [f"{how}, so the scorer was not tried to its end. Try it on a real one with `ledger evaluate`."]
        given = "the truth as predictions" if truths else "a made-up answer"
        raise BadInput(Problem(f"the scorer fails on {given}: {item}{error}", file, remedy=_REMEDY)) from error
    return []
