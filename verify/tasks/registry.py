"""The list of tasks, and the manifest that their settings make up."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import inspect

from evalledger.schemas.errors import Unsupported
from evalledger.schemas.manifest import BaseManifest
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.classification.task import Classification
from evalledger.verify.tasks.external.task import External
from evalledger.verify.tasks.geometry.task import Geometry
from evalledger.verify.tasks.ink.task import Ink
from evalledger.verify.tasks.interface import Task
from evalledger.verify.tasks.masks.task import Masks
from evalledger.verify.tasks.multilabel.task import Multilabel
from evalledger.verify.tasks.none.task import OrderOnly
from evalledger.verify.tasks.quantiles.task import Quantiles
from evalledger.verify.tasks.regression.task import Regression
from evalledger.verify.tasks.scorer.judged import Judged
from evalledger.verify.tasks.scorer.task import ScorerTask
from evalledger.verify.tasks.segmentation.task import Segmentation
from evalledger.verify.tasks.tables.task import Columns, TableTask

_TASKS: dict[str, Task] = {
    task.name: task
    for task in (
        Classification(),
        Multilabel(),
        Regression(),
        Quantiles(),
        Masks(),
        ScorerTask(),
        Judged(),
        Ink(),
        Geometry(),
        Segmentation(),
        OrderOnly(),
        External(),
    )
}


class Setting(NamedTuple):
    """A field of a task's settings that users can set."""

    name: str
    annotation: Any
    kind: inspect.Type
    """Its type, without None or the description."""
    description: str


def register(task: Task) -> None:
    _TASKS[task.name] = task
    manifest_type.cache_clear()


def offered_tasks() -> list[Task]:
    """The tasks that a manifest can name. An external scorer is chosen with the key `scorer`."""
    return [task for task in _TASKS.values() if not isinstance(task, External)]


def with_implied_task(document: Any) -> Any:
    """A manifest, as JSON, with the task that its key `scorer` implies if it names none."""
    if isinstance(document, dict) and (scorer := document.get("scorer")) and "regions" not in document:
        for task in offered_tasks():
            if task.is_chosen_by(str(scorer)):
                return {"task": task.name} | document
    return document


def task_named(name: str) -> Task:
    if name not in _TASKS:
        raise Unsupported(f"task {name} is not known to this release")
    return _TASKS[name]


def task_of(rules: Rules) -> Task:
    """Raises `Unsupported` for a task, or a version of one, from a later release."""
    task = task_named(rules.task.name)
    if rules.task.version > task.versions[-1]:
        raise Unsupported(f"version {rules.task.version} of task {task.name} is newer than this release")
    return task


def table_task_of(rules: Rules) -> TableTask | None:
    """The task, if its input is a table."""
    return task if isinstance(task := task_of(rules), TableTask) else None


def columns_of(rules: Rules) -> Columns:
    task = table_task_of(rules)
    assert task is not None
    return task.columns(rules)


def task_label(rules: Rules) -> str:
    return task_of(rules).label(rules)


def described_fields(record: type[msgspec.Struct]) -> Iterator[Setting]:
    for field in msgspec.structs.fields(record):
        kind = inspect.type_info(field.type)
        if isinstance(kind, inspect.Metadata) and (description := (kind.extra_json_schema or {}).get("description")):
            yield Setting(field.name, field.type, _bare(kind), description)


def settings_among(tasks: Iterable[Task]) -> list[Setting]:
    """A setting that several tasks have is one key and one flag."""
    return list({each.name: each for task in tasks for each in described_fields(task.settings)}.values())


@cache
def manifest_type() -> type[BaseManifest]:
    """The record of a whole manifest: the common keys, and every task's settings."""
    tasks = offered_tasks()
    names: Any = Literal[*(task.name for task in tasks)]
    settings = [(each.name, each.annotation | None, None) for each in settings_among(tasks)]
    return msgspec.defstruct("Manifest", [("task", names), *settings], bases=(BaseManifest,))  # type: ignore[return-value]


def _bare(kind: inspect.Type) -> inspect.Type:
    if isinstance(kind, inspect.UnionType):
        return _bare(kind.types[0])
    return _bare(kind.type) if isinstance(kind, inspect.Metadata) else kind
