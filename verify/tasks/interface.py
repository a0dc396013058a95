"""The task interface. The writer and the auditor score through it alike."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import msgspec

from evalledger.schemas.errors import BadInput, Malformed, Unsupported
from evalledger.schemas.manifest import BaseManifest
from evalledger.schemas.models import ModelCard
from evalledger.schemas.primitives import Record, is_of_later_release
from evalledger.schemas.report import Interval, Measurement, Provenance, Report
from evalledger.schemas.v2.rules import Rules, TaskRules
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.sections import Section

Files = Mapping[str, bytes]
"""Committed files by path. A look-up may read from disk, so take each file once and let go of it."""


Shape = Literal["columns", "regions", "files"]
"""What users hand in: a table with a row an item, a file or folder for each region, or any files."""
Recomputed = Literal["full", "aggregate", "none"]
"""How much of a score an audit recomputes: all of it, only the mean of figures from elsewhere, or nothing."""
Incoherence = tuple[str, str]
"""A manifest key, and what is wrong with it."""
NO_FLAG = {"flag": False}
"""The `extra` of a setting that the reader fills in: a manifest key with no flag."""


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
    notes: list[str] = field(default_factory=list)
    """For the operator alone, since they may quote the truth. They are in no report."""


class Scorer(Protocol):
    """A truth, read and checked once. `score` may be called from several threads at a time."""

    def score(self, candidate: Candidate) -> Scored:
        """Raises `Malformed` for files that settling could not have made, `Unsupported` for a missing extra."""
        ...


class Runner(Protocol):
    """Somewhere to execute a scorer file, through `scorer/driver.py`. It may be called from several threads."""

    @property
    def version(self) -> str:
        """`GUEST_VERSION`, or for a native runner its interpreter, as in `native cpython-3.15.0`."""

    @property
    def packages(self) -> Mapping[str, str]:
        """The version of each package that the scorer's dependencies resolved to. Empty for the guest."""

    def run(self, requests: Sequence[str]) -> list[str]:
        """The replies of a fresh `Driver().handle` to the requests, in order. Raises `Stopped`."""


type RunnerFor = Callable[[str], Runner]
"""How a caller supplies runners: given a scorer's source, it returns one, or raises `Refused` and says why not."""


class NoSettings(Record):
    """The settings of a task that has none."""


class Task:
    """One kind of evaluation. A subclass keeps its imports light, since every command loads every task."""

    name: ClassVar[str]
    versions: ClassVar[tuple[int, ...]] = (1,)
    """The definitions that rules of format 2 may name, the newest last. A released one never changes its results."""
    settings: ClassVar[type[Record]] = NoSettings
    """Each field with a description becomes a manifest key, a flag and a line of the rules page. A default is also
    what the key's absence means, so it never changes."""
    shape: ClassVar[Shape] = "files"
    unit: ClassVar[str] = "item"
    metrics: ClassVar[Mapping[str, MetricTraits]] = {}
    """The metrics that can be primary. The first is the default."""
    recomputed: ClassVar[Recomputed] = "full"
    is_resampled: ClassVar[bool] = True
    """Whether the interval of a task that takes no table is a bootstrap. Its bands then go by overlap by default."""
    ranks_partial: ClassVar[bool] = False
    """Whether a submission may leave items out. They are its `failures`, and it ranks below all that have fewer."""

    @property
    def is_scored(self) -> bool:
        return self.recomputed != "none"

    def label(self, rules: Rules) -> str:
        """The task's name as the manifest has it."""
        return self.name

    def is_chosen_by(self, scorer: str) -> bool:
        """Whether a manifest that names no task means this one by its key `scorer`."""
        return False

    def scorer_name(self, rules: Rules) -> str:
        """What the manifest's key `scorer` says under these rules, without any folder."""
        return "external" if self.recomputed == "aggregate" else "builtin"

    def metrics_under(self, rules: Rules) -> Mapping[str, MetricTraits]:
        """`metrics`, unless the rules bring their own."""
        return self.metrics

    def with_runners(self, runners: RunnerFor | None) -> Task:
        """The task with a means to run code that the rules hold. Without one, scoring by it raises `CannotRun`."""
        return self

    def resolve(self, manifest: BaseManifest, settings: dict[str, Any]) -> TaskRules:
        """The task's part of the rules. `settings` are the manifest's, with the defaults filled in."""
        return TaskRules(self.name, self.versions[-1], settings)

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        """Each rule that does not suit this task."""
        metric, known = rules.primary_metric, self.metrics_under(rules)
        if metric is None:
            yield "primary_metric", "name the metric; one from an external scorer also needs higher_is_better"
        elif metric.name not in known:
            yield (
                "primary_metric.name",
                f"task {self.name} has no metric {metric.name}; choose from {', '.join(known)}",
            )
        elif metric.higher_is_better != known[metric.name].higher_is_better:
            yield "primary_metric.higher_is_better", f"this would rank the worst {metric.name} first"

    def check_items(self, rules: Rules, items: Items) -> None:
        """Raise `Malformed` unless the published ids suit the rules."""
        items.check(in_order=self.shape == "columns")

    def scorer(self, rules: Rules, items: Items, truth: Files) -> Scorer:
        """Read the truth. Raises `Malformed` if it is not a truth under these rules."""
        raise NotImplementedError

    def check_predictions(self, rules: Rules, items: Items, files: Files) -> None:
        """Raise `Malformed` for whatever scoring would raise it for. It needs no truth."""

    def doubt(self, rules: Rules, recomputed: Report, recorded: Report) -> str | None:
        """Why two reports that differ may both be honest, if they may. An audit then says INCOMPLETE, not FAIL."""
        return None

    def shown_settings(self, rules: Rules) -> dict[str, Any]:
        """The settings as people should see them."""
        return rules.task.settings

    def documents(self, rules: Rules) -> dict[str, str]:
        """Texts in the rules that a reader should have whole, by file name."""
        return {}

    def summary(self, rules: Rules) -> str | None:
        """A sentence on how scores are made, where the task's name does not tell."""
        return None

    def remark(self, rules: Rules) -> str | None:
        """What even a PASS does not show about this task's scores."""
        return None

    def on_shared_items(self, rules: Rules, items: Items, predictions: Sequence[Files]) -> Iterator[Files]:
        """With `ranks_partial`: each submission's files, cut to the items that all of them cover."""
        raise NotImplementedError

    def sections(self, rules: Rules, report: Measurement) -> list[Section]:
        """What a report shows beside the metrics, regions and failures that every task has."""
        return []

    def largest_file(self, rules: Rules) -> int | None:
        """The most bytes that one file of predictions can need, if the rules bound that."""
        return None

    def template(self, rules: Rules, items: Items) -> dict[str, bytes]:
        """The files of a sample submission. The reader of columns writes its own."""
        raise BadInput(f"task {self.name} takes any files, so it has no template")


def settings_of[S: Record](rules: Rules, record: type[S]) -> S:
    """The task's settings, typed. Raises `Malformed` for a wrong value, and `Unsupported` for a later release's key."""
    known: dict[str, S] = vars(rules.task)  # rules may list thousands of classes, so they are checked once
    if not isinstance(known.get("typed"), record):
        try:
            known["typed"] = msgspec.convert(rules.task.settings, record)
        except msgspec.ValidationError as error:
            if rules.rules_version > 1 and is_of_later_release(error):
                raise Unsupported(f"a setting of task {rules.task.name} needs a newer release: {error}") from error
            raise Malformed(f"the settings of task {rules.task.name} are not valid: {error}") from error
    return known["typed"]
