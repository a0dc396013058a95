"""The scorer of task `scorer`: runs a scorer file on the rows that count."""

import threading
from collections.abc import Mapping
from hashlib import sha256
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from evalledger.schemas.errors import Malformed
from evalledger.schemas.report import Failure, Measurement
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.stats.blocks import MAX_BLOCKS
from evalledger.verify.stats.numeric import Flags, Floats
from evalledger.verify.tasks.interface import Candidate, Files, MetricTraits, Scored
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.scorer.measures import WHOLE_SET_BLOCKS, ScorerSums, WholeSet
from evalledger.verify.tasks.scorer.program import Fault, Program, ScorerError
from evalledger.verify.tasks.tables.paired import Paired
from evalledger.verify.tasks.tables.records import read_array
from evalledger.verify.tasks.tables.rows import ScoredRows, phases
from evalledger.verify.tasks.tables.settled import SettledTable, read_truth, refuse_unknown
from evalledger.verify.tasks.tables.task import ANSWERS, Columns

FAILED = "scorer-failed"
STOPPED = "scorer-stopped"
WHOLE_SET = "*"
"""The id of a failure that is no one item's."""

_LIMITS = (Fault.LOOPED, Fault.MEMORY)
_REASONS = {
    Fault.RAISED: "raised an error",
    Fault.REJECTED: "did not accept the answer",
    Fault.NOT_FINITE: "returned a number that is not finite",
    Fault.MODULE: "imported a module that is not there",
    Fault.OUTSIDE: "asked for a file, the network, a clock or randomness",
}
_KEPT_BYTES = 64 << 20
# `evaluate` tries every submission before it writes anything, and then scores it.
_kept: WeakKeyDictionary[Program, dict[bytes, Floats]] = WeakKeyDictionary()
_keeping = threading.Lock()


class FileScorer:
    def __init__(
        self,
        rules: Rules,
        items: Items,
        truth: Files,
        columns: Columns,
        metrics: Mapping[str, MetricTraits],
        program: Program,
    ) -> None:
        self._rules, self._items, self._names, self._program = rules, items, list(metrics), program
        table, layout = read_truth(rules, columns, truth, len(items))
        data = table.read(ANSWERS)
        self._truths, self._digest = _answers({ANSWERS: data}, len(items), table.absent), sha256(data).digest()
        self._is_whole_set = "score" in program.contract.functions
        self._rows = phases(rules, metrics, items, layout, WHOLE_SET_BLOCKS if self._is_whole_set else MAX_BLOCKS)

    def score(self, candidate: Candidate) -> Scored:
        refuse_unknown(candidate.attachments, [])
        answers, missing = read_predictions(self._items, candidate.predictions)
        rows = self._rows[candidate.final]
        if not rows.n or (missing is not None and not rows.missing_is_wrong and rows.pick(missing).any()):
            return Scored(self._without_score(rows, missing))
        # Only these rows are shown to the scorer, so that no failure on the others can tell of them.
        places = rows.pick(np.arange(len(answers))).tolist()
        empty = _empty_like(answers, self._program)
        given = [empty if missing is not None and missing[at] else answers[at] for at in places]
        try:
            if failure := check_answers(self._program, self._items, answers, missing):
                return self._failed(rows, failure, FAILED, f"the item {failure.id!r}: {failure.reason}")
            paired = self._paired([self._truths[at] for at in places], given, rows, candidate.predictions)
            return Scored(rows.measure(paired, missing, self._names))
        except ScorerError as error:
            item = self._items.ids[places[error.index]] if error.step == "item" and error.index is not None else None
            note = f"the item {item!r}: {error}" if item else str(error)
            is_stopped = error.kind in (*_LIMITS, Fault.NOT_FINITE, Fault.OUTSIDE)
            return self._failed(rows, _failure(error, item), STOPPED if is_stopped else FAILED, note)

    def _paired(self, truths: list[Any], given: list[Any], rows: ScoredRows, files: Files) -> Paired:
        if self._is_whole_set:
            return WholeSet.of(self._program, truths, given)
        key = sha256(self._digest + (b"" if rows.positions is None else rows.positions.tobytes()))
        for name in sorted(files):
            key.update(sha256(files[name]).digest())
        with _keeping:
            kept = _kept.setdefault(self._program, {})
            values = kept.get(key.digest())
        if values is None:
            values = self._program.items(truths, given)
            with _keeping:
                kept[key.digest()] = values
                while sum(each.nbytes for each in kept.values()) > _KEPT_BYTES:
                    del kept[next(iter(kept))]
        return ScorerSums.of(self._program, values)

    def _without_score(self, rows: ScoredRows, missing: Flags | None) -> Measurement:
        measurement = rows.measure(None, missing, self._names)
        assert self._rules.primary_metric is not None
        if rows.n:
            measurement.estimate = measurement.metrics[measurement.metric] = self._rules.primary_metric.failure_value
        return measurement

    def _failed(self, rows: ScoredRows, failure: Failure, reason: str, note: str) -> Scored:
        """Always one failure, since their number is public and could otherwise spell out answers."""
        measurement = self._without_score(rows, None)
        measurement.failures = [failure]
        return Scored(measurement, reasons=[reason], notes=[note])


def read_predictions(items: Items, files: Files) -> tuple[list[Any], Flags | None]:
    missing = SettledTable(files, len(items), [ANSWERS], absent="missing.npy").absent
    return _answers(files, len(items), missing), missing


def check_answers(program: Program, items: Items, answers: list[Any], missing: Flags | None) -> Failure | None:
    """The first answer that `check` does not accept. Raises `ScorerError` if `check` cannot finish."""
    places = range(len(answers)) if missing is None else np.flatnonzero(~missing).tolist()
    errors = program.check(answers[at] for at in places)
    return _failure(errors[0], items.ids[places[errors[0].index or 0]]) if errors else None


def _answers(files: Files, n: int, absent: Flags | None) -> list[Any]:
    answers = read_array(files, ANSWERS, n)
    if absent is not None and any(answers[at] is not None for at in np.flatnonzero(absent).tolist()):
        raise Malformed(f"{ANSWERS} does not hold null for an item that is flagged as absent")
    return answers


def _empty_like(answers: list[Any], program: Program) -> Any:
    """What stands in for a missing answer: empty text, or an empty list or object if the others are such."""
    first = next((each for each in answers if each is not None), "")
    if isinstance(first, dict):
        return dict.fromkeys(first, "") if program.contract.columns else {}
    return [] if isinstance(first, list) else ""


def _failure(error: ScorerError, item: str | None) -> Failure:
    """An audit compares this exactly. So it has no word of the scorer's own, nor the place at which a limit was met."""
    if error.kind in _LIMITS:
        return Failure(WHOLE_SET, "failed", "the scorer ran past its limits on work or memory")
    place = f"line {error.line} of the scorer" if error.line else "the scorer"
    return Failure(item or WHOLE_SET, "failed", f"{place} {_REASONS.get(error.kind, 'returned a wrong kind of value')}")
