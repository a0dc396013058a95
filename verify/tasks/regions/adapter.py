"""What the built-in region tasks share: the committed layout, failure accounting, and the loop over regions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple, Protocol

from evalledger.schemas.errors import Malformed, Problem, Unsupported
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import Candidate, Files, MetricTraits, Scored
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regions.aggregate import Metrics, Outcome, aggregate, primary_of

TRUTH_KEPT_BYTES = 512 << 20
"""Decoded truth beyond this is read again for each submission."""

MISSING = Outcome("missing", {}, "no prediction was submitted for this region")


class RegionFailure(Exception):
    """A region cannot be scored. Audits compare `reason` exactly, so it is a fixed sentence of ours.

    `problems` may say more, in any library's words. They are shown to the user and never recorded.
    """

    def __init__(self, reason: str, *, problems: Sequence[Problem] = (), metrics: Metrics | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.problems = problems
        self.metrics = metrics or {}


class Part(NamedTuple):
    """One file of a region. It is committed as `REGION/NAME` and one of the suffixes."""

    name: str
    suffixes: tuple[str, ...]


class Region:
    """The committed files of one region, by part."""

    def __init__(self, region_id: str, files: Files) -> None:
        self.id = region_id
        self.names: dict[str, str] = {}
        self._files = files

    def has(self, part: Part) -> bool:
        return part.name in self.names

    def read(self, part: Part) -> tuple[str, bytes]:
        """The part's file name and bytes."""
        if not self.has(part):
            raise RegionFailure(f"there is no {' or '.join(part.name + suffix for suffix in part.suffixes)}")
        name = self.names[part.name]
        return name, self._files[f"{self.id}/{name}"]


class _Weighed(Protocol):
    @property
    def nbytes(self) -> int: ...


@dataclass(frozen=True)
class Adapter[Truth: _Weighed]:
    """A built-in region task. Each function raises `RegionFailure` for a region that it cannot use."""

    metrics: Mapping[str, MetricTraits]
    truth_parts: tuple[Part, ...]
    prediction_parts: tuple[Part, ...]
    read_truth: Callable[[Region, Rules], Truth]
    inspect: Callable[[Region, Rules], str | None]
    """Finds the failures of a prediction that show without the truth. May return a warning."""
    measure: Callable[[Truth, Region, Rules], Metrics]


@dataclass(frozen=True, kw_only=True)
class Converted:
    data: bytes
    labels: tuple[str, ...]
    """What the region holds. That is part of a truth's secret."""
    form: str
    """How the file was understood, in a few words."""


@dataclass(frozen=True, kw_only=True)
class Converter:
    """For a task that takes one file a region, and commits it in a form of its own."""

    suffixes: tuple[str, ...]
    committed_as: str
    remedy: str
    convert: Callable[[str, bytes, Rules, bool], Converted]
    """From a file's name and bytes, the rules, and whether it is a truth. Raises `RegionFailure`."""


def regions_in(files: Files, items: Items, parts: Sequence[Part]) -> dict[str, Region]:
    """The regions that have files. Raises `Malformed` for a path that is not in the layout."""
    known = set(items.ids)
    part_of = {part.name + suffix: part.name for part in parts for suffix in part.suffixes}
    regions: dict[str, Region] = {}
    for path in files:
        region_id, _, name = path.partition("/")
        if region_id not in known or name not in part_of:
            raise Malformed(f"{path[:200]!r} is not a file of one of the benchmark's regions")
        region = regions.setdefault(region_id, Region(region_id, files))
        if region.names.setdefault(part_of[name], name) != name:
            raise Malformed(f"region {region_id} has its {part_of[name]} twice")
    return regions


def setting[T](value: T | None) -> T:
    """A rule that coherent rules of this task always have."""
    if value is None:
        raise Malformed("the rules lack a setting that their task needs")
    return value


def optional(module: str, purpose: str) -> Any:
    """A module of the `surfaces` extra."""
    try:
        return import_module(module)
    except ImportError as error:
        raise Unsupported(f"{purpose} needs the surfaces extra: pip install 'evalledger[surfaces]'") from error


@contextmanager
def enough_memory(region_id: str) -> Iterator[None]:
    """A larger machine could score the region, so running out of memory must not pass for its failure."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "can't start new thread" not in str(error):
            raise
        raise Unsupported(f"this machine has too little memory for region {region_id}") from error


class RegionScorer[Truth: _Weighed]:
    def __init__(self, adapter: Adapter[Truth], rules: Rules, items: Items, truth: Files) -> None:
        self._adapter, self._rules, self._items = adapter, rules, items
        self._primary = primary_of(rules)[0]
        self._regions = regions_in(truth, items, adapter.truth_parts)
        self._kept: dict[str, Truth] = {}
        room = TRUTH_KEPT_BYTES
        for region_id in items.ids:
            decoded = self._read_truth(region_id)
            if decoded.nbytes <= room:
                self._kept[region_id] = decoded
                room -= decoded.nbytes

    def score(self, candidate: Candidate) -> Scored:
        if candidate.attachments:
            raise Malformed(f"a report of the built-in {self._rules.task.name} scorer has no attachments")
        predicted = regions_in(candidate.predictions, self._items, self._adapter.prediction_parts)
        outcomes = {name: self._outcome(predicted[name]) if name in predicted else MISSING for name in self._items.ids}
        return Scored(aggregate(self._rules, outcomes, self._adapter.metrics))

    def _outcome(self, prediction: Region) -> Outcome:
        truth = self._kept[prediction.id] if prediction.id in self._kept else self._read_truth(prediction.id)
        try:
            with enough_memory(prediction.id):
                metrics = self._adapter.measure(truth, prediction, self._rules)
        except RegionFailure as failure:
            return Outcome("failed", failure.metrics, failure.reason)
        if metrics[self._primary] is None:
            return Outcome("failed", metrics, f"{self._primary} is undefined on this region")
        return Outcome("ok", metrics)

    def _read_truth(self, region_id: str) -> Truth:
        if region_id not in self._regions:
            raise Malformed(f"the truth lacks region {region_id}")
        try:
            with enough_memory(region_id):
                return self._adapter.read_truth(self._regions[region_id], self._rules)
        except RegionFailure as failure:
            raise Malformed(f"the truth of region {region_id} is broken: {failure.reason}") from failure
