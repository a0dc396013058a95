"""Finds the logs at some paths, names their runs, and brings together the runs of each task."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from evalledger.ledger.inputs.logs.inspect_logs import read_inspect
from evalledger.ledger.inputs.logs.lm_eval_logs import read_lm_eval, results_beside
from evalledger.ledger.inputs.logs.runs import Run, as_name, listed
from evalledger.schemas.errors import BadInput, Problem

_IN_FOLDERS = ("results_*.json", "*.eval", "????-??-??T*.json")
_REMEDY = "Import them one at a time: each then gets a benchmark of its own."


def read_tasks(paths: Sequence[tuple[Path, str | None]]) -> dict[str, dict[str, Run]]:
    """For each task, its runs by name. A path may come with a name for its runs; by default that is the model's."""
    by_task: dict[str, list[tuple[str | None, Run]]] = {}
    for name, run in _runs(paths):
        if not run.metrics:
            message = f"{run.task!r} has no metric that is a mean over its items"
            raise BadInput(
                Problem(message, run.file, remedy="Name other logs or samples files, or use: ledger evaluate")
            )
        by_task.setdefault(run.task, []).append((name, run))
    problems = [
        Problem(f"{task!r} is not the same as in {runs[0][1].file}: {difference}", run.file, remedy=_REMEDY)
        for task, runs in by_task.items()
        for _, run in runs[1:]
        for difference in _differences(runs[0][1], run)
    ]
    if problems:
        raise BadInput(problems)
    return {task: _named(runs) for task, runs in by_task.items()}


def _runs(paths: Sequence[tuple[Path, str | None]]) -> Iterator[tuple[str | None, Run]]:
    logs: dict[Path, tuple[Path, str | None]] = {}
    samples: dict[Path, list[Path]] = {}
    whole: set[Path] = set()
    for path, name in paths:
        for file in _files(path):
            log = results_beside(file) if file.suffix == ".jsonl" else file
            logs.setdefault(log.resolve(), (log, name))
            if log is file:
                whole.add(log.resolve())
            else:
                samples.setdefault(log.resolve(), []).append(file)
    for key, (log, name) in logs.items():
        if log.name.startswith("results") and log.suffix == ".json":
            yield from ((name, run) for run in read_lm_eval(log, None if key in whole else samples[key]))
        else:
            yield name, read_inspect(log)


def _files(path: Path) -> list[Path]:
    found = sorted({each for pattern in _IN_FOLDERS for each in path.rglob(pattern)}) if path.is_dir() else [path]
    if not path.exists():
        raise BadInput(Problem("there is no such file or folder", str(path)))
    if not found or found[0].suffix not in (".eval", ".json", ".jsonl"):
        remedy = "Give Inspect's .eval or .json, or the results or samples file of lm-evaluation-harness."
        raise BadInput(Problem("there is no log here", str(path), remedy=remedy))
    return found


def _differences(first: Run, other: Run) -> Iterator[str]:
    shared = [(key, item.truth, other.items[key].truth) for key, item in first.items.items() if key in other.items]
    kinds = {
        "it lacks the items": [repr(key) for key in first.items if key not in other.items],
        "it has the extra items": [repr(key) for key in other.items if key not in first.items],
        "the targets differ for": [
            f"{key!r} ({str(two['targets'])[-40:]} against {str(one['targets'])[-40:]})"
            for key, one, two in shared
            if one["targets"] != two["targets"]
        ],
        "the questions or choices differ for": [
            repr(key) for key, one, two in shared if one != two and one["targets"] == two["targets"]
        ],
    }
    yield from (f"{kind} {listed(found)}" for kind, found in kinds.items() if found)
    if first.metrics != other.metrics:
        yield f"its metrics are {listed(other.metrics)}, not {listed(first.metrics)}"
    elif (first.scorer, first.rules) != (other.scorer, other.rules):
        yield f"it is graded by {other.rules}, not by {first.rules}"


def _named(runs: list[tuple[str | None, Run]]) -> dict[str, Run]:
    """Two runs of one model are told apart by their times."""
    models = Counter(name or as_name(run.model) for name, run in runs)
    named: dict[str, Run] = {}
    for given, run in runs:
        name = given or as_name(run.model)
        name += f"-{as_name(run.started)[:30]}" if models[name] > 1 else ""
        if name in named:
            message = f"it has the same model and time as {named[name].file}"
            raise BadInput(Problem(message, run.file, remedy="Leave one out, or give each path a --name."))
        named[name] = run
    return named
