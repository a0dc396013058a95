"""Timestamps for entries, and the refusal of a clock that has jumped.

Time never decreases on a timeline, so one wrong date in the future stays with it for good.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from time import monotonic

from evalledger.ledger.store.database import Database
from evalledger.schemas.entries import LEDGER_SUBJECT, Body, Close, Reveal, Score, TruthSeal
from evalledger.schemas.errors import Refused
from evalledger.schemas.primitives import format_time
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.codec import subject_of, timeline_of

MAX_LEAP = timedelta(days=366)
MAX_LEAP_ACROSS_DEADLINE = timedelta(days=27)
"""Just short of a clock that is set to the wrong month."""
WINDING_UP = timedelta(days=14)
"""For so long after its deadline, ending a benchmark is what one expects, however quiet it has been."""
CONFIRM_CLOCK = "LEDGER_CONFIRM_CLOCK"

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


class AcceptedClock:
    """A clock that was accepted at some moment. Time that the process has lived through since then is no leap."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._accepted, self._since = clock, clock(), monotonic()

    def __call__(self) -> datetime:
        return self._clock()

    def expected(self) -> datetime:
        return self._accepted + timedelta(seconds=monotonic() - self._since)


def timeline_for(state: BenchmarkState) -> str:
    return timeline_of(subject_of(state.rules.id), state.rules.rules_version)


class ClockReading:
    """One reading of the clock, checked against the log as it was before the entries that get this time."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._now = database, clock()
        self._text = format_time(self._now)
        self._expected = format_time(clock.expected()) if isinstance(clock, AcceptedClock) else ""
        self._latest = database.last_time()
        self._last: dict[str, str] = {}

    def time_on(self, timeline: str) -> str:
        return max(self._text, self._last_on(timeline))

    def require_plausible(self, timeline: str, state: BenchmarkState | None, body: Body) -> None:
        """Raise `Refused` if this entry would make a doubtful date final. `state` is its benchmark's."""
        # The date of another benchmark's entry is no evidence here: it may come from the same wrong clock.
        last = self._last_on(timeline)
        self._require_no_leap(max(last, self._latest), last, self._at_stake(timeline, state, body))

    def require_plausible_for_all(self) -> None:
        self._require_no_leap(self._latest, self._latest, self._benchmarks())

    def _require_no_leap(self, latest: str, last: str, benchmarks: Iterable[BenchmarkState]) -> None:
        if self._is_beyond(latest, MAX_LEAP):
            self._ask(f"more than a year after the last entry ({latest[:10]})")
        if self._is_beyond(last, MAX_LEAP_ACROSS_DEADLINE):
            since = max(last, self._expected)
            if ended := [each.rules.id for each in benchmarks if each.is_closed(self._text) > each.is_closed(since)]:
                self._ask(f"a leap from {since[:10]} that would close {', '.join(ended)} for good")

    def _is_beyond(self, time: str, leap: timedelta) -> bool:
        return bool(time) and self._now - datetime.fromisoformat(max(time, self._expected)) > leap

    def _ask(self, doubt: str) -> None:
        if not os.environ.get(CONFIRM_CLOCK):
            remedy = f"If the clock is right, run the command again with {CONFIRM_CLOCK}=1 in the environment."
            raise Refused("clock-leap", f"the clock says {self._now:%Y-%m-%d}, {doubt}", remedy)

    def _at_stake(self, timeline: str, state: BenchmarkState | None, body: Body) -> Iterator[BenchmarkState]:
        if state and not self._winds_up(state, body):
            yield state
        if timeline == LEDGER_SUBJECT:
            own = state.rules.id if state else None
            yield from (each for each in self._benchmarks() if timeline_for(each) == timeline and each.rules.id != own)

    def _winds_up(self, state: BenchmarkState, body: Body) -> bool:
        ends = isinstance(body, (Close, Score, Reveal)) or (isinstance(body, TruthSeal) and state.rules.prospective)
        return ends and not (state.closes_at and self._now - datetime.fromisoformat(state.closes_at) > WINDING_UP)

    def _benchmarks(self) -> Iterator[BenchmarkState]:
        for entry in self._database.publications():
            if state := self._database.state_for(subject_of(entry.body.rules.id)):
                yield state

    def _last_on(self, timeline: str) -> str:
        if timeline not in self._last:
            self._last[timeline] = self._database.last_time(timeline)
        return self._last[timeline]
