"""Chooses the split of a truth that is about to be sealed: as given, as sealed before, or drawn at random."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evalledger.ledger.inputs.settled import Settled
from evalledger.schemas.errors import BadInput, Problem, Refused, Unconfirmed
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.lifecycle.manifest import gives_feedback
from evalledger.verify.stats.numeric import Flags, Integers
from evalledger.verify.tasks.arrays import CODES, FLAGS, decode_array, encode_array
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.tables.splits import PRIVATE, Sides

PUBLIC_SHARE = 0.3


class Twin(NamedTuple):
    """Another benchmark of the ledger whose sealed truth has some of the same answers."""

    rules: Rules
    items: Items
    sides: Sides


def with_first_split(rules: Rules, items: Items, truth: Settled, twins: Iterable[Twin]) -> Settled:
    """Raises `Refused` if a row would give feedback in one benchmark and decide the ranks in another."""
    given, notes = _sides(truth, items), []
    if rules.prospective:
        if given.is_split:
            message = "the truth comes after the predictions, so a split in it could pick the winner"
            raise BadInput(Problem(message, remedy="Remove the split column. Every item then counts."))
        return truth
    is_free = not given.is_split and rules.split != "none"
    needs_one = is_free and (rules.split == "required" or gives_feedback(rules))
    private = _drawn(truth, ~given.excluded) if needs_one else given.private.copy()
    # A practice round has given feedback on all of its rows, so it has no side to keep.
    binding = [twin for twin in twins if twin.sides.is_split or not gives_feedback(twin.rules)]
    shared = []
    for twin in binding:
        ours, theirs = _shared_rows(items, twin.items)
        in_both = ~given.excluded[ours] & ~twin.sides.excluded[theirs]
        shared.append((twin, ours[in_both], theirs[in_both]))
    for twin, ours, theirs in shared if is_free else ():
        private[ours] = twin.sides.private[theirs]
    counted = private[~given.excluded]
    for twin, ours, theirs in shared:
        is_practice = gives_feedback(rules) and counted.all()
        if is_practice or not counted.any() or (private[ours] != twin.sides.private[theirs]).any():
            raise split_conflict(twin.rules.id)
    if not is_free or counted.all():
        return truth
    counts = f"{np.count_nonzero(~counted):,} public rows for feedback, {np.count_nonzero(counted):,} private"
    how = f"Kept the split of {binding[0].rules.id}" if binding else "Drew a secret split"
    notes.append(f"{how}: {counts} ones for the final ranks.")
    return _with(truth, private & ~given.excluded, notes)


def with_same_split(items: Items, correction: Settled, first: Sides, latest: Sides, *, yes: bool) -> Settled:
    """A correction keeps every row on its side, and drops rows only if the organiser means it to."""
    given = _sides(correction, items)
    if given.is_split and (moved := given.moved_since(first)):
        message = f"this moves {moved:,} row(s) between public and private, which could pick the winner"
        raise BadInput(Problem(message, remedy="Remove the split column: the sealed split is then kept."))
    if changed := given.reweighted_since(first):
        message = f"this changes the weight or the subtask of {changed:,} row(s), which could pick the winner"
        raise BadInput(Problem(message, remedy="Correct the answers, and leave these columns as they were sealed."))
    if not yes and (dropped := np.count_nonzero(given.excluded & ~latest.excluded)):
        raise Unconfirmed(
            f"this truth lacks {dropped:,} of the {np.count_nonzero(~latest.excluded):,} items, which would be"
            " dropped from every score",
            "Drop them?",
            "Give the whole truth with its corrections.",
        )
    return _with(correction, first.private & ~given.excluded, []) if first.is_split else correction


def split_conflict(twin: str) -> Refused:
    return Refused(
        "split-differs",
        f"{twin} has the same answers, and items that give feedback in one would decide the ranks in the other",
        f"Rules cannot change, so publish again under a new id, with the split and the feedback rule of {twin}.",
    )


def _sides(truth: Settled, items: Items) -> Sides:
    return Sides.of({name: data for name, data in truth.files.items() if isinstance(data, bytes)}, len(items))


def _with(truth: Settled, private: Flags, notes: list[str]) -> Settled:
    return replace(truth, files=truth.files | {PRIVATE: encode_array(private, FLAGS)}, notes=truth.notes + notes)


def _drawn(truth: Settled, counted: Flags) -> Flags:
    """Whole groups go to one side. The seed comes from the operating system, and is not kept."""
    groups, n = truth.files.get("group.npy"), len(counted)
    units = decode_array(groups, CODES, (n,), "group.npy") if isinstance(groups, bytes) else np.arange(n)
    present = np.flatnonzero(np.bincount(units[counted]))
    if (count := len(present)) < 2:
        raise BadInput(
            Problem("one item or group cannot be split", remedy="Publish a practice round with --split none.")
        )
    public = max(1, round(PUBLIC_SHARE * count))
    sides = np.ones(int(units.max()) + 1, dtype=bool)
    sides[np.random.default_rng().permutation(present)[:public]] = False
    private: Flags = sides[units]
    return private


def _shared_rows(ours: Items, theirs: Items) -> tuple[Integers, Integers]:
    if ours.data == theirs.data:
        return np.arange(len(ours)), np.arange(len(ours))
    places = {item: place for place, item in enumerate(theirs.ids)}
    found = np.array([places.get(item, -1) for item in ours.ids])
    return np.flatnonzero(found >= 0), found[found >= 0]
