"""The definition of task `scorer`."""

__lazy_modules__ = [
    "evalledger.verify.tasks.scorer.loader",
    "evalledger.verify.tasks.scorer.program",
    "evalledger.verify.tasks.scorer.scorer",
]

import json
from collections.abc import Iterator, Mapping
from typing import Any

from evalledger.commitments.digests import sha256_hex
from evalledger.schemas.errors import CannotRun, Malformed
from evalledger.schemas.report import Measurement, Report
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import Files, Incoherence, MetricTraits, RunnerFor, Scorer, settings_of
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.scorer.loader import load_program, other_runtime
from evalledger.verify.tasks.scorer.program import Program, ScorerError
from evalledger.verify.tasks.scorer.records import RecordTask
from evalledger.verify.tasks.scorer.scorer import STOPPED, FileScorer, check_answers, read_predictions
from evalledger.verify.tasks.scorer.settings import ScorerFile, Settings
from evalledger.verify.tasks.sections import Section, Term, Terms


class ScorerTask(RecordTask):
    name = "scorer"
    settings = Settings

    def __init__(self, runners: RunnerFor | None = None) -> None:
        self._runners = runners

    def with_runners(self, runners: RunnerFor | None) -> ScorerTask:
        return ScorerTask(runners)

    def is_chosen_by(self, scorer: str) -> bool:
        return scorer not in ("builtin", "external")

    def scorer_name(self, rules: Rules) -> str:
        return _file(rules).name

    def metrics_under(self, rules: Rules) -> Mapping[str, MetricTraits]:
        file = settings_of(rules, Settings).scorer_file
        return {each.name: MetricTraits(each.better == "higher", None) for each in file.metrics} if file else {}

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        if settings_of(rules, Settings).scorer_file is None:
            yield "scorer", "name the scorer's file, with --scorer FILE"
        else:
            yield from super().incoherences(rules)

    def has_wrong_answer(self, metric: str) -> bool:
        """A missing answer is scored as an empty one, which its author could have given anyway."""
        return True

    def program(self, rules: Rules) -> Program:
        return load_program(_file(rules), _settings(rules), self._runners)

    def scorer(self, rules: Rules, items: Items, truth: Files) -> Scorer:
        return FileScorer(rules, items, truth, self.columns(rules), self.metrics_under(rules), self.program(rules))

    def check_predictions(self, rules: Rules, items: Items, files: Files) -> None:
        answers, missing = read_predictions(items, files)
        try:
            failure = check_answers(self.program(rules), items, answers, missing)
        except CannotRun:
            return  # whoever scores calls `check` too
        except ScorerError as error:
            raise CannotRun(f"the scorer could not check these predictions: {error}") from error
        if failure:
            raise Malformed(f"the item {failure.id!r}: {failure.reason}")

    def doubt(self, rules: Rules, recomputed: Report, recorded: Report) -> str | None:
        if STOPPED in recomputed.reasons:
            return f"the scorer was stopped here: {recomputed.failures[-1].reason}"
        if STOPPED in recorded.reasons:
            return "the scorer was stopped on the operator's machine, and runs to its end here"
        return other_runtime(_file(rules), self.program(rules).runner)

    def shown_settings(self, rules: Rules) -> dict[str, Any]:
        file = _file(rules)
        own = {
            "scorer": f"{file.name}, with SHA-256 {sha256_hex(file.source.encode())}",
            "scorer_settings": _assignments(rules) or None,
            "runs_in": file.runtime,
            "packages": [f"{name} {version}" for name, version in file.packages.items()] or None,
        }
        return own | {key: value for key, value in rules.task.settings.items() if not key.startswith("scorer_")}

    def documents(self, rules: Rules) -> dict[str, str]:
        return {"scorer.py": _file(rules).source}

    def remark(self, rules: Rules) -> str:
        return f"Scores are those of the organiser's scorer {_signature(rules)}: read it, with --extract DIR."

    def sections(self, rules: Rules, report: Measurement) -> list[Section]:
        terms = [Term(name="File", text=_file(rules).name), Term(name="Runs in", text=_file(rules).runtime)]
        terms += [Term(name=key, text=_json(value), style="code") for key, value in _settings(rules).items()]
        return [*super().sections(rules, report), Terms(title="Scorer", terms=terms)]

    def summary(self, rules: Rules) -> str:
        return f"Scored by {_signature(rules)}."


def _file(rules: Rules) -> ScorerFile:
    file = settings_of(rules, Settings).scorer_file
    assert file is not None  # rules without one are not admitted
    return file


def _settings(rules: Rules) -> dict[str, Any]:
    return settings_of(rules, Settings).scorer_settings or {}


def _assignments(rules: Rules) -> list[str]:
    return [f"{key}={_json(value)}" for key, value in _settings(rules).items()]


def _signature(rules: Rules) -> str:
    return _file(rules).name + (f" ({', '.join(given)})" if (given := _assignments(rules)) else "")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
