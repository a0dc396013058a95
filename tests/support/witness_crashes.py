"""Kill a witness, and fail its I/O, at every call that changes a file, as it first starts and as it cosigns.

PYTHONPATH=tests python -m support.witness_crashes
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.digests import sha256_hex
from evalledger.ledger.net.anchors.witnesses import witness_request
from evalledger.ledger.witness.protocol import Witness
from evalledger.ledger.witness.state import WitnessState
from evalledger.schemas.errors import Refused
from support.tracing import (
    calls_in,
    conclude,
    disturbed,
    forked,
    points_among,
    points_to_try,
    sampling_parser,
    sync_faults,
)
from support.trees import Tree

TREE = Tree(9)
FORK = Tree(9, TREE.key, b"fork")
SIZES = {"first": (0, 3), "later": (3, 9)}


def start(folder):
    return Witness(WitnessState(folder / "witness", "lab.example/witness"), [TREE.key.verifier])


def ask(witness, old, new, tree=TREE):
    return witness.add_checkpoint(witness_request(old, tree.consistency(old, new), tree.checkpoint(new))).status


def size_seen(witness):
    answer = witness.latest(sha256_hex(TREE.key.verifier.name.encode()))
    return parse_checkpoint(answer.body.encode()).claimed.size if answer.status == 200 else 0


def ready(folder, scenario):
    """The witness's keys, if it has any before the scenario."""
    folder.mkdir()
    if old := SIZES[scenario][0]:
        witness = start(folder)
        assert ask(witness, 0, old) == 200
        return witness.keys
    return None


def cosign(folder, scenario):
    """The keys that the witness announced, and the status that it answered, as far as it came."""
    keys = None
    try:
        keys = (witness := start(folder)).keys
        return keys, ask(witness, *SIZES[scenario])
    except Refused, OSError:
        return keys, None


def require_survival(folder, point):
    (old, new), known = SIZES[point.scenario], ready(folder, point.scenario)
    outcome, injected = disturbed(partial(cosign, folder, point.scenario), folder, point)
    assert injected, "the fault was not injected"
    announced, status = outcome or (None, None)
    witness = start(folder)
    assert (known or announced) in (None, witness.keys), "the key is lost"
    assert size_seen(witness) in ([new] if status == 200 else [old, new]), "a cosigned checkpoint is forgotten"
    assert ask(witness, size_seen(witness), new) == 200, "the request cannot be repeated"
    assert ask(witness, new, new, FORK) == 422, "a fork is not refused"


def main():
    options = sampling_parser(__doc__).parse_args()
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as scratch:
        root, points, faults, survived = Path(scratch).resolve(), [], [], 0
        for scenario in SIZES:
            ready(folder := root / scenario, scenario)
            trace = folder.with_suffix(".trace")
            assert forked(partial(cosign, folder, scenario), folder, trace=trace)[1] == 200
            calls = calls_in(trace, folder)
            points += points_among(calls, scenario)
            faults += [f"{scenario}: {fault}" for fault in sync_faults(calls)]
        points = points_to_try(points, faults, options)
        for number, point in enumerate(points):
            try:
                require_survival(root / str(number), point)
                survived += 1
            except (AssertionError, Refused) as error:
                print(*point, error)
    conclude(survived, points, faults)


if __name__ == "__main__":
    main()
