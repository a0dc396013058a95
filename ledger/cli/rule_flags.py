"""A flag for every rule of the manifest."""

import dataclasses
from typing import Annotated, Any, Literal

import typer

from evalledger.ledger.inputs.times import parse_time
from evalledger.schemas.errors import BadInput
from evalledger.schemas.manifest import Comparison, Enrolment, Feedback, Split, Visibility
from evalledger.verify.tasks.registry import (
    offered_tasks,
)

TaskName: Any = Literal[*(task.name for task in offered_tasks())]


def _scoring(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Rules of scoring")


def _challenge(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Rules of the challenge")


def _regions(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Rules of region tasks")


@dataclasses.dataclass
class ScoringFlags:
    task: Annotated[TaskName | None, _scoring("What is predicted.")] = None
    title: Annotated[str | None, _scoring("A title for people.", metavar="TEXT")] = None
    metric: Annotated[str | None, _scoring("The metric that ranks.", metavar="NAME")] = None
    scorer: Annotated[
        str | None,
        _scoring(
            "A Python file, a name that `ledger scorer` lists, or `external` for figures from elsewhere.",
            metavar="FILE|NAME",
        ),
    ] = None
    scorer_settings: Annotated[
        list[str] | None, _scoring("Change one of the scorer's settings. Repeatable.", "--set", metavar="KEY=VALUE")
    ] = None
    higher_is_better: Annotated[
        bool | None, _scoring("The direction of an external metric.", "--higher-is-better/--lower-is-better")
    ] = None
    failure_value: Annotated[float | None, _scoring("What a missing or failed prediction scores.")] = None
    split: Annotated[
        Split | None,
        _scoring("`none` scores all items. With feedback the default is `required`: one is drawn if need be."),
    ] = None
    bootstrap_samples: Annotated[
        int | None, _scoring("Resamples per interval, for region tasks.", "--bootstrap-samples", "--resamples")
    ] = None
    bootstrap_seed: Annotated[int | None, _scoring("The seed of the resamples.", "--bootstrap-seed", "--seed")] = None
    comparison: Annotated[Comparison | None, _scoring("How bands are drawn.")] = None

    def manifest_keys(self) -> dict[str, Any]:
        keys = dict(vars(self))
        metric = {"name": keys.pop("metric")} | {key: keys.pop(key) for key in ("failure_value", "higher_is_better")}
        keys["primary_metric"] = _given(metric) or None
        keys["scorer_settings"] = _assignments(self.scorer_settings or []) or None
        return _given(keys)


@dataclasses.dataclass
class ChallengeFlags:
    visibility: Annotated[Visibility | None, _challenge("Whether the truth is sealed, or public at once.")] = None
    closes_at: Annotated[str | None, _challenge("The deadline, with a zone.", metavar="TIME")] = None
    max_submissions: Annotated[int | None, _challenge("Per author, replaced and withdrawn ones included.")] = None
    max_per_day: Annotated[int | None, _challenge("Submissions per team and UTC day. With feedback, 5 by default.")] = (
        None
    )
    ranked_per_team: Annotated[int | None, _challenge("How many of a team's last submissions rank. By default 1.")] = (
        None
    )
    opening_hours: Annotated[
        int | None, _challenge("How long after the close scoring waits for unopened hash-only entries. By default 48.")
    ] = None
    feedback: Annotated[Feedback | None, _challenge("Whether scores may be published while it is open.")] = None
    prospective: Annotated[bool, _challenge("The truth comes after the close, as for forecasts.", "--prospective")] = (
        False
    )
    enrolment: Annotated[Enrolment | None, _challenge("Whether remote authors must be enrolled first.")] = None
    source_url: Annotated[str | None, _challenge("Where the data is.", metavar="URL")] = None
    evaluation_data: Annotated[
        list[str] | None, _challenge("Data that no model may be trained on. Repeatable.", metavar="ID")
    ] = None
    development_truth: Annotated[
        list[str] | None, _challenge("Public truth to develop on. Repeatable.", metavar="ID=PATH")
    ] = None
    regions: Annotated[str | None, _regions("The regions' ids, in order.", metavar="A,B,...")] = None
    max_prediction_components: Annotated[int | None, _regions("A gate for each of --regions.")] = None
    min_largest_component_fraction: Annotated[float | None, _regions("A gate for each of --regions.")] = None

    def manifest_keys(self, scoring: ScoringFlags) -> dict[str, Any]:
        keys = vars(self) | scoring.manifest_keys()
        keys["prospective"] = self.prospective or None
        keys["closes_at"] = self.closes_at and parse_time(self.closes_at)
        gates = _given(
            {gate: keys.pop(gate) for gate in ("max_prediction_components", "min_largest_component_fraction")}
        )
        if gates and not self.regions:
            raise BadInput("a gate given as a flag needs --regions; in a manifest, set it on each region")
        keys["regions"] = [{"id": region, **gates} for region in _split(self.regions) or ()] or None
        parts = [part.partition("=") for part in self.development_truth or ()]
        keys["development_truth"] = [{"id": name, "path": path} for name, _, path in parts] or None
        keys["evaluation_data"] = self.evaluation_data or None
        return _given(keys)


def _assignments(texts: list[str]) -> dict[str, str]:
    pairs = {key: value for key, equals, value in (text.partition("=") for text in texts) if equals}
    if len(pairs) != len(texts):
        raise BadInput("--set takes KEY=VALUE, once for each key")
    return pairs


def _split(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",")]


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
