"""Work out which entries an anchor must cover, so that no fork of the log can give other standings."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from evalledger.schemas.entries import Reveal, Score
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.tasks.registry import task_of


class Mark(NamedTuple):
    """An entry's place, kind and date."""

    entry: int
    kind: str
    time: str


class Cover(NamedTuple):
    """The coverage an anchor needs: the first `size` entries and, if a deadline was the close, proof it passed."""

    size: int
    deadline: str | None = None
    first_after: int | None = None
    """The benchmark's first entry from the deadline on."""

    def is_met(self, size: int, seen_at: float) -> bool:
        """Whether a checkpoint of `size` entries will do, if it was seen at this POSIX time."""
        if size < self.size:
            return False
        if self.deadline is None or (self.first_after is not None and size > self.first_after):
            return True
        # No grace here: a history could part from this one in the last minutes, with a rival's submission in it.
        return seen_at >= datetime.fromisoformat(self.deadline).timestamp()


def cover_of(state: BenchmarkState, marks: Sequence[Mark], time: str) -> Cover:
    """The coverage needed as of `time`. `marks` are the benchmark's entries, oldest first.

    Kinds are exempted by name, so a kind that is added later needs cover.
    """
    exempt = {Reveal.kind, *([Score.kind] if task_of(state.rules).recomputed != "aggregate" else [])}
    last = next(mark.entry for mark in reversed(marks) if mark.kind not in exempt)
    decisive = [mark.entry for mark in (closing_entry(state), shut_out_by(state)) if mark]
    size, deadline = max([last, *decisive]) + 1, state.closes_at
    if deadline is None or closing_entry(state) or not state.is_closed(time):
        return Cover(size)
    return Cover(size, deadline, next((mark.entry for mark in marks if mark.time >= deadline), None))


def closing_entry(state: BenchmarkState) -> Mark | None:
    """The close, or a reveal that stands in for it. None while the benchmark is open, or if its deadline came first."""
    entry = state.close or state.reveal
    if entry is None or (state.closes_at and entry.time >= state.closes_at):
        return None
    return Mark(entry.index, entry.body.kind, entry.time)


def shut_out_by(state: BenchmarkState) -> Mark | None:
    """The first final score or reveal, if it left a hash-only submission unopened, and so unranked for good."""
    if all(each.opening == "held" for each in state.submissions.values()):
        return None
    finals = (score for each in state.submissions.values() for score in each.scores if score.body.final)
    entries = (*finals, *([state.reveal] if state.reveal else []))
    return min((Mark(entry.index, entry.body.kind, entry.time) for entry in entries), default=None)
