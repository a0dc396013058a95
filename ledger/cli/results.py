"""`ledger leaderboard`, `report` and `compare`."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from evalledger.ledger.cli.options import (
    Benchmark,
    Folder,
    RemoteFlags,
    SubmissionName,
    TrustFiles,
    grouped,
    open_ledger,
)
from evalledger.ledger.present import phrases
from evalledger.ledger.present.terminal.output import Json, conclude, print_json, safe, tell_notes
from evalledger.ledger.present.terminal.standings import show_leaderboard
from evalledger.schemas.errors import BadInput
lazy from evalledger.ledger.inputs.tables import spreadsheet_csv
lazy from evalledger.ledger.present.leaderboard_formats import as_csv, as_markdown
lazy from evalledger.ledger.present.terminal.report import show_report
lazy from evalledger.ledger.system.files import new_output
lazy from evalledger.verify.results.standings import Leaderboard

Layout = Literal["table", "csv", "markdown"]


@grouped
def leaderboard(
    benchmark: Benchmark,
    layout: Annotated[Layout, typer.Option("--format", help="How to print it.")] = "table",
    trust: TrustFiles = None,
    folder: Folder = None,
    as_json: Json = False,
    *,
    server: RemoteFlags,
) -> None:
    """Show every submission, with its rank or the reason why it has none.

    Submissions in one band cannot be told apart by this test set.

    Example: ledger leaderboard birds --format markdown
    """
    with server.or_local(folder) as ledger:
        board = ledger.leaderboard(benchmark, trust=trust or ())
    if server.remote and any(row.estimate is not None and row.recomputed == "none" for row in board.rows):
        tell_notes(["These scores are signed and in the log, but could not be recomputed here."])
    print_leaderboard(board, layout, as_json)


def print_leaderboard(board: Leaderboard, layout: Layout, as_json: bool) -> None:
    if as_json:
        print_json(msgspec.structs.asdict(board) | {"rows": board.rows})
    elif layout == "csv":
        tell_notes(board.standings[-1].notes)
        typer.echo(as_csv(board), nl=False)
    elif layout == "markdown":
        typer.echo(safe(as_markdown(board)), nl=False)
    else:
        show_leaderboard(board)


def report(
    benchmark: Benchmark,
    name: SubmissionName,
    truth_version: Annotated[
        int | None, typer.Option(metavar="N", help="A version of the truth, from 1. By default the latest.")
    ] = None,
    rows: Annotated[bool, typer.Option("--rows", help="Print the committed predictions as CSV instead.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="With --rows: write to this new file.")] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Show every metric of one submission. Before the reveal this reads the vault, and is for the operator's eyes.

    Example: ledger report birds resnet
    """
    if out and not rows:
        raise BadInput("--out goes with --rows")
    with open_ledger(folder) as ledger:
        if rows:
            frame = ledger.rows(benchmark, name, truth_version=truth_version)
            if out:
                with new_output(out) as stream:
                    stream.write(spreadsheet_csv(frame))
                conclude({"out": out}, as_json, f"Wrote {out}.")
            elif as_json:
                print_json({"rows": frame.to_dicts()})
            else:
                typer.echo(spreadsheet_csv(frame), nl=False)
            return
        found = ledger.report(benchmark, name, truth_version=truth_version)
        rules = ledger.store.state(benchmark).rules
    tell_notes(["This report tells on the sealed truth. Do not share it before the reveal."] if found.sealed else [])
    if as_json:
        print_json(found)
    else:
        show_report(rules, found)


def compare(
    benchmark: Benchmark,
    first: Annotated[str, typer.Argument(metavar="A", help="A submission's name.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another's.")],
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Test whether two submissions differ, by comparing them on the same items.

    Example: ledger compare birds resnet vit
    """
    with open_ledger(folder) as ledger:
        found = ledger.compare(benchmark, first, second)
    estimates = " and ".join(map(phrases.number, found.estimates))
    if found.ci95 is None and found.p_value is None:
        verdict = "There is no interval, since the metric is undefined for one of them or the items are too few."
    else:
        verdict = f"{found.better} is better." if found.better else "This test set does not tell them apart."
    p_value = "" if found.p_value is None else f", p {found.p_value:.2g}"
    conclude(
        found,
        as_json,
        f"{found.metric} of {first} and {second}: {estimates}",
        f"difference {phrases.number(found.difference)}, 95% paired interval {phrases.interval(found.ci95)}{p_value}",
        verdict,
        "This is for one pair alone. After the reveal, two bands are apart only if every pair across them is."
        if found.preregistered
        else "The rules did not preregister this comparison, so it is exploratory, and for this pair alone.",
    )
