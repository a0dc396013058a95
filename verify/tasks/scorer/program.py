"""A scorer file as the rest of the product calls it, and the runner that a caller supplies to execute it.

    program = Program(source, runner, {"case": "keep"})
    values = program.items(truths, predictions)
    (result,) = program.metrics([values.sum(axis=0).tolist()])

Every call starts a fresh interpreter and loads the file again, so no call can affect another, and any may come from any
thread. That costs tens of milliseconds: pass whole batches. Truths and predictions are JSON values.
"""

import base64
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from evalledger.schemas.errors import EvalLedgerError
from evalledger.verify.tasks.interface import Runner

GUEST_VERSION = "cpython-3.15/1"
"""What the rules call the WebAssembly guest. It changes with anything that could move a score."""

# Limits apply to each request, so small requests stop an endless loop soon, however many items there are.
_REQUEST_CHARACTERS = 8192
_METADATA = re.compile(r"(?m)^# /// script\n((?:^#(?: .*)?\n)+?)^# ///$")

type Role = Literal["truth", "predictions"]


class Fault(StrEnum):
    """The ways in which a scorer can fail. No value is the scorer's own text, so any may go on the record."""

    RAISED = "raised"
    REJECTED = "rejected"
    """`check` did not accept a prediction."""
    NOT_FINITE = "not-finite"
    SHAPE = "shape"
    """The file, or what a function returned, does not follow the contract."""
    SETTING = "setting"
    """A given setting is unknown, or of the wrong type."""
    MODULE = "module"
    """It imports a module that is not there."""
    LOOPED = "looped"
    MEMORY = "memory"
    OUTSIDE = "outside"
    """It asked for a file, the network, a clock or randomness."""


class ScorerError(EvalLedgerError):
    """A failure of the scorer's code. The message may quote the truth, unless `is_public`."""

    code = "scorer"

    def __init__(
        self, kind: Fault, message: str, *, step: str, index: int | None = None, line: int | None = None, text: str = ""
    ) -> None:
        place = f"line {line} of the scorer ({text})" if line else "the scorer"
        super().__init__(f"{place}: {message}")
        self.kind = kind
        self.message = message
        self.step = step
        """`load`, `read truth`, `read predictions`, `check`, `item`, `metrics` or `score`."""
        self.index = index
        """The position in the batch, from 0, of the item or the vector of sums."""
        self.line = line
        """The scorer's own line, from 1. None if the interpreter was stopped in a way that leaves no trace."""
        self.text = text
        """The source of that line."""

    @property
    def is_public(self) -> bool:
        """Whether the call saw no truth, so that a participant may be told the message, the line and the index."""
        return self.step in ("load", "read predictions", "check")

    @property
    def fails_submission(self) -> bool:
        """Whether an answer can be the cause, so that one submission fails. If not, the scorer itself is broken."""
        broken = self.kind in (Fault.MODULE, Fault.OUTSIDE, Fault.SETTING, Fault.SHAPE)
        return not broken and self.step not in ("load", "read truth")


class Stopped(Exception):
    """A runner's word that the interpreter died while it handled the request at `position`."""

    def __init__(self, kind: Fault, message: str, position: int) -> None:
        super().__init__(message)
        self.kind, self.message, self.position = kind, message, position


@dataclass(frozen=True, kw_only=True)
class Contract:
    """What a scorer declares, once the given settings are applied."""

    metrics: dict[str, Literal["higher", "lower"]]
    """In the file's order. The first ranks."""
    settings: dict[str, Any]
    """Every setting, with the value in force."""
    columns: tuple[str, ...] | dict[str, tuple[str, ...]] | None
    """`COLUMNS`: a list of names, or such a list for each role."""
    functions: frozenset[str]
    """Either `item` and `metrics`, or `score`; and perhaps `read` and `check`."""
    tables: bool = False
    """`TABLES`: CSV files and other tables go to the usual reader, and not to `read`."""
    sparse: bool = False
    """`SPARSE`: in this field a file leaves out the items for which it has nothing, so `missing` is `wrong`."""


class _Failure(msgspec.Struct, kw_only=True):
    kind: Fault
    message: str
    line: int | None = None
    index: int | None = None


class _Reply(msgspec.Struct, kw_only=True):
    value: Any = None
    failure: _Failure | None = None


class Program:
    """A loaded scorer. Loading, and every method, raises `ScorerError`.

    `settings` replace the file's defaults straight after it assigns `SETTINGS`, so `METRICS` may depend on them.
    Text given for a setting whose default is not text is read as JSON, which suits `--set KEY=VALUE`.
    """

    def __init__(self, source: str, runner: Runner, settings: Mapping[str, Any] | None = None) -> None:
        self.source, self.runner = source, runner
        self._load = {"call": "load", "source": source, "settings": dict(settings or {})}
        self.contract: Contract = self._checked("load", self._run("load", [])[0], Contract)

    def read(self, data: bytes, role: Role) -> dict[str, Any]:
        """`read(data, role)`: each item's value by its id, in the scorer's order. Whole-number ids become text."""
        step = f"read {role}"
        request = {"call": "read", "data": base64.b64encode(data).decode(), "role": role}
        found: dict[str, Any] = self._checked(step, self._run(step, [json.dumps(request)])[1], dict[str, Any])
        return found

    def check(self, predictions: Iterable[Any]) -> list[ScorerError]:
        """An error for each prediction that `check` rejects, by raising or by returning a reason or False."""
        if "check" not in self.contract.functions:
            return []
        replies = self._each("check", ([prediction] for prediction in predictions))
        return [self._error("check", reply.failure, index) for index, reply in enumerate(replies) if reply.failure]

    def items(self, truths: Iterable[Any], predictions: Iterable[Any]) -> NDArray[np.float64]:
        """`item(truth, prediction)` for each pair: a row of finite numbers an item. The first failure is raised."""
        rows = self._checked("item", self._rows("item", zip(truths, predictions, strict=True)), list[list[float]])
        for index, row in enumerate(rows):
            if len(row) != len(rows[0]):
                message = f"item() returned {len(row)} numbers here, and {len(rows[0])} for the first item"
                raise ScorerError(Fault.SHAPE, message, step="item", index=index)
        return np.array(rows, dtype=np.float64).reshape(len(rows), len(rows[0]) if rows else 0)

    def metrics(self, sums: Iterable[Sequence[float]]) -> list[dict[str, float] | ScorerError]:
        """`metrics(sums)` for each vector: every declared metric, or the error, since a resample may have no value."""
        replies = self._each("metrics", ([[float(number) for number in vector]] for vector in sums))
        return [
            self._error("metrics", reply.failure, index) if reply.failure else self._scores("metrics", reply.value)
            for index, reply in enumerate(replies)
        ]

    def score(self, truths: Iterable[Any], predictions: Iterable[Any]) -> dict[str, float]:
        """`score(truths, predictions)`, on two lists in the same order: every declared metric."""
        request = {"call": "score", "rows": [[list(truths), list(predictions)]]}
        return self._scores("score", self._run("score", [json.dumps(request)])[1])

    def _scores(self, step: str, value: Any) -> dict[str, float]:
        scores: dict[str, float] = self._checked(step, value, dict[str, float])
        if scores.keys() != self.contract.metrics.keys():
            raise _garbled(step)
        return scores

    def _each(self, step: str, rows: Iterable[Any]) -> list[_Reply]:
        replies: list[_Reply] = self._checked(step, self._rows(step, rows), list[_Reply])
        return replies

    def _rows(self, step: str, rows: Iterable[Any]) -> list[Any]:
        """One result for each row of arguments."""
        encoded = list(map(json.dumps, rows))
        spans = list(_spans(encoded))

        def request(span: range) -> str:
            return f'{{"call":"{step}","start":{span.start},"rows":[{",".join(encoded[span.start : span.stop])}]}}'

        def narrow(position: int) -> tuple[int | None, str | None]:
            span = spans[position]
            if len(span) > 1:
                try:
                    self.runner.run([json.dumps(self._load), *(request(range(at, at + 1)) for at in span)])
                except Stopped as stop:
                    span = span[stop.position - 1 : stop.position] if stop.position else span
            return (span.start, request(span)) if len(span) == 1 else (None, None)

        parts = self._checked(step, self._run(step, list(map(request, spans)), narrow)[1:], list[list[Any]])
        if list(map(len, parts)) != list(map(len, spans)):
            raise _garbled(step)
        return [result for part in parts for result in part]

    def _run(
        self, step: str, requests: list[str], narrow: Callable[[int], tuple[int | None, str | None]] | None = None
    ) -> list[Any]:
        """The values of loading and of each request. `narrow` finds the item at which a request was stopped."""
        requests = [json.dumps(self._load), *requests]
        try:
            texts = self.runner.run(requests)
        except Stopped as stop:
            index, culprit = None, requests[stop.position] if stop.position else None
            if stop.position and narrow:
                index, culprit = narrow(stop.position - 1)
            line = None
            if stop.kind is Fault.LOOPED and (culprit or not stop.position):
                line = self._looping_line([requests[0], culprit] if culprit else requests[:1])
            failure = _Failure(kind=stop.kind, message=stop.message, line=line)
            raise self._error(step if stop.position else "load", failure, index) from None
        values: list[Any] = []
        for text in texts:
            reply = _decode(step, text)
            if reply.failure:
                raise self._error(step if values else "load", reply.failure, reply.failure.index)
            values.append(reply.value)
        if len(values) != len(requests):
            raise _garbled(step)
        return values

    def _looping_line(self, requests: list[str]) -> int | None:
        """A stopped interpreter tells nothing, so the last request runs again and is interrupted from within."""
        try:
            replies = self.runner.run([*requests[:-1], '{"watch":true,' + requests[-1][1:]])
            failure = _decode("load", replies[-1]).failure if replies else None
        except Stopped, ScorerError:
            return None
        return failure.line if failure else None

    def _error(self, step: str, failure: _Failure, index: int | None) -> ScorerError:
        lines = re.split(r"\r\n|\r|\n", self.source)
        line = failure.line if failure.line and 0 < failure.line <= len(lines) else None
        text = lines[line - 1].strip()[:200] if line else ""
        return ScorerError(failure.kind, failure.message[:1000], step=step, index=index, line=line, text=text)

    @staticmethod
    def _checked(step: str, value: Any, kind: Any) -> Any:
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError, UnicodeError:
            raise _garbled(step) from None


def dependencies(source: str) -> tuple[str, ...]:
    """The requirements that a scorer declares (PEP 723), read without running it. With any, it must run natively."""
    blocks = _METADATA.findall(source.removeprefix("\ufeff").replace("\r\n", "\n"))
    try:
        if len(blocks) > 1:
            raise ValueError("there is more than one")
        content = "\n".join(line[2:] for block in blocks for line in block.split("\n"))
        return msgspec.convert(tomllib.loads(content).get("dependencies", ()), tuple[str, ...])
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ScorerError(Fault.SHAPE, f"its `# /// script` block is not valid: {error}", step="load") from None


def _spans(encoded: list[str]) -> Iterator[range]:
    start = size = 0
    for stop, row in enumerate(encoded, 1):
        size += len(row)
        if size >= _REQUEST_CHARACTERS or stop == len(encoded):
            yield range(start, stop)
            start, size = stop, 0


def _decode(step: str, text: str) -> _Reply:
    """The scorer shares an interpreter with the driver, so a reply is not trusted. This parser takes no NaN."""
    try:
        return msgspec.json.decode(text, type=_Reply)
    except msgspec.DecodeError, RecursionError, UnicodeError:
        raise _garbled(step) from None


def _garbled(step: str) -> ScorerError:
    return ScorerError(Fault.SHAPE, "it gave a result that cannot be read", step=step)
