"""Read a folder of truth and folders of predictions together, before any rules exist, for `evaluate`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalledger.ledger.inputs.cases import SettledCases, labels_among
from evalledger.ledger.inputs.drafts import Draft, draft
from evalledger.ledger.inputs.options import TableSource
from evalledger.ledger.inputs.region_names import some
from evalledger.ledger.inputs.regions import settle_into
from evalledger.ledger.inputs.settled import Settled
from evalledger.schemas.errors import BadInput, Problem
from evalledger.verify.tasks.masks.runs import FULL_SCALE
from evalledger.verify.tasks.regions.task import RegionTask
from evalledger.verify.tasks.registry import offered_tasks, task_of


def region_task_of(settings: Mapping[str, Any]) -> RegionTask | None:
    """The region task that these manifest keys name, or that their metric belongs to."""
    tasks = offered_tasks()
    if name := settings.get("task"):
        tasks = [task for task in tasks if task.name == name]
    else:
        metric = settings.get("primary_metric")
        name = metric.get("name") if isinstance(metric, Mapping) else getattr(metric, "name", None)
        tasks = [task for task in tasks if isinstance(name, str) and name in task.metrics]
    found = [task for task in tasks if isinstance(task, RegionTask)]
    if len(found) > 1 and len(found) == len(tasks):
        names = " and ".join(task.name for task in found)
        raise BadInput(Problem(f"{name} is a metric of tasks {names}", remedy="Choose one with --task."))
    return found[0] if found and len(tasks) == 1 else None


def read_regions(
    task: RegionTask, truth: TableSource, sources: Mapping[str, TableSource], settings: dict[str, Any], scratch: Path
) -> tuple[Draft, Settled, dict[str, Settled]]:
    """Raises `BadInput` with the problems of every folder. The settled files last as long as `scratch`."""
    manifest: dict[str, Any] = {"id": "evaluation", "task": task.name, "visibility": "public"}
    listed = None if "regions" in settings else _path(truth, task)
    drafted = draft(manifest, project=Path.cwd(), items=listed, additions=settings)
    if task_of(drafted.rules).recomputed != "full":
        remedy = "Give the settings and a metric of the built-in scorer, or use: ledger publish"
        raise BadInput(Problem(f"these rules of task {task.name} need an external scorer", remedy=remedy))
    problems: list[Problem] = []
    settled: list[Settled] = []
    for number, source in enumerate((truth, *sources.values())):
        path = _path(source, task)
        try:
            settled.append(settle_into(scratch / str(number), path, drafted.rules, drafted.items, truth=not number))
        except BadInput as error:
            problems += (each._replace(file=_located(path, each.file)) for each in error.problems)
    if problems:
        raise BadInput(problems)
    for each in settled[1:]:
        _note_foreign_labels(settled[0], each)
    return drafted, settled[0], dict(zip(sources, settled[1:], strict=True))


def _path(source: TableSource, task: RegionTask) -> Path:
    if not isinstance(source, (str, os.PathLike)):
        raise BadInput(f"task {task.name} takes a file, a folder or a zip")
    return Path(source)


def _located(path: Path, name: str | None) -> str:
    """Every model has files of the same names, so a problem says whose it is."""
    if name is None or (name == path.name and not path.is_dir()):
        return str(path)
    return name if Path(name).is_relative_to(path) and os.path.lexists(name) else str(path / name)


def _note_foreign_labels(truth: Settled, predicted: Settled) -> None:
    if isinstance(truth, SettledCases) and isinstance(predicted, SettledCases):
        known, given = labels_among(truth.labels), labels_among(predicted.labels)
        foreign = [label for label in given if label not in known]
        both_binary = len(known) == len(given) == 1 and {*known, *given} <= {"1", *map(str, FULL_SCALE)}
        if foreign and not both_binary:
            predicted.notes.append(
                f"No true mask has label {some(foreign)}. Such a label scores as wholly wrong."
                " If every label means foreground, pass --merge-labels."
            )
