"""Import the logs of LLM evaluations: grade them again where the rule is mechanical, and evaluate each task."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from evalledger.ledger.actions.evaluate import Evaluation, evaluate
from evalledger.ledger.inputs.logs.grades import scorer_file, wrong_figures, wrong_verdicts
from evalledger.ledger.inputs.logs.runs import Run, as_name, fingerprint
from evalledger.ledger.inputs.logs.tasks import read_tasks
from evalledger.ledger.inputs.names import require_name
from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.scorers.wasm import GuestRunner
from evalledger.ledger.store.keyring import AskPassphrase, passphrase_from_environment
from evalledger.ledger.system.files import PathLike, require_new
from evalledger.schemas.errors import BadInput, Problem, Refused

type Grades = Literal["recomputed", "logged"]

_COLUMNS = TableOptions(id_column="id", label_column="_truth", prediction_column="_output")


@dataclass(frozen=True, kw_only=True)
class _Benchmark:
    name: str
    id: str
    rules: dict[str, Any]
    truth: list[dict[str, Any]]
    predictions: dict[str, list[dict[str, Any]]]
    notes: list[str]


def import_logs(
    logs: Mapping[str, PathLike] | Iterable[PathLike] | PathLike,
    *,
    out: PathLike | None = None,
    metric: str | None = None,
    grades: Grades | None = None,
    folder: PathLike | None = None,
    passphrase: AskPassphrase = passphrase_from_environment,
    yes: bool = False,
) -> list[Evaluation]:
    """Record logs of lm-evaluation-harness or Inspect, given as files or folders, or by the name of their model.

    Each task, or group of tasks, is a benchmark, as `evaluate` makes one. If there are several, each has a bundle of
    its own beside `out`. A log that disagrees with its own outputs is refused, unless `grades` says which to record.
    """
    if grades not in (None, "recomputed", "logged"):
        raise BadInput(f"grades must be recomputed or logged, not {grades!r}")
    tasks = read_tasks(_paths(logs))
    if metric and not any(metric in run.metrics for runs in tasks.values() for run in runs.values()):
        known = dict.fromkeys(name for runs in tasks.values() for run in runs.values() for name in run.metrics)
        raise BadInput(Problem(f"the logs have no metric {metric!r}", remedy=f"They have: {', '.join(known)}."))
    benchmarks = [each for runs in tasks.values() for each in _benchmarks(runs, metric, grades)]
    bundles = _bundles(out, benchmarks)
    evaluations = []
    for each, bundle in zip(benchmarks, bundles, strict=True):
        result = evaluate(
            each.truth,
            each.predictions,
            out=bundle,
            benchmark=each.id,
            rules=each.rules,
            table=_COLUMNS,
            folder=folder,
            passphrase=passphrase,
            yes=yes,
        )
        # The readers' summaries would name columns that the user never saw.
        result.notes = each.notes + [note for note in result.notes if "_output" not in note and "_truth" not in note]
        evaluations.append(result)
    return evaluations


def _paths(logs: Mapping[str, PathLike] | Iterable[PathLike] | PathLike) -> list[tuple[Path, str | None]]:
    if isinstance(logs, Mapping):
        for name in logs:
            require_name(name)
        return [(Path(path), name) for name, path in logs.items()]
    return [(Path(path), None) for path in ([logs] if isinstance(logs, str | os.PathLike) else logs)]


def _benchmarks(runs: dict[str, Run], metric: str | None, grades: Grades | None) -> Iterator[_Benchmark]:
    """One for the metrics that are graded again, and one for those that are the harness's word."""
    first = next(iter(runs.values()))
    average = "macro" if any(run.average == "macro" for run in runs.values()) else "micro"
    notes = _checked(runs, average, grades)
    regraded = [] if grades == "logged" else first.mechanical
    judged = [name for name in first.metrics if name not in regraded]
    lacking = max(run.lacking for run in runs.values())
    title = f"{len(first.items):,} of {len(first.items) + lacking:,} items" if lacking else None
    truth = [
        {"id": key, "_truth": item.truth} | ({"subtask": item.subtask} if item.subtask else {})
        for key, item in sorted(first.items.items())
    ]
    for names in filter(None, [regraded, judged]):
        primary, values = metric if metric in names else names[0], names if names is judged else []
        rules: dict[str, Any] = {"primary_metric": {"name": primary, "higher_is_better": first.metrics[primary]}}
        rules |= {"title": title} if title else {}
        rules |= {"average": average, "subtask_column": "subtask"} if "subtask" in truth[0] else {}
        code = None if values else [scorer_file(first).read_text(encoding="utf-8"), first.rules, GuestRunner.version]
        name = as_name(first.task) + ("-judged" if values and regraded else "")
        benchmark = f"{name}-{fingerprint([truth, rules, values, code])[:10]}"
        if values:
            rules |= {"scorer": "external", "values": values}
        else:
            rules |= {"scorer": str(scorer_file(first)), "scorer_settings": {"rules": first.rules}}
        predictions = {
            model: [
                {"id": key, "_output": item.output} | {value: item.verdicts.get(value) or 0.0 for value in values}
                for key, item in run.items.items()
            ]
            for model, run in runs.items()
        }
        yield _Benchmark(name=name, id=benchmark, rules=rules, truth=truth, predictions=predictions, notes=notes)


def _checked(runs: dict[str, Run], average: str, grades: Grades | None) -> list[str]:
    """The runs' notes, and where each disagrees with itself."""
    notes, differences = [], []
    for name, run in runs.items():
        found = [*(() if grades == "logged" else wrong_verdicts(run, GuestRunner())), *wrong_figures(run, average)]
        differences += [f"{run.file}: {run.task}: {text}." for text in found]
        notes += [f"{name}: {note}" for note in run.notes]
    if differences and grades is None:
        remedy = "To record the grades as computed here, pass --grades recomputed; for the log's, --grades logged."
        raise Refused("grades-differ", "\n".join(["the harness's figures were not reached", *differences]), remedy)
    return notes + differences


def _bundles(out: PathLike | None, benchmarks: list[_Benchmark]) -> list[Path | None]:
    if not benchmarks:
        raise BadInput("there are no logs")
    if out is None:
        return [None] * len(benchmarks)
    path, names = Path(out), [each.name for each in benchmarks]
    parts = [each.name if names.count(each.name) == 1 else each.id for each in benchmarks]
    paths = [path.with_name(f"{path.stem}-{part}{path.suffix}") for part in parts] if len(parts) > 1 else [path]
    for each in paths:
        require_new(each)
    return list(paths)
