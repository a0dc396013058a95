"""`ledger enrol`, `close`, `score`, `reveal` and `export`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from evalledger.ledger.cli.options import (
    Benchmark,
    Folder,
    FrozenFolder,
    NoAnchor,
    RemoteFlags,
    Yes,
    asking_first,
    confirm,
    grouped,
    open_ledger,
)
from evalledger.ledger.present.phrases import counted
from evalledger.ledger.present.terminal.output import Json, conclude, next_step, say, tell, tell_notes
from evalledger.ledger.present.terminal.standings import MAX_ROWS, show_leaderboard, waiting_lines
from evalledger.schemas.errors import BadInput
lazy from evalledger.ledger.actions.reveal import Exposure
lazy from evalledger.ledger.inputs.trust_files import load_keys
lazy from evalledger.schemas.entries import Custody


def enrol(
    benchmark: Benchmark,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The participant's name, which is reserved for them.")],
    key: Annotated[str, typer.Argument(metavar="VKEY", help="Their public key, or a file that holds it.")],
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Admit a participant, who can then submit from their own machine.

    Example: ledger enrol birds team-a team-a.vkey
    """
    with open_ledger(folder) as ledger:
        recorded = ledger.enrol(benchmark, name, str(load_keys(key)[-1]))
    conclude(recorded, as_json, f"Enrolled {name} in {benchmark} (entry {recorded.entry}).", then="ledger serve")


def close(benchmark: Benchmark, no_anchor: NoAnchor = False, folder: Folder = None, as_json: Json = False) -> None:
    """End the time for submissions.

    Example: ledger close birds
    """
    with open_ledger(folder) as ledger:
        recorded = ledger.close(benchmark, anchor=not no_anchor)
        (status,) = ledger.status(benchmark).benchmarks
    line = f"Closed {benchmark} (entry {recorded.entry}) with {counted(status.submissions, 'submission')}."
    conclude(recorded, as_json, line, *waiting_lines(status), then=status.next)


def score(
    benchmark: Benchmark,
    results: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FILE", help="An external scorer's region results for a submission. Repeatable."),
    ] = None,
    allow_stale: Annotated[
        bool, typer.Option("--allow-stale", help="Record results that lack the model card's hashes, unranked.")
    ] = False,
    frozen: FrozenFolder = None,
    yes: Yes = False,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Score what is due: feedback while the benchmark is open, and after the close the submissions that count.

    Until the reveal, scores have four significant digits, and replaced and late submissions get no final score.

    Example: ledger score birds
    """
    files = {name: path for name, _, path in (pair.partition("=") for pair in results or ())}
    if len(files) != len(results or ()) or not all(files.values()):
        raise BadInput("--results takes NAME=FILE, once for each submission")

    with open_ledger(folder) as ledger:
        scoring = asking_first(
            partial(ledger.score, benchmark, results=files, allow_stale=allow_stale, root=frozen), yes
        )
        board, (status,) = ledger.leaderboard(benchmark), ledger.status(benchmark).benchmarks
    line = f"Recorded {counted(scoring.recorded, 'new score')}.\n"
    conclude(msgspec.structs.asdict(scoring) | {"rows": board.rows}, as_json, line)
    if not as_json:
        show_leaderboard(board, limit=MAX_ROWS)
        next_step(status.next)


def reveal(
    benchmark: Benchmark,
    custodian: Annotated[str | None, typer.Option(metavar="NAME", help="Who held the truth.")] = None,
    custody: Annotated[
        str | None, typer.Option(metavar="TEXT", help="How they held it. Shown as an attestation, never as proof.")
    ] = None,
    no_anchor: NoAnchor = False,
    yes: Yes = False,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Make the truth, the predictions and the full reports public, for good.

    Example: ledger reveal birds
    """
    if (custodian is None) != (custody is None):
        raise BadInput("--custodian and --custody go together")

    def show_and_ask(exposure: Exposure) -> None:
        tell("This becomes public:")
        tell(f"  the truth of {benchmark} ({counted(exposure.truth_versions, 'version')})")
        tell(f"  the predictions and model cards of {counted(exposure.submissions, 'submission')}")
        tell(f"  {counted(exposure.reports, 'full report')}")
        tell_notes(
            [*(["The benchmark is still open, and this closes it."] if exposure.closes else []), *exposure.notes]
        )
        confirm("Reveal? It cannot be undone.", yes)

    with open_ledger(folder) as ledger:
        recorded = ledger.reveal(
            benchmark,
            custody=None if custodian is None or custody is None else Custody(custodian, custody),
            anchor=not no_anchor,
            confirm=None if yes else show_and_ask,
        )
        (status,) = ledger.status(benchmark).benchmarks
    conclude(recorded, as_json, f"Revealed {benchmark} (entry {recorded.entry}).", then=status.next)


@grouped
def export(
    benchmark: Benchmark,
    out: Annotated[Path, typer.Option(metavar="FILE.zip", help="The new file.")],
    auditor: Annotated[
        str | None,
        typer.Option(
            metavar="AGE_KEY", help="Open a sealed benchmark to this age key alone. Recorded as a disclosure."
        ),
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="With --auditor: why, for the record.")] = None,
    no_anchor: NoAnchor = False,
    folder: Folder = None,
    as_json: Json = False,
    *,
    server: RemoteFlags,
) -> None:
    """Write a signed bundle that anyone can verify offline.

    Before the reveal it holds no truth, predictions or full reports. If `anchor --auto` saved targets, and they have
    not seen all that bears on the standings, it anchors first.

    Example: ledger export birds --out birds.zip
    """
    if server != RemoteFlags() and auditor is not None:
        raise BadInput("--auditor is for the operator, and does not go with --remote")
    if auditor is None:
        options: dict[str, bool] = {"anchor": not no_anchor} if server.remote is None else {}
        with server.or_local(folder) as source:
            exported = source.export(benchmark, out, **options)
    else:
        with open_ledger(folder) as ledger:
            exported = ledger.export_for_auditor(benchmark, out, auditor, reason=reason, anchor=not no_anchor)
    holds = "truth, predictions and reports" if exported.opened else "commitments only, since the truth is still sealed"
    conclude(exported, as_json, f"Wrote {exported.out}: {counted(exported.entries, 'entry', 'entries')}; {holds}.")
    if not as_json:
        identity = " --identity AGE_KEY_FILE" if exported.audience == "auditor" else ""
        say(f"{'The auditor' if identity else 'Anyone'} can check it with:")
        say(f"  ledger verify {shlex.quote(exported.out)} --key {shlex.quote(exported.key)}{identity}")
