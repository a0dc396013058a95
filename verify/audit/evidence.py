"""Compare the operator's dates with trusted anchors, to find backdated, postdated and unconfirmed entries."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import accumulate

from evalledger.schemas.entries import Extension
from evalledger.verify.audit.anchor_dates import Dating
from evalledger.verify.audit.cover import Mark, closing_entry, cover_of, shut_out_by
from evalledger.verify.lifecycle.state import BenchmarkState

CLOCK_GRACE = timedelta(minutes=10)
"""How far an honest operator's clock may be off."""


def backdated(state: BenchmarkState, datings: Iterable[Dating]) -> Iterator[int]:
    """The entries that claim to be in time for a deadline, yet follow a trusted anchor dated after it."""
    if (deadline := state.rules.closes_at) is None:
        return
    trusted = [(dating.entry, dating.earliest) for dating in datings if dating.trusted and dating.earliest]
    reached = list(accumulate((earliest for _, earliest in trusted), max))

    def follows(index: int, deadline: str) -> bool:
        before = bisect_left(trusted, (index,))
        return before > 0 and not _by(reached[before - 1], deadline)

    for event in state.events:
        if isinstance(event.body, Extension):
            if follows(event.index, deadline):
                yield event.index
            deadline = event.body.closes_at
    if trusted:
        yield from (index for index, each in state.submissions.items() if not each.late and follows(index, deadline))


def postdated(marks: Sequence[Mark], datings: Iterable[Dating]) -> Iterator[tuple[Mark, str]]:
    """The entries that are dated after a trusted anchor shows them to have existed, each with that anchor's time."""
    bounds = sorted((dating.size, dating.latest) for dating in datings if dating.trusted and dating.latest)
    soonest = list(accumulate((latest for _, latest in reversed(bounds)), min))[::-1]
    for mark in marks:
        covering = bisect_left(bounds, (mark.entry + 1,))
        if covering < len(bounds) and not _by(mark.time, soonest[covering]):
            yield mark, soonest[covering]


def anchored_size(state: BenchmarkState, datings: Iterable[Dating]) -> int:
    """How many entries are shown to be older than the close, the first deadline and every disclosure of the truth."""
    return 0 if state.rules.visibility == "public" else _size_in_time(state, datings)


def rests_on_own_clock(state: BenchmarkState, marks: Sequence[Mark], datings: Sequence[Dating], time: str) -> bool:
    """Whether a date that decides who ranks is borne out by no trusted anchor. `marks` are needed only with one."""
    closed, closing = state.is_closed(time), closing_entry(state)
    if state.rules.visibility == "public" and not closed:
        return False
    # What follows a closing entry is late by its place in the log, whatever its date.
    last = max((index for index in state.submissions if closing is None or index < closing.entry), default=-1)
    if last >= _size_in_time(state, datings):
        return True
    spans = [(each.size, each.earliest, each.latest) for each in datings if each.trusted]
    dated = [(size, earliest, latest) for size, earliest, latest in spans if earliest and latest]
    for mark in filter(None, (closing, shut_out_by(state))):
        if not any(size > mark.entry and _by(latest, mark.time) for size, _, latest in dated):
            return True
    if closing or not closed:
        return False
    if not dated:
        return True
    passed = cover_of(state, marks, time)._replace(size=last + 1)
    return not any(passed.is_met(size, datetime.fromisoformat(earliest).timestamp()) for size, earliest, _ in dated)


def _size_in_time(state: BenchmarkState, datings: Iterable[Dating]) -> int:
    size = max((dating.size for dating in datings if _in_time(state, dating)), default=0)
    return min(size, state.close.index) if state.close else size


def _in_time(state: BenchmarkState, dating: Dating) -> bool:
    if not dating.trusted:
        return False
    assert dating.earliest is not None and dating.latest is not None  # noqa: PT018
    # These two are not readings of the operator's clock, and so have no grace.
    if any(limit is not None and dating.latest >= limit for limit in (state.rules.closes_at, state.leaked_at)):
        return False
    if (closing := closing_entry(state)) and not _by(dating.latest, closing.time):
        return False
    if (exposure := state.first_exposure) is None:
        return True
    # Where the two clocks are close the hash chain decides: a disclosure that chains to the anchor came after it.
    chained = dating.entry < exposure.index and _by(dating.earliest, exposure.time)
    return dating.size <= exposure.index and (dating.latest < exposure.time or chained)


def _by(time: str, limit: str) -> bool:
    """Whether `time` is no later than `limit`, within the grace."""
    return time <= limit or datetime.fromisoformat(time) - datetime.fromisoformat(limit) <= CLOCK_GRACE
