"""Loads the scorer file of a benchmark's rules, and holds it against what the rules say of it."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from evalledger.commitments.canonical import canonical_json
from evalledger.schemas.errors import CannotRun, Malformed, Refused
from evalledger.verify.tasks.interface import Runner, RunnerFor
from evalledger.verify.tasks.scorer.program import GUEST_VERSION, Contract, Program, ScorerError, dependencies
from evalledger.verify.tasks.scorer.settings import DeclaredMetric, ScorerFile


def load_program(file: ScorerFile, settings: Mapping[str, Any], runners: RunnerFor | None) -> Program:
    """Raises `CannotRun` if it does not load here, and `Malformed` if the rules misstate its metrics or settings."""
    try:
        if not dependencies(file.source) and file.runtime != GUEST_VERSION:
            raise CannotRun(f"the scorer ran in {file.runtime}, and this release has {GUEST_VERSION}")
        if runners is None:
            raise CannotRun("this reader cannot run scorer files")
        program = loaded(runners, file.source, canonical_json(settings))
    except ScorerError as error:
        raise CannotRun(f"the scorer cannot be loaded: {error}") from error
    except Refused as error:
        raise CannotRun(f"{error}. {error.remedy}" if error.remedy else str(error)) from error
    if declared_metrics(program.contract) != file.metrics or program.contract.settings != settings:
        if doubt := other_runtime(file, program.runner):
            raise CannotRun(f"the scorer declares other metrics or settings than the rules, but {doubt}")
        raise Malformed("the scorer declares other metrics or settings than the rules say")
    return program


@lru_cache(maxsize=8)
def loaded(runners: RunnerFor, source: str, settings: bytes) -> Program:
    """`settings` are canonical JSON, as in the log, so that a scorer sees the same values before and after."""
    return Program(source, runners(source), json.loads(settings))


def declared_metrics(contract: Contract) -> list[DeclaredMetric]:
    return [DeclaredMetric(name, better) for name, better in contract.metrics.items()]


def other_runtime(file: ScorerFile, runner: Runner) -> str | None:
    """How this runner differs from the one on record, if it does."""
    theirs, ours = {"Python": file.runtime, **file.packages}, {"Python": runner.version, **runner.packages}
    changes = [
        f"{name} was {theirs.get(name, 'absent')} and is {ours.get(name, 'absent')} here"
        for name in theirs | ours
        if theirs.get(name) != ours.get(name)
    ]
    return "; ".join(changes[:10]) or None
