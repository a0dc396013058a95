"""Reads an Inspect log, `.eval` or `.json`."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from evalledger.ledger.inputs.logs.documents import damaged, decode, read_document, read_members
from evalledger.ledger.inputs.logs.inspect_records import Log, Sample, Summary
from evalledger.ledger.inputs.logs.runs import Item, Run, as_name, fingerprint, listed
from evalledger.ledger.inputs.logs.scorers.inspect_ai import REDUCERS, reduced
from evalledger.schemas.errors import BadInput, Problem

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0}
_MEANS = ("accuracy", "mean")


class _Includes(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    ignore_case: bool = True


class _Match(_Includes):
    location: Literal["begin", "end", "any", "exact"] = "end"
    numeric: bool = False


def read_inspect(path: Path) -> Run:
    log = _read_archive(path) if path.suffix == ".eval" else read_document(path, Log)
    if log.status != "success":
        raise _unfinished(path, f"its status is {log.status!r}")
    if not log.results or not log.results.scores:
        raise BadInput(Problem("the log has no scores", str(path), remedy="Score it first, with: inspect score"))
    if not log.samples:
        raise BadInput(Problem("the log has no samples", str(path), remedy="Run it without --no-log-samples."))
    samples = _by_id(log.samples, path)
    epochs, notes = len(next(iter(samples.values()))), list[str]()
    if len(log.samples) < log.results.total_samples:
        raise damaged(f"the log holds {len(log.samples):,} of its {log.results.total_samples:,} samples", path)
    summaries, figures = dict[str, tuple[Summary, str]](), dict[tuple[str | None, str], float]()
    for summary in log.results.scores:
        reducer = _reducer(log, summary)
        name = as_name(summary.name if reducer == "mean" else f"{summary.name}.{reducer}")
        if not re.fullmatch(REDUCERS, reducer) or ("pass" in reducer and int(reducer.rpartition("_")[2]) > epochs):
            notes.append(f"{name} is left out: its reducer is unknown, or needs more epochs.")
            continue
        if summaries.get(name, (summary,))[0].scorer != summary.scorer:
            name = as_name(f"{summary.scorer}.{name}")
        summaries[name] = summary, reducer
        means = [found.value for key in _MEANS if (found := summary.metrics.get(key)) and found.value is not None]
        if means:
            figures[None, name] = means[0]
        if others := [repr(key) for key in summary.metrics if key not in (*_MEANS, "stderr", "std", "var")]:
            notes.append(f"{name} is the mean of its values. Its other figures are left out: {listed(others)}.")
    rules = {name: rule for name, (summary, reducer) in summaries.items() if (rule := _rule(log, summary, reducer))}
    return Run(
        file=str(path),
        model=log.eval.model,
        started=log.eval.created[:19],
        task=log.eval.task,
        items={key: _item(tries, summaries, path) for key, tries in samples.items()},
        metrics=dict.fromkeys(summaries, True),
        scorer="inspect_ai",
        rules=rules,
        mechanical=list(rules),
        figures=figures,
        notes=notes,
    )


def _read_archive(path: Path) -> Log:
    log, samples = None, []
    for name, data in read_members(path, lambda name: name == "header.json" or name.startswith("samples/")):
        if name == "header.json":
            log = decode(data, Log, f"{path}/{name}")
        elif name.endswith(".json"):
            samples.append(decode(data, Sample, f"{path}/{name}"))
    if log is None:
        raise _unfinished(path, "it has no header.json")
    log.samples = samples
    return log


def _unfinished(path: Path, sign: str) -> BadInput:
    return BadInput(Problem(f"the run did not finish: {sign}", str(path), remedy="Finish it, with: inspect eval-retry"))


def _by_id(samples: list[Sample], path: Path) -> dict[str, list[Sample]]:
    """Each sample's epochs, in order."""
    found: dict[str, list[Sample]] = {}
    for sample in sorted(samples, key=lambda each: each.epoch):
        found.setdefault(str(sample.id), []).append(sample)
    epochs = list(range(1, max(map(len, found.values())) + 1))
    if uneven := [repr(key) for key, tries in found.items() if [each.epoch for each in tries] != epochs]:
        raise damaged(f"an epoch is missing or repeated for the samples {listed(uneven)}", path)
    return found


def _reducer(log: Log, summary: Summary) -> str:
    configured = log.eval.config and log.eval.config.epochs_reducer
    return summary.reducer or (configured[0] if configured and len(configured) == 1 else "mean")


def _rule(log: Log, summary: Summary, reducer: str) -> dict[str, Any] | None:
    """What the scorer file needs to grade again, or None if the verdicts are not mechanical."""
    scorer = (summary.scorer or summary.name).rstrip("0123456789")  # a second use of a scorer is numbered
    options: dict[str, Any] | None = None
    if summary.scorer not in (None, summary.name):
        return None
    if scorer == "choice":
        for step in log.plan.steps if log.plan else ():
            if step.solver.rpartition("/")[2] == "multiple_choice":
                options = {"multiple_correct": True} if step.params.get("multiple_correct") else {}
    elif kind := {"match": _Match, "includes": _Includes}.get(scorer):
        with suppress(msgspec.ValidationError):
            options = msgspec.to_builtins(msgspec.convert(summary.params, kind))
    return None if options is None else {"scorer": scorer, "options": options, "reducer": reducer}


def _item(tries: list[Sample], summaries: dict[str, tuple[Summary, str]], path: Path) -> Item:
    first = tries[0]
    if any((each.target, each.choices) != (first.target, first.choices) for each in tries[1:]):
        raise damaged(f"the target or the choices of the sample {first.id!r} differ between epochs", path)
    question = first.input if isinstance(first.input, str) else [message.text for message in first.input]
    verdicts: dict[str, float | None] = {}
    for name, (summary, reducer) in summaries.items():
        values = [_value(each, summary) for each in tries]
        is_scored = values.count(None) < len(values)
        verdicts[name] = reduced(reducer, [value or 0.0 for value in values]) if is_scored else None
    return Item(
        truth={
            "question": fingerprint([question, first.choices]),
            "targets": [first.target] if isinstance(first.target, str) else first.target,
            "choices": len(first.choices or ()),
        },
        output=[each.output.text if each.output and each.scores else None for each in tries],
        verdicts=verdicts,
    )


def _value(sample: Sample, summary: Summary) -> float | None:
    """A score as the number that Inspect makes of it."""
    score = (sample.scores or {}).get(summary.scorer or summary.name)
    value = score and score.value
    if isinstance(value, dict):
        value = value.get(summary.name)
    if isinstance(value, str):
        if value in _GRADES:
            return _GRADES[value]
        try:
            value = float(value)
        except ValueError:
            return _WORDS.get(value.lower(), 0.0)  # type: ignore[union-attr]
    return float(value) if isinstance(value, int | float) and math.isfinite(value) and abs(value) < 1e100 else None
