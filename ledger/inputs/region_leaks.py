"""Whether public case ids, or public hashes of files, give a sealed truth of cases away."""

from collections.abc import Collection

import numpy as np
import polars as pl

from evalledger.ledger.inputs.cases import SettledCases
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.inputs.tables.leaks import Truth, find_leaks
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.manifest import Leak
from evalledger.schemas.v2.rules import Rules

_CAUSES: dict[Leak, str] = {"ids": "the names of the cases tell", "order": "the order of the cases' names tells"}


def require_secret(rules: Rules, truth: Settled, listed: Collection[str], accepted: Collection[Leak]) -> None:
    """Raises `BadInput`. `listed` are the public hashes. No message quotes a name, since errors end up in logs."""
    if not isinstance(truth, SettledCases) or rules.visibility == "public":
        return
    if any(each.sha256 in listed for each in truth.originals):
        message = "a true mask is among the frozen or development files, whose hashes are public"
        raise BadInput(Problem(message, remedy="Publish the benchmark without it, under a new id if need be."))
    if rules.prospective:
        return
    cases = sorted(truth.labels)
    kinds: dict[tuple[str, ...], int] = {}
    by_labels = [kinds.setdefault(truth.labels[case], len(kinds)) for case in cases]
    by_emptiness = [int(not truth.labels[case]) for case in cases]
    found: set[Leak] = set()
    for answers in (by_emptiness, by_labels):
        classes = [f"labelset{number}" for number in range(max(answers) + 1)]
        found.update(find_leaks(Truth(pl.Series(cases), classes, np.array(answers, dtype=np.int32))))
    remedy = "Name the cases at random, and publish those names. To go on regardless, pass --accept-leak"
    problems = [
        Problem(f"{cause} which labels they hold, and names are public", remedy=f"{remedy} {kind}.")
        for kind, cause in _CAUSES.items()
        if kind in found and kind not in accepted
    ]
    if problems:
        raise BadInput(problems)
