"""`ledger import`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from evalledger.ledger.cli.options import Folder, Yes, ask_passphrase, asking_first
from evalledger.ledger.present.terminal.output import Json, next_step, print_json, say, tell_notes
from evalledger.ledger.present.terminal.standings import show_leaderboard
from evalledger.schemas.errors import BadInput
lazy from evalledger.ledger.actions.import_logs import import_logs


def import_command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Logs, or folders of them.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.zip", help="Also write a signed bundle; of several tasks, FILE-TASK.zip for each."),
    ] = None,
    names: Annotated[
        list[str] | None, typer.Option("--name", metavar="NAME", help="A name for each path; by default its model's.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="The metric that ranks; by default the log's first.")
    ] = None,
    grades: Annotated[
        Literal["recomputed", "logged"] | None,
        typer.Option(help="Which to record. By default the two must agree."),
    ] = None,
    yes: Yes = False,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Grade logs of lm-evaluation-harness or Inspect again, and record each task as `evaluate` does.

    The targets and the outputs become public in the ledger and in the bundle.

    Example: ledger import logs/ --out results.zip
    """
    if names and not len(set(names)) == len(names) == len(paths):
        raise BadInput("give one --name for each path, all different")
    logs = dict(zip(names, paths, strict=True)) if names else paths
    action = partial(import_logs, logs, out=out, metric=metric, grades=grades, folder=folder, passphrase=ask_passphrase)
    results = asking_first(action, yes)
    notes = list(dict.fromkeys(note for result in results for note in result.notes))
    tell_notes(notes)
    if as_json:
        fields = [msgspec.structs.asdict(result) for result in results]
        benchmarks = [{key: each[key] for key in ("benchmark", "metric", "rows", "out")} for each in fields]
        print_json({"benchmarks": benchmarks, "ledger": results[0].ledger, "key": results[0].key, "notes": notes})
        return
    for result in results:
        show_leaderboard(result.leaderboard)
        if result.out:
            say(f"\nWrote {result.out}. Anyone can check it with:")
            say(f"  ledger verify {shlex.quote(result.out)} --key {shlex.quote(result.key)}")
        say()
    next_step(f"ledger report {results[0].benchmark} {results[0].rows[0].name}")
