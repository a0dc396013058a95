"""Kill each of a participant's writing commands, and fail its I/O, at every call that changes a file.

All points:  PYTHONPATH=tests python -m support.participant_crashes
Some:        PYTHONPATH=tests python -m support.participant_crashes --sample 100 --seed 1

Each point is a team of its own in one challenge, on a real server. It meets its fault, runs the command again, and goes
on. In the end it must have one submission, opened, and a receipt for each of its entries.
"""

import os
import sys
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from evalledger.ledger import Ledger, verify
from support.server import organiser, predictions, serve_command
from support.tracing import (
    Point,
    calls_in,
    conclude,
    disturbed,
    forked,
    points_among,
    points_to_try,
    run,
    sampling_parser,
    sync_faults,
    warming,
)

KEYGEN = "keygen {name}"
UPLOAD = "commit predictions birds {file} --name {name} {remote}"
HASH_ONLY, OPEN = f"{UPLOAD} --hash-only", "open birds {remote}"
WITHDRAW = "withdraw birds {name} --reason mistake {remote}"
# The command that meets the fault, and all that the team runs before the close.
SCENARIOS = {
    "keygen": (KEYGEN, [KEYGEN, UPLOAD]),
    "upload": (UPLOAD, [KEYGEN, UPLOAD]),
    "hash-only": (HASH_ONLY, [KEYGEN, HASH_ONLY]),
    "withdraw": (WITHDRAW, [KEYGEN, UPLOAD, WITHDRAW]),
    "open": (OPEN, [KEYGEN, HASH_ONLY]),
}


@dataclass
class Team:
    """Without a `point`, its scenario's command is only traced."""

    folder: Path
    scenario: str
    point: Point | None = None
    fault: str | None = None

    def play(self, commands, values):
        self.folder.mkdir(exist_ok=True)
        try:
            for command in commands if self.fault is None else ():
                self._run(command, partial(run, *command.format(name=self.folder.name, **values).split()))
        except AssertionError as error:
            self.fault = str(error)

    def _run(self, command, work):
        chosen = command == SCENARIOS[self.scenario][0]
        if chosen and self.point:
            outcome, injected = disturbed(work, self.folder, self.point)
            assert injected, "the fault was not injected"
            assert outcome is None or outcome[0] is not None, outcome[1]
        trace = self.folder.with_suffix(".trace") if chosen and not self.point else None
        status, said = warming(work, self.folder, trace)
        assert status == 0 or (chosen and self.point and "already" in said), f"{command}: {said}"


def hold_challenge(root, teams):
    root.mkdir()
    file = forked(lambda: organiser(enrolment="open") and predictions().absolute(), root)
    with Ledger(root, home=root / "organiser-home") as ledger:
        key = ledger.key
        with serve_command(ledger, "--address-rate", 10**6) as (_, url):
            values = {"file": file, "remote": f"--remote {url} --key {key}"}
            for team in teams:
                team.play(SCENARIOS[team.scenario][1], values)
            ledger.close("birds")
            for team in teams:
                team.play([OPEN] if HASH_ONLY in SCENARIOS[team.scenario][1] else [], values)
    for team, fault in zip(teams, forked(partial(_judge, root, key, teams), root), strict=True):
        team.fault = team.fault or fault


def _judge(root, key, teams):
    past_the_opening_period = datetime.now(UTC) + timedelta(days=3)
    with Ledger(root, home=root / "organiser-home", clock=lambda: past_the_opening_period) as ledger:
        ledger.reveal("birds")
    receipts = {team.folder.name: list(team.folder.rglob("*.tlog-proof")) for team in teams}
    verdict = verify(root, key=key, since=[path for paths in receipts.values() for path in paths])
    if verdict.status != "pass":
        return [repr(verdict.findings[:3])] * len(teams)

    def fault(team):
        name, commands = team.folder.name, SCENARIOS[team.scenario][1]
        reasons = [row.reasons for row in verdict.rows if row.name == name]
        if reasons != [["withdrawn"] if WITHDRAW in commands else []]:
            return f"its submissions stand as {reasons}"
        return None if len(receipts[name]) == 1 + (commands != [KEYGEN, UPLOAD]) else "a receipt is lost"

    return list(map(fault, teams))


def main():
    options = sampling_parser(__doc__).parse_args()
    os.cpu_count = lambda: 1  # strace counts calls thread by thread, so all writing stays on one
    sys.dont_write_bytecode = True
    for name in [name for name in os.environ if name.startswith("LEDGER_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as scratch:
        root, points, faults = Path(scratch).resolve(), [], []
        hold_challenge(root / "rehearsal", traced := [Team(root / name, name) for name in SCENARIOS])
        if failed := [team.fault for team in traced if team.fault]:
            sys.exit(f"without any fault: {failed}")
        for team in traced:
            calls = calls_in(team.folder.with_suffix(".trace"), team.folder)
            points += points_among(calls, team.scenario)
            faults += [f"{team.scenario}: {fault}" for fault in sync_faults(calls)]
        points = points_to_try(points, faults, options)
        teams = [Team(root / f"team{n}", point.scenario, point) for n, point in enumerate(points)]
        hold_challenge(root / "challenge", teams)
    for team in (lost := [team for team in teams if team.fault]):
        print(*team.point, team.fault)
    conclude(len(teams) - len(lost), points, faults)


if __name__ == "__main__":
    main()
