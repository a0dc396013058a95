"""Reads a run of lm-evaluation-harness: one `results_TIME.json`, and a `samples_TASK_TIME.jsonl` for each task."""

import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import msgspec

from evalledger.ledger.inputs.logs.documents import damaged, read_document
from evalledger.ledger.inputs.logs.lm_eval_tasks import Config, Task, read_task
from evalledger.ledger.inputs.logs.runs import Item, Run, listed
from evalledger.schemas.errors import BadInput, Problem

_MAX_DEPTH = 20


class _Size(msgspec.Struct):
    effective: int


class _Results(msgspec.Struct):
    results: dict[str, dict[str, Any]]
    configs: dict[str, Config]
    sizes: dict[str, _Size] = msgspec.field(name="n-samples", default_factory=dict)
    group_subtasks: dict[str, list[str]] = {}
    higher_is_better: dict[str, dict[str, bool | None]] = {}
    model_name: str | None = None

    def figure(self, name: str, key: str) -> float | None:
        value = self.results.get(name, {}).get(key)
        return float(value) if isinstance(value, int | float) and abs(value) < 1e100 else None


def results_beside(samples: Path) -> Path:
    path = samples.with_name(f"results_{_time(samples)}.json")
    if not path.is_file():
        message = f"its results file, {path.name}, is not beside it"
        raise BadInput(Problem(message, str(samples), remedy="Put it there: it holds the rules of grading."))
    return path


def read_lm_eval(path: Path, samples: list[Path] | None = None) -> list[Run]:
    """A run for each group that has a figure of its own, and for each other task. By default all tasks are read."""
    results = read_document(path, _Results)
    beside = {each.name: each for each in path.parent.iterdir()} if samples is None else {x.name: x for x in samples}
    files = {task: beside.get(f"samples_{task}_{_time(path)}.jsonl") for task in results.configs}
    if samples is None and (absent := [repr(task) for task, file in files.items() if file is None]):
        remedy = "Run the harness with --log_samples, or name the samples files that you have."
        raise BadInput(Problem(f"there is no samples file beside it for {listed(absent)}", str(path), remedy=remedy))
    for stray in set(samples or ()) - set(files.values()):
        raise damaged(f"{path.name} has no such task", stray)
    tasks = {name: read_task(file, results.configs[name]) for name, file in files.items() if file}
    runs, done = list[Run](), set[str]()
    groups = {group: _leaves(results, group) for group, members in results.group_subtasks.items() if members}
    for group, leaves in sorted(groups.items(), key=lambda pair: -len(pair[1])):
        if leaves and set(leaves) <= tasks.keys() and not set(leaves) <= done:
            members = {name: tasks[name] for name in leaves}
            if average := _average(results, group, members):
                runs.append(_run(path, results, group, members, average))
                done.update(leaves)
    return runs + [_run(path, results, name, {name: tasks[name]}, "micro") for name in tasks if name not in done]


def _time(path: Path) -> str:
    return path.stem.rpartition("_")[2]


def _leaves(results: _Results, group: str) -> list[str]:
    names = {group}
    for _ in range(_MAX_DEPTH):
        names = {member for name in names for member in results.group_subtasks.get(name) or [name]}
    return sorted(names)


def _shared_keys(tasks: dict[str, Task]) -> dict[str, str]:
    first = next(iter(tasks.values()))
    return {name: key for name, key in first.keys.items() if all(name in task.keys for task in tasks.values())}


def _size(results: _Results, name: str, task: Task) -> int:
    return max(len(task.items), min(results.sizes[name].effective, 1 << 53) if name in results.sizes else 0)


def _average(results: _Results, group: str, tasks: dict[str, Task]) -> Literal["micro", "macro"] | None:
    """A log does not say whether a group is weighted by size, so this finds the mean that gives its figures."""
    reported = {key: x for key in _shared_keys(tasks).values() if (x := results.figure(group, key)) is not None}

    def fits(weights: list[int] | None) -> bool:
        means = {key: fmean([results.figure(name, key) or 0 for name in tasks], weights) for key in reported}
        return bool(reported) and all(math.isclose(means[key], reported[key], abs_tol=1e-9) for key in reported)

    return "micro" if fits([_size(results, *pair) for pair in tasks.items()]) else "macro" if fits(None) else None


def _run(path: Path, results: _Results, name: str, tasks: dict[str, Task], average: Literal["micro", "macro"]) -> Run:
    keys, is_group = _shared_keys(tasks), name not in tasks
    # A metric that the harness reports for the whole comes first, and so ranks.
    keys = dict(sorted(keys.items(), key=lambda pair: results.figure(name, pair[1]) is None))
    mechanical = [metric for metric in keys if all(metric in task.rule for task in tasks.values())]
    rules, items, notes = list[dict[str, Any]](), dict[str, Item](), list[str]()
    whole: dict[str | None, str] = {None: name}
    for subtask, task in tasks.items():
        if (rule := {metric: task.rule[metric] for metric in mechanical}) not in rules:
            rules.append(rule)
        position = rules.index(rule)
        for number, item in task.items.items():
            key, part = (f"{subtask}/{number}", subtask) if is_group else (str(number), None)
            items[key] = msgspec.structs.replace(item, truth=item.truth | {"rule": position}, subtask=part)
        if len(task.items) < (size := _size(results, subtask, task)):
            notes.append(f"{subtask} has {len(task.items):,} of the run's {size:,} items, and is scored on those.")
            whole.pop(None, None)
        elif is_group:
            whole[subtask] = subtask
    if left_out := dict.fromkeys(x for task in tasks.values() for x in [*task.left_out, *task.keys] if x not in keys):
        notes.append(f"Left out, as not a mean over all the items: {listed(left_out)}.")
    directions = results.higher_is_better.get(next(iter(tasks)), {})
    return Run(
        file=str(path),
        model=results.model_name or path.absolute().parent.name,
        started=_time(path)[:19],
        task=name,
        items=items,
        metrics={metric: directions.get(key.partition(",")[0]) is not False for metric, key in keys.items()},
        scorer="lm_eval",
        rules=rules,
        mechanical=mechanical,
        figures=dict(_figures(results, whole, keys)),
        average=average,
        lacking=sum(_size(results, *pair) for pair in tasks.items()) - len(items),
        notes=notes,
    )


def _figures(
    results: _Results, parts: dict[str | None, str], keys: dict[str, str]
) -> Iterator[tuple[tuple[str | None, str], float]]:
    for part, name in parts.items():
        for metric, key in keys.items():
            if (value := results.figure(name, key)) is not None:
                yield (part, metric), value
