"""A benchmark's timeline: its events in log order, with runs of similar events merged."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from evalledger.ledger.present.phrases import counted, label, moment, signer
from evalledger.schemas import entries
from evalledger.schemas.entries import Opened, Rotation
from evalledger.schemas.errors import listed
from evalledger.verify.audit.anchor_dates import Dating
from evalledger.verify.lifecycle.state import BenchmarkState, Phase
from evalledger.verify.record.codec import Entry

MAX_UNMERGED = 12
"""Commits and scores are always merged. Other kinds in `_RUNS` are merged when there are more than this."""

_NAMES_SHOWN = 5
_RUNS = {
    "commit": ("submission", "committed"),
    "scoring": ("score", "recorded"),
    "withdrawal": ("submission", "withdrawn"),
    "disqualification": ("submission", "disqualified"),
    "late-opening": ("submission", "opened too late to rank"),
    "anchor": ("anchor", "recorded"),
    "rotation": ("key rotation", "recorded"),
}
_METHODS = {"rfc3161": "Timestamped by", "witness": "Cosigned by", "git": "Pushed to git as"}


class TimedAnchor(NamedTuple):
    dating: Dating
    time: str | None


@dataclass(frozen=True, kw_only=True)
class Event:
    kind: str
    title: str
    detail: str = ""
    entry: int | None = None
    time: str | None = None
    last_entry: int | None = None
    last_time: str | None = None
    quote: str | None = None
    """Someone's own words."""


def timeline(
    state: BenchmarkState, phase: Phase, anchors: Sequence[TimedAnchor], others: Sequence[Entry[Opened | Rotation]] = ()
) -> list[Event]:
    """`others` are entries that the state does not keep. A late opening that is not among them is told undated."""
    covering = [_anchor(each) for each in anchors if each.dating.size > state.publication.index]
    rotations = [each for each in others if isinstance(each.body, Rotation) and each.index > state.publication.index]
    openings = {each.body.submission: each for each in others if isinstance(each.body, Opened)}
    events = [*map(_event, [*state.events, *rotations]), *_of_submissions(state, openings), *covering]
    events.sort(key=lambda each: each.entry or math.inf)
    in_runs = {"commit", "scoring"}
    in_runs |= {kind for kind in _RUNS if sum(each.kind == kind for each in events) > MAX_UNMERGED}
    ended, deadline = state.close or state.reveal, state.closes_at
    if deadline and phase in ("closed", "revealed") and not (ended and ended.time < deadline):
        # Only what is known to be earlier is put before the deadline.
        place = max((at for at, each in enumerate(events) if each.time and each.time < deadline), default=0)
        passed = Event(kind="milestone", title="Deadline passed", detail="No later submission ranks.", time=deadline)
        events.insert(place + 1, passed)
    told: list[Event] = []
    for gathered, stretch in groupby(events, lambda each: each.kind in in_runs):
        told += (_runs if gathered else iter)(stretch)
    return [*told, *_still_to_come(state, phase)]


def _at(entry: Any, kind: str, title: str, detail: str = "", quote: str | None = None) -> Event:
    """An event at the index and time of `entry`, if that is known."""
    index, time = (entry.index, entry.time) if entry else (None, None)
    return Event(kind=kind, title=title, detail=detail, entry=index, time=time, quote=quote)


def _event(entry: Entry[Any]) -> Event:
    milestone, mishap = partial(_at, entry, "milestone"), partial(_at, entry, "mishap")
    match entry.body:
        case entries.Publication():
            return milestone("Rules published", "Items, metric and settings are fixed from here on.")
        case entries.TruthSeal(commitment=commitment):
            return milestone("Truth sealed", f"The answers are fixed by the commitment {commitment[:16]}…")
        case entries.Amendment(reason=reason):
            return mishap("Truth corrected", "The earlier truth and its standings stay on record.", reason)
        case entries.Link(benchmark=other):
            return mishap(f"Same answers as {other}", "Its scores count as feedback here too.")
        case entries.Extension(closes_at=closes_at, reason=reason):
            return mishap("Deadline extended", f"To {moment(closes_at)}.", reason)
        case entries.Close():
            return milestone("Submissions closed", "No later submission ranks.")
        case entries.Disclosure(reason=reason, occurred_at=occurred_at, recipient=recipient):
            since = f"from {moment(occurred_at)} on" if occurred_at else "after this"
            detail = f"{f'To {recipient} alone. ' if recipient else ''}Nothing committed {since} counts as blind."
            return mishap("Truth disclosed", detail, reason)
        case entries.Reveal(custody=custody):
            detail = "Truth, predictions and full reports are public."
            if custody:
                detail += f" Attestation of custody by {custody.by}, which is their word and not proof:"
            return milestone("Truth revealed", detail, custody.statement if custody else None)
        case entries.Rotation(key=key):
            return _at(entry, "rotation", "Key rotated", f"Both keys signed the handover to {signer(key)}.")
    raise AssertionError(f"no words for an entry of kind {entry.body.kind}")


def _of_submissions(state: BenchmarkState, openings: dict[int, Entry[Any]]) -> Iterator[Event]:
    for each in state.submissions.values():
        name = label(each.name, each.index, each.replaced_by)
        yield _at(each, "commit", name)
        if each.opening == "too-late":
            detail = "It followed a final score or the reveal."
            yield _at(openings.get(each.index), "late-opening", f"{name} opened too late to rank", detail)
        yield from (_at(score, "scoring", "") for score in each.scores)
        for kind, entry in (("withdrawal", each.withdrawal), ("disqualification", each.disqualification)):
            if entry:
                yield _at(entry, kind, f"{name} {_RUNS[kind][1]}", quote=entry.body.reason)


def _anchor(anchor: TimedAnchor) -> Event:
    dating = anchor.dating
    when = f", dated no later than {moment(dating.latest)}" if dating.latest else ""
    trust = f"It is {'' if dating.trusted else 'not '}among the parties trusted for this page."
    trust = "It can be looked up, and proves no time." if dating.method == "git" else trust
    detail = f"{_METHODS[dating.method]} {dating.by}{when}. {trust}"
    title = f"Entries up to {dating.size - 1} anchored"
    return Event(kind="anchor", title=title, detail=detail, entry=dating.entry, time=anchor.time)


def _runs(stretch: Iterator[Event]) -> Iterator[Event]:
    by_kind: dict[str, list[Event]] = {}
    for each in stretch:
        by_kind.setdefault(each.kind, []).append(each)
    for kind, run in by_kind.items():
        (noun, verb), first, last = _RUNS[kind], run[0], run[-1]
        detail = f"The last: {last.title}. {last.detail}" if kind == "anchor" else ""
        if kind == "commit":
            detail = listed([each.title for each in run], _NAMES_SHOWN)
        title = f"{counted(len(run), noun)} {verb}"
        yield replace(first, title=title, detail=detail, quote=None, last_entry=last.entry, last_time=last.time)


def _still_to_come(state: BenchmarkState, phase: Phase) -> Iterator[Event]:
    if phase in ("published", "open") and state.closes_at:
        yield Event(kind="pending", title="Deadline, still to come", time=state.closes_at)
    if not state.is_public:
        yield _at(None, "pending", "Reveal, still to come", "Only then can anyone else recompute the scores.")
