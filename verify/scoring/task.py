"""The interface behind which every task stands. The writer and the auditor score through it alike."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Literal, NamedTuple, Protocol

from evalledger.schemas.manifest import Rules
from evalledger.schemas.models import ModelCard
from evalledger.schemas.report import Interval, Measurement, Provenance
from evalledger.verify.items import Items

Files = Mapping[str, bytes]
"""Committed files by path. A look-up may read from disk, so take each file once and let go of it."""


class MetricTraits(NamedTuple):
    higher_is_better: bool
    failure_value: float | None
    """The default `failure_value`: the metric's worst value, or None if it has none."""
    span: Interval = (-math.inf, math.inf)
    """The values that it can take, as far as that shapes its interval."""


SHARE: Interval = (0.0, 1.0)
CORRELATION: Interval = (-1.0, 1.0)
LOSS: Interval = (0.0, math.inf)


@dataclass(frozen=True)
class Candidate:
    """One submission, as a scorer sees it."""

    predictions: Files
    final: bool = True
    """False while submissions are open. A truth with a split then scores on its public rows only."""
    attachments: Files = field(default_factory=dict)
    """The attachments of a recorded report when that is being audited, or an external scorer's results."""
    card: ModelCard | None = None
    provenance: Provenance | None = None


@dataclass(frozen=True)
class Scored:
    measurement: Measurement
    attachments: dict[str, bytes] = field(default_factory=dict)
    """Files sealed with the report because they cannot be recomputed bit for bit. Given ones are checked and kept."""
    reasons: list[str] = field(default_factory=list)
    """Codes for whatever bars ranking, other than `measurement.failures`."""


class Scorer(Protocol):
    """A truth, read and checked once. `score` may be called from several threads at a time."""

    def score(self, candidate: Candidate) -> Scored:
        """Raises `Malformed` for files that settling could not have made, `Unsupported` for a missing extra."""
        ...


@dataclass(frozen=True)
class Task:
    """A task's module defines one of these as `TASK`."""

    layout: Literal["table", "regions"]
    metrics: Mapping[str, MetricTraits]
    """The metrics that can be primary. The first is the default."""
    scorer: Callable[[Rules, Items, Files], Scorer]
    """Reads the truth. Raises `Malformed` if it is not a truth under these rules."""
    check_predictions: Callable[[Rules, Items, Files], None]
    """Needs no truth. Raises `Malformed` for whatever `score` would raise it for."""


def task_named(name: str) -> Task:
    """`name` is a `TaskName` other than `none`, or `external`."""
    task: Task = import_module(f"evalledger.verify.scoring.{name}").TASK
    return task


def task_of(rules: Rules) -> Task:
    return task_named("external" if rules.scorer == "external" else rules.task)
