"""Folders with one file a case, converted one at a time into the form that their task commits."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from evalledger.commitments.digests import digest_of
from evalledger.ledger.inputs.case_names import find_cases
from evalledger.ledger.inputs.folders import Tree
from evalledger.ledger.inputs.region_names import MAX_FILE_BYTES, some
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.system.progress import progress
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regions.adapter import Converter, RegionFailure, enough_memory


@dataclass(frozen=True)
class SettledCases(Settled):
    """With what the leak checks need to know of the files that were given."""

    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By case."""


def settle_cases(
    tree: Tree, rules: Rules, items: Items, converter: Converter, scratch: Path, *, truth: bool
) -> SettledCases:
    """Raises `BadInput` with every problem of every file. The settled files are written to `scratch`."""
    cases = find_cases(tree, converter.suffixes, items.ids, truth=truth)
    problems, absent = cases.problems, [case for case in items.ids if case not in cases.files]
    if (truth and absent) or not (cases.files or problems):
        remedy = f"Add files such as {absent[0]}{converter.suffixes[0]}, or {', '.join(converter.suffixes[1:])}."
        problems.append(Problem(f"there is no {'truth' if truth else 'prediction'} for {some(absent)}", remedy=remedy))
    settled = SettledCases({}, tree.source, list(tree.notes), has_failures=bool(absent))
    forms: set[str] = set()
    with progress("Reading the truth" if truth else "Reading the predictions", len(cases.files)) as advance:
        for number, (case, name) in enumerate(cases.files.items()):
            try:
                if os.path.getsize(tree.files[name]) > MAX_FILE_BYTES:
                    raise RegionFailure(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
                with enough_memory(case):
                    data = Path(tree.files[name]).read_bytes()
                    converted = converter.convert(name, data, rules, truth)
            except RegionFailure as failure:
                cause = "".join(f" ({each.message})" for each in failure.problems)
                problems.append(Problem(failure.reason + cause, name, remedy=converter.remedy))
            else:
                (scratch / str(number)).write_bytes(converted.data)
                settled.files[f"{case}/{converter.committed_as}"] = scratch / str(number)
                settled.labels[case] = converted.labels
                settled.originals.append(digest_of(data))
                forms.add(converted.form)
            advance(1)
    if problems:
        raise BadInput(problems)
    settled.notes.append(_understood(settled.labels, forms, "the truth" if truth else "predictions"))
    if cases.strays:
        settled.notes.append(f"Left out what is no case's mask: {some(cases.strays)}.")
    if absent:
        settled.notes.append(f"There is no prediction for {some(absent)}. A missing case bars ranking.")
    return settled


def labels_among(labels: dict[str, tuple[str, ...]]) -> list[str]:
    return sorted({label for each in labels.values() for label in each}, key=lambda label: (len(label), label))


def _understood(labels: dict[str, tuple[str, ...]], forms: set[str], what: str) -> str:
    empty = sum(not each for each in labels.values())
    counts = f"cases {len(labels):,} ({'; '.join(sorted(forms))}), empty {empty:,}"
    return f"Read {what}: {counts}, label values {some(labels_among(labels)) or 'none'}."
