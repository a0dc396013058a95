"""Grades a run again, and holds the result against the harness's verdicts and figures."""

import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from evalledger.ledger.inputs.logs.runs import Run, listed
from evalledger.schemas.errors import BadInput, Problem
from evalledger.verify.tasks.interface import Runner
from evalledger.verify.tasks.scorer.program import Program, ScorerError


def scorer_file(run: Run) -> Path:
    return Path(__file__).with_name("scorers") / f"{run.scorer}.py"


def wrong_verdicts(run: Run, runner: Runner) -> Iterator[str]:
    """The items whose verdict is not what the scorer file gives. A log's patterns are matched only in `runner`."""
    if not run.mechanical:
        return
    items = run.items.values()
    try:
        program = Program(scorer_file(run).read_text(encoding="utf-8"), runner, {"rules": run.rules})
        values = program.items((item.truth for item in items), (item.output for item in items))
    except ScorerError as error:
        which = "it" if error.index is None else f"the item {list(run.items)[error.index]!r}"
        remedy = "To take the log's own verdicts, pass --grades logged."
        raise BadInput(Problem(f"{which} cannot be graded again: {error.message}", run.file, remedy=remedy)) from None
    for name, column in zip(list(program.contract.metrics), values.T.tolist(), strict=False):
        differing = [
            f"{key!r} ({ours:.4g} here, {logged:.4g} in the log)"
            for (key, item), ours in zip(run.items.items(), column, strict=True)
            if (logged := item.verdicts.get(name)) is not None and not _agree(ours, logged)
        ]
        if differing:
            yield f"{name} differs on {len(differing):,} of {len(run.items):,} items: {listed(differing)}"


def wrong_figures(run: Run, average: str) -> Iterator[str]:
    """The items without a verdict, and the figures that are not the mean of the log's own verdicts."""
    for name in run.metrics:
        if unscored := [repr(key) for key, item in run.items.items() if item.verdicts.get(name) is None]:
            yield f"{name} has no verdict for {listed(unscored)}, which here count as 0"
        parts: dict[str | None, list[float]] = {}
        for item in run.items.values():
            parts.setdefault(item.subtask, []).append(item.verdicts.get(name) or 0.0)
        means = {part: fmean(values) for part, values in parts.items()}
        means[None] = fmean(means.values(), None if average == "macro" else list(map(len, parts.values())))
        for part, mean in means.items():
            if (reported := run.figures.get((part, name))) is not None and not _agree(mean, reported):
                where = f" of {part!r}" if part else ""
                yield f"{name}{where} is reported as {reported:.6g}, and the verdicts give {mean:.6g}"


def _agree(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9)
