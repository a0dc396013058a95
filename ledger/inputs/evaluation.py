"""Read a truth and its predictions together, before any rules exist, for `evaluate`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalledger.ledger.inputs import tables
from evalledger.ledger.inputs.drafts import Draft, draft
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.system.progress import Advance
from evalledger.schemas.errors import BadInput, Problem
from evalledger.verify.tasks.registry import offered_tasks
from evalledger.verify.tasks.tables.task import TableTask


def read_tables(
    truth: tables.Table,
    sources: Mapping[str, TableSource],
    settings: dict[str, Any],
    options: TableOptions,
    allow_missing: bool,
    scratch: Path,
    advance: Advance,
) -> tuple[Draft, Settled, dict[str, Settled]]:
    task = settings.get("task") or ("classification" if "classes" in settings else tables.guess_task(truth, options))
    known = next((each for each in offered_tasks() if each.name == task), None)
    if not isinstance(known, TableTask):
        raise BadInput(Problem(f"evaluate takes tables, and task {task} has none", remedy="Use: ledger publish"))
    problems: list[Problem] = []
    loaded: dict[str, tables.Table] = {}
    listed = tables.read_items(truth, options, task=known, classes=settings.get("classes"))
    classes = listed.classes
    if known.has_classes and "classes" not in settings:
        # A class can have a probability column though the truth never has it. The first model tells.
        first = next(iter(sources))
        try:
            loaded[first] = tables.load_table(sources[first], options)
            extra = tables.probability_classes(loaded[first], options, classes or ())
            classes = tables.sorted_classes({*(classes or ()), *(extra or ())})
        except BadInput:
            pass  # reported below, with the other files' problems
    manifest = {"id": "evaluation", "task": task, "visibility": "public"}
    drafted = draft(manifest, project=Path.cwd(), items=replace(listed, classes=classes), additions=settings)
    settled_truth = Settled({})
    settled: dict[str, Settled] = {}
    try:
        settled_truth = tables.settle_truth(truth, drafted.rules, drafted.items, options)
    except BadInput as error:
        problems += error.problems
    for name, source in sources.items():
        try:
            each = tables.settle_predictions(
                loaded.pop(name, source),
                drafted.rules,
                drafted.items,
                options,
                allow_missing=allow_missing,
                row_order=truth,
            )
            settled[name] = _spilled(each, scratch / str(len(settled))) if len(sources) > 2 else each
        except BadInput as error:
            problems += error.problems
        advance(1)
    if problems:
        raise BadInput(problems)
    return drafted, settled_truth, settled


def _spilled(settled: Settled, folder: Path) -> Settled:
    """Park arrays on disk, so that memory does not grow with the number of models."""
    folder.mkdir()
    for name, content in settled.files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.read_bytes())
    return replace(settled, files={name: folder / name for name in settled.files})
