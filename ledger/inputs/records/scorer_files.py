"""Reads the scorer file that a manifest names, and gives what the rules must hold of it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from evalledger.commitments.canonical import canonical_json
from evalledger.ledger.scorers.catalogue import shipped_names, shipped_source
from evalledger.ledger.scorers.runners import writer_runner
from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.schemas.primitives import NAME_PATTERN
from evalledger.verify.lifecycle.manifest import file_name
from evalledger.verify.tasks.scorer.loader import declared_metrics, loaded
from evalledger.verify.tasks.scorer.program import Program, ScorerError
from evalledger.verify.tasks.scorer.settings import MAX_METRICS, MAX_SOURCE_CHARACTERS, ScorerFile


@dataclass(frozen=True, kw_only=True)
class ChosenScorer:
    program: Program
    settings: dict[str, Any]
    """The task's settings that follow from the file."""


def choose_scorer(scorer: str, given: dict[str, Any] | None, base: Path) -> ChosenScorer:
    """`scorer` is a shipped scorer's name, or else a path from `base`. `given` are values for its `SETTINGS`."""
    source = shipped_source(scorer) if scorer in shipped_names() else _read(base / scorer)
    try:
        settings = canonical_json(loaded(writer_runner, source, canonical_json(given or {})).contract.settings)
        # From here on it is given every setting, as it will be by each reader of the rules.
        program = loaded(writer_runner, source, settings)
        if canonical_json(program.contract.settings) != settings:
            raise Malformed("it changes SETTINGS after assigning them")
    except (ScorerError, Malformed) as error:
        raise BadInput(Problem(str(error), scorer)) from error
    metrics = declared_metrics(program.contract)
    if len(metrics) > MAX_METRICS or not all(re.match(NAME_PATTERN, each.name) for each in metrics):
        message = f"METRICS may have up to {MAX_METRICS} names, made of letters, digits, '.', '_' and '-'"
        raise BadInput(Problem(message, scorer))
    runner = program.runner
    file = ScorerFile(
        name=file_name(scorer), source=source, runtime=runner.version, packages=dict(runner.packages), metrics=metrics
    )
    found = {"scorer_file": msgspec.to_builtins(file), "scorer_settings": msgspec.json.decode(settings)}
    return ChosenScorer(program=program, settings=found)


def _read(path: Path) -> str:
    try:
        with open(path, "rb") as stream:
            data = stream.read(MAX_SOURCE_CHARACTERS + 1)
        if len(data) > MAX_SOURCE_CHARACTERS:
            raise BadInput(Problem(f"is larger than the limit of {MAX_SOURCE_CHARACTERS >> 10} KiB", str(path)))
        return data.decode()
    except OSError as error:
        remedy = f"Give a Python file, or one of: {', '.join(shipped_names())}, external."
        raise BadInput(Problem(f"the scorer cannot be read: {error.strerror}", str(path), remedy=remedy)) from error
    except UnicodeError as error:
        raise BadInput(Problem("the scorer is not UTF-8 text", str(path), remedy="Save it as UTF-8.")) from error
