"""What the tests ask of release 0.1.0. Here `evalledger` and `support` are that release's.

Usage: old_process.py SOURCE JOB, with the job's arguments as JSON on stdin.
"""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from evalledger.ledger import back_up
from evalledger.ledger.cli.app import main
from support.challenge import Challenge
from support.dishonest import GOOD, POOR, key_of


def write_ledgers(stages):
    """One ledger for each name, taken as far as its stage, with a backup, a bundle and a receipt."""
    for name, stage in stages.items():
        folder = Path(name).absolute()
        folder.mkdir()
        with Challenge(folder, feedback="scores", enrolment="open") as challenge:
            for step in STEPS[:stage]:
                step(challenge)
            ledger = challenge.ledger
            back_up(ledger, folder / "old.backup")
            ledger.export("birds", folder / "old.zip")
            (folder / "old.tlog-proof").write_bytes(ledger.prove(ledger.database.size() - 1).encode())
            (folder / "key").write_text(str(ledger.key))


def submit(challenge):
    challenge.seal().submit("baseline", POOR)
    challenge.ledger.score("birds")
    challenge.submit_signed("ada-1", key_of("ada"), POOR)
    challenge.submit_signed("ada-1", key_of("ada"), GOOD)
    challenge.submit_signed("ada-2", key_of("ada"), POOR)
    challenge.submit_signed("bo", key_of("bo"), GOOD, hash_only=True)


def close(challenge):
    challenge.ledger.close("birds")
    challenge.submit_signed("cy", key_of("cy"), late=True)


def finish(challenge):
    challenge.open("bo")
    challenge.ledger.score("birds")
    challenge.amend()
    challenge.ledger.reveal("birds")


def commands(*lines):
    """The exit status and the output of each command line."""
    outcomes = []
    for line in lines:
        with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
            try:
                main(line)
            except SystemExit as stop:
                outcomes.append((stop.code or 0, output.getvalue()))
    return outcomes


STEPS = [submit, close, finish]

if __name__ == "__main__":
    source, job = sys.argv[1:]
    result = globals()[job](*json.load(sys.stdin))
    # Today's code is installed under the same name, and would stand in for any module that is not found first.
    loaded = [module for name, module in sys.modules.items() if name.startswith(("evalledger.", "support."))]
    assert all(Path(module.__file__).is_relative_to(source) for module in loaded)
    print(json.dumps(result))
