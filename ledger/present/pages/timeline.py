"""A benchmark's entries as a story, in the log's order. Runs of like entries are told as one."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from evalledger.ledger.present.phrases import counted, label, moment
from evalledger.schemas.entries import (
    Amendment,
    Close,
    Disclosure,
    Extension,
    Link,
    Opened,
    Publication,
    Reveal,
    Rotation,
    TruthSeal,
)
from evalledger.verify.audit.anchor_dates import Dating
from evalledger.verify.lifecycle.state import BenchmarkState, Phase
from evalledger.verify.record.codec import Entry

MAX_TOLD_SINGLY = 12
"""With more than this of any other kind in `_RUNS`, they too are told in runs."""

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


class Moment(NamedTuple):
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
) -> list[Moment]:
    """`others` are entries that the state does not keep. A late opening that is not among them is told undated."""
    covering = [_anchor(each) for each in anchors if each.dating.size > state.publication.index]
    rotations = [each for each in others if isinstance(each.body, Rotation) and each.index > state.publication.index]
    openings = {each.body.submission: each for each in others if isinstance(each.body, Opened)}
    moments = [*map(_event, [*state.events, *rotations]), *_of_submissions(state, openings), *covering]
    moments.sort(key=lambda each: each.entry or math.inf)
    in_runs = {"commit", "scoring"}
    in_runs |= {kind for kind in _RUNS if sum(each.kind == kind for each in moments) > MAX_TOLD_SINGLY}
    ended, deadline = state.close or state.reveal, state.closes_at
    if deadline and phase in ("closed", "revealed") and not (ended and ended.time < deadline):
        # Only what is known to be earlier is put before the deadline.
        place = max((at for at, each in enumerate(moments) if each.time and each.time < deadline), default=0)
        moments.insert(place + 1, Moment("milestone", "Deadline passed", "No later submission ranks.", time=deadline))
    told: list[Moment] = []
    for gathered, stretch in groupby(moments, lambda each: each.kind in in_runs):
        told += (_runs if gathered else iter)(stretch)
    return [*told, *_still_to_come(state, phase)]


def _event(entry: Entry[Any]) -> Moment:
    def told(kind: str, title: str, detail: str, quote: str | None = None) -> Moment:
        return Moment(kind, title, detail, entry.index, entry.time, quote=quote)

    match entry.body:
        case Publication():
            return told("milestone", "Rules published", "Items, metric and settings are fixed from here on.")
        case TruthSeal(commitment=commitment):
            return told("milestone", "Truth sealed", f"The answers are fixed by the commitment {commitment[:16]}…")
        case Amendment(reason=reason):
            return told("mishap", "Truth corrected", "The earlier truth and its standings stay on record.", reason)
        case Link(benchmark=other):
            return told("mishap", f"Same answers as {other}", "Its scores count as feedback here too.")
        case Extension(closes_at=closes_at, reason=reason):
            return told("mishap", "Deadline extended", f"To {moment(closes_at)}.", reason)
        case Close():
            return told("milestone", "Submissions closed", "No later submission ranks.")
        case Disclosure(reason=reason, occurred_at=occurred_at, recipient=recipient):
            since = f"from {moment(occurred_at)} on" if occurred_at else "after this"
            detail = f"{f'To {recipient} alone. ' if recipient else ''}Nothing committed {since} counts as blind."
            return told("mishap", "Truth disclosed", detail, reason)
        case Reveal(custody=custody):
            detail = "Truth, predictions and full reports are public."
            if custody:
                detail += f" Attestation of custody by {custody.by}, which is their word and not proof:"
            return told("milestone", "Truth revealed", detail, custody.statement if custody else None)
        case Rotation(key=key):
            return told("rotation", "Key rotated", f"Both keys signed the handover to {'+'.join(key.split('+')[:2])}.")
    raise AssertionError(f"no words for an entry of kind {entry.body.kind}")


def _of_submissions(state: BenchmarkState, openings: dict[int, Entry[Any]]) -> Iterator[Moment]:
    for each in state.submissions.values():
        name = label(each.name, each.index, each.replaced_by)
        yield Moment("commit", name, "", each.index, each.time)
        if each.opening == "too-late":
            late = Moment("late-opening", f"{name} opened too late to rank", "It followed a final score or the reveal.")
            opening = openings.get(each.index)
            yield late._replace(entry=opening.index, time=opening.time) if opening else late
        yield from (Moment("scoring", "", "", score.index, score.time) for score in each.scores)
        for kind, entry in (("withdrawal", each.withdrawal), ("disqualification", each.disqualification)):
            if entry:
                title = f"{name} {_RUNS[kind][1]}"
                yield Moment(kind, title, "", entry.index, entry.time, quote=entry.body.reason)


def _anchor(anchor: TimedAnchor) -> Moment:
    dating = anchor.dating
    when = f", dated no later than {moment(dating.latest)}" if dating.latest else ""
    standing = f"It is {'' if dating.trusted else 'not '}among the parties trusted for this page."
    standing = "It can be looked up, and proves no time." if dating.method == "git" else standing
    detail = f"{_METHODS[dating.method]} {dating.by}{when}. {standing}"
    return Moment("anchor", f"Entries up to {dating.size - 1} anchored", detail, dating.entry, anchor.time)


def _runs(stretch: Iterator[Moment]) -> Iterator[Moment]:
    by_kind: dict[str, list[Moment]] = {}
    for each in stretch:
        by_kind.setdefault(each.kind, []).append(each)
    for kind, run in by_kind.items():
        (noun, verb), first, last = _RUNS[kind], run[0], run[-1]
        detail = f"The last: {last.title}. {last.detail}" if kind == "anchor" else ""
        if kind == "commit":
            more = f" and {len(run) - _NAMES_SHOWN:,} more" if len(run) > _NAMES_SHOWN else ""
            detail = ", ".join(each.title for each in run[:_NAMES_SHOWN]) + more
        yield Moment(kind, f"{counted(len(run), noun)} {verb}", detail, first.entry, first.time, last.entry, last.time)


def _still_to_come(state: BenchmarkState, phase: Phase) -> Iterator[Moment]:
    if phase in ("published", "open") and state.closes_at:
        yield Moment("pending", "Deadline, still to come", time=state.closes_at)
    if not state.is_public:
        yield Moment("pending", "Reveal, still to come", "Only then can anyone else recompute the scores.")
