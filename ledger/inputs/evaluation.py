"""Reads a truth and its predictions together, before any rules exist, for `evaluate`."""

import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalledger.ledger.inputs import tables
from evalledger.ledger.inputs.drafts import Draft, draft
from evalledger.ledger.inputs.forecasts.detection import are_forecasts, may_be_forecasts
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.inputs.tables.ids import find_ids
from evalledger.ledger.inputs.tables.known import Known
from evalledger.ledger.inputs.tables.row_pairs import index_of
from evalledger.ledger.system.progress import Advance
from evalledger.schemas.errors import BadInput, Problem
from evalledger.verify.tasks.registry import offered_tasks
from evalledger.verify.tasks.tables.task import Columns, TableTask
lazy from evalledger.ledger.inputs.forecasts.evaluation import read_evaluation


def read_tables(
    truth: tables.Table,
    sources: Mapping[str, TableSource],
    settings: dict[str, Any],
    options: TableOptions,
    allow_missing: bool,
    scratch: Path,
    advance: Advance,
) -> tuple[Draft, Settled, dict[str, Settled]]:
    """Drafts the rules as `publish` would, and then reads every file as a commit would."""
    first = next(iter(sources.values()))
    if are_forecasts(first, settings, options):
        return read_evaluation(truth, sources, settings, options, advance)
    try:
        return _read_answers(truth, sources, settings, options, allow_missing, scratch, advance)
    except BadInput as error:
        if settings.get("task") or not may_be_forecasts(first, options):
            raise
        hint = Problem("the predictions look like quantiles", remedy="If they are, pass --task quantiles.")
        raise BadInput([hint, *error.problems]) from error


def _read_answers(
    truth: tables.Table,
    sources: Mapping[str, TableSource],
    settings: dict[str, Any],
    options: TableOptions,
    allow_missing: bool,
    scratch: Path,
    advance: Advance,
) -> tuple[Draft, Settled, dict[str, Settled]]:
    name = settings.get("task") or tables.guess_task(truth, options, settings)
    task = next((each for each in offered_tasks() if each.name == name), None)
    if not isinstance(task, TableTask):
        raise BadInput(Problem(f"evaluate takes tables, and task {name} has none", remedy="Use: ledger publish"))

    def settle(listed: tables.ItemList) -> tuple[Draft, Settled, dict[str, Settled]]:
        manifest = {"id": "evaluation", "task": name, "visibility": "public"}
        drafted = draft(manifest, project=Path.cwd(), items=listed, additions=settings)
        rules, items = drafted.rules, drafted.items
        problems: list[Problem] = []
        settled_truth = Settled({})
        settled: dict[str, Settled] = {}
        try:
            settled_truth = tables.settle_truth(truth, rules, items, options)
        except BadInput as error:
            problems += error.problems
        for model, source in sources.items():
            try:
                each = tables.settle_predictions(
                    source, rules, items, options, allow_missing=allow_missing, row_order=truth
                )
                settled[model] = _spilled(each, scratch) if len(sources) > 2 else each
            except BadInput as error:
                problems += error.problems
            advance(1)
        if problems:
            raise BadInput(problems)
        return drafted, settled_truth, settled

    listed = tables.read_items(truth, options, task=task, classes=settings.get("classes"), settings=settings)
    if task.has_classes and not listed.classes:
        tables.require_labels(truth, options, settings)
    try:
        return settle(listed)
    except BadInput:
        if "classes" in settings or not listed.classes:
            raise
        if (classes := _with_predicted_classes(listed, sources.values(), options)) == listed.classes:
            raise
    return settle(replace(listed, classes=classes))


def _with_predicted_classes(
    listed: tables.ItemList, sources: Iterable[TableSource], options: TableOptions
) -> list[str]:
    """A class can have a column of probabilities though the truth never has it. Every model has the same say."""
    own = listed.classes or []
    known = Known(index_of(listed.items).ids, Columns(classes=own, id_columns=listed.settings.get("id_columns")))
    classes = set(own)
    for source in sources:
        with suppress(BadInput):  # settling reports it
            table = tables.load_table(source, options, known)
            classes.update(tables.probability_classes(table, options, own, find_ids(table, options, known)) or ())
    return tables.sorted_classes(classes)


def _spilled(settled: Settled, scratch: Path) -> Settled:
    """Park arrays on disk, so that memory does not grow with the number of models."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for name, content in settled.files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.read_bytes())
    return replace(settled, files={name: folder / name for name in settled.files})
