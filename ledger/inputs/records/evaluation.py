"""Reads a truth and its predictions as records, before any rules exist, for `evaluate`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from evalledger.ledger.inputs.drafts import Draft, draft, scorer_of
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.records.items import items_of, load_truth
from evalledger.ledger.inputs.records.settle import record_task, settle_record_predictions, settle_record_truth
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.system.progress import Advance
from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.verify.common.parallel import in_parallel
from evalledger.verify.tasks.interface import Candidate, Files, Scorer


def read_records(
    truth: TableSource,
    sources: Mapping[str, TableSource],
    settings: dict[str, Any],
    options: TableOptions,
    allow_missing: bool,
    advance: Advance,
) -> tuple[Draft, Settled, dict[str, Settled]]:
    """As `read_tables`. A scorer file is tried on every model, so that its errors come before anything is written."""
    chosen = scorer_of(msgspec.to_builtins(settings, enc_hook=os.fspath), Path())
    records = load_truth(truth, options, settings, chosen.program if chosen else None, optional=False)
    manifest = {"id": "evaluation", "task": settings["task"], "visibility": "public"}
    drafted = draft(manifest, project=Path.cwd(), items=items_of(records), additions=settings)
    rules, items = drafted.rules, drafted.items
    advance(1)
    settled_truth = settle_record_truth(records, rules, items, options, trial=False)
    task, scorer = record_task(rules, options), None
    if chosen and not allow_missing:
        scorer = task.scorer(rules, items, _contents(settled_truth))

    def settle(name: str) -> Settled | BadInput:
        try:
            settled = settle_record_predictions(
                sources[name], rules, items, options, allow_missing=allow_missing, truth=records, needs_values=True
            )
            return _tried(scorer, settled, name) if scorer else settled
        except BadInput as error:
            return error

    found: dict[str, Settled] = {}
    problems: list[Problem] = []
    for name, result in zip(sources, in_parallel(settle, list(sources)), strict=True):
        if isinstance(result, BadInput):
            problems += result.problems
        else:
            found[name] = result
        advance(1)
    if problems:
        raise BadInput(problems)
    return drafted, settled_truth, found


def _tried(scorer: Scorer, settled: Settled, name: str) -> Settled:
    try:
        notes = scorer.score(Candidate(_contents(settled))).notes
    except Malformed as error:
        raise BadInput(Problem(str(error), name)) from error
    if notes:
        remedy = "Mend the scorer or the answer, or pass --allow-missing to record this model as failed."
        raise BadInput(Problem(note, name, remedy=remedy) for note in notes)
    return settled


def _contents(settled: Settled) -> Files:
    return {name: data for name, data in settled.files.items() if isinstance(data, bytes)}
