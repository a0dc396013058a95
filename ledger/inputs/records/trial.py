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
_FORMS: tuple[Any, ...] = ("", 0, [], {})
_REMEDY = "Mend the scorer or the truth. If a true answer is no valid prediction, have check() reject it."


def try_on_truth(program: Program, items: Items, files: Mapping[str, Any], file: str | None) -> list[str]:
    """`try_scorer` on a settled truth."""
    answers = msgspec.json.decode(files[ANSWERS])
    places = [at for at, answer in enumerate(answers) if answer is not None]
    return try_scorer(program, [items.ids[at] for at in places], [answers[at] for at in places], file)


def try_scorer(program: Program, ids: Sequence[str], truths: list[Any], file: str | None) -> list[str]:
    """Score the truth as if it were a submission, or without one a made-up answer. Raises `BadInput`, or gives notes.

    Predictions may have another form than the truth, so it is also tried against its first references and against
    empty answers. An error that may only show that none of these has the right form refuses nothing.
    """
    contract, answers = program.contract, truths or ["1"]

    def refusal(error: ScorerError, given: str) -> BadInput:
        item = f"the item {shown(ids[error.index or 0])}: " if truths and _is_of_item(error) else ""
        return BadInput(Problem(f"the scorer fails on {given}: {item}{error}", file, remedy=_REMEDY))

    if (error := _error(program, answers, answers)) is None:
        return []
    given = "the truth as predictions" if truths else "a made-up answer"
    are_alike = bool(truths) and "read" not in contract.functions and not isinstance(contract.columns, dict)
    are_alike = are_alike and (bool(contract.columns) or all(isinstance(each, str) for each in answers))
    if _is_mistake(error) or (are_alike and _accepts(program, answers)):
        raise refusal(error, given) from error
    if truths:
        failures = [(error, truths, given)]
        if (firsts := [each[0] if isinstance(each, list) and each else each for each in truths]) != truths:
            if (error := _error(program, truths, firsts)) is None:
                return []
            failures.append((error, firsts, "the first references as predictions"))
        empty = [""] * len(truths)
        error = _error(program, truths, empty)
        # If every truth can be scored against an empty answer, it is not the truth that the scorer cannot take.
        if error and error.step != "metrics":
            for each, predictions, given in [*reversed(failures), (error, empty, "the truth with empty answers")]:
                if _is_caused_by_truth(program, each, truths, predictions):
                    raise refusal(each, given) from each
    how = "The truth is no valid prediction" if truths else "There is no truth here"
    return [f"{how}, so the scorer was not tried to its end. Try it on a real one with `ledger evaluate`."]


def _error(program: Program, truths: list[Any], predictions: list[Any]) -> ScorerError | None:
    try:
        program.check(predictions)
        if "score" in program.contract.functions:
            program.score(truths, predictions)
            return None
        (result,) = program.metrics([program.items(truths, predictions).sum(axis=0).tolist()])
    except ScorerError as error:
        return error
    return result if isinstance(result, ScorerError) else None


def _is_caused_by_truth(program: Program, error: ScorerError, truths: list[Any], predictions: list[Any]) -> bool:
    """Whether the form of the predictions cannot explain the error."""
    at = error.index or 0
    span = slice(at, at + 1) if _is_of_item(error) else slice(None)
    # The scorer objects in its own words, or it took this form for an earlier item.
    is_meant = error.text.startswith(("raise ", "assert ")) or (_is_of_item(error) and any(predictions[:at]))
    if is_meant:
        return _accepts(program, predictions[span])
    # Or the error is the same whatever the prediction.
    others = (_error(program, truths[span], [each] * len(truths[span])) for each in _FORMS)
    return all(each and (each.line, each.message) == (error.line, error.message) for each in others)


def _accepts(program: Program, predictions: list[Any]) -> bool:
    try:
        return not program.check(predictions)
    except ScorerError:
        return False


def _is_mistake(error: ScorerError) -> bool:
    return error.kind is not Fault.RAISED or error.message.startswith(_MISTAKES)


def _is_of_item(error: ScorerError) -> bool:
    return error.step == "item" and error.index is not None
