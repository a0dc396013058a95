"""`ledger evaluate`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from evalledger.ledger.cli.options import AllowMissing, Folder, TableFlags, Yes, ask_passphrase, asking_first, grouped
from evalledger.ledger.cli.rule_flags import ScoringFlags
from evalledger.ledger.cli.setting_flags import SettingFlags
from evalledger.ledger.present.terminal.output import Json, next_step, print_json, say, tell_notes
from evalledger.ledger.present.terminal.standings import show_leaderboard
from evalledger.schemas.errors import BadInput
lazy from evalledger.ledger.actions import evaluate as evaluating


@grouped
def evaluate(
    truth: Annotated[
        Path, typer.Argument(metavar="TRUTH", help="The table of ids and labels or values, or a folder of masks.")
    ],
    predictions: Annotated[list[Path], typer.Argument(metavar="PREDICTIONS", help="One table or folder per model.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE.zip", help="Also write a signed bundle.")] = None,
    names: Annotated[
        list[str] | None, typer.Option("--name", metavar="NAME", help="A name for each model; by default its file's.")
    ] = None,
    benchmark: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="The benchmark's id; by default made from the truth.")
    ] = None,
    allow_missing: AllowMissing = False,
    yes: Yes = False,
    folder: Folder = None,
    as_json: Json = False,
    *,
    scoring: ScoringFlags,
    settings: SettingFlags,
    table: TableFlags,
) -> None:
    """Score predictions against a public truth and record it all, in one step. Run it again to add a model.

    The truth becomes public in the ledger and in the bundle. For a blind test, use `ledger publish`.

    Example: ledger evaluate truth.csv resnet.csv vit.csv --metric macro_f1 --out results.zip
    """
    if names and not len(set(names)) == len(names) == len(predictions):
        raise BadInput("give one --name for each file of predictions, all different")
    action = partial(
        evaluating.evaluate,
        truth,
        dict(zip(names, predictions, strict=True)) if names else predictions,
        out=out,
        benchmark=benchmark,
        rules=scoring.manifest_keys() | settings.manifest_keys(),
        table=table.options(),
        allow_missing=allow_missing,
        folder=folder,
        passphrase=ask_passphrase,
    )
    result = asking_first(action, yes)
    tell_notes(result.notes)
    if as_json:
        print_json({key: value for key, value in msgspec.structs.asdict(result).items() if key != "leaderboard"})
        return
    show_leaderboard(result.leaderboard)
    if out:
        say(f"\nWrote {out}. Anyone can check it with:")
        say(f"  ledger verify {shlex.quote(str(out))} --key {shlex.quote(result.key)}")
    next_step(f"ledger report {result.benchmark} {result.rows[0].name}")
