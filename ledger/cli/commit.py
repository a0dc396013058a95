"""`ledger commit`, `ledger check` and `ledger sample`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

from evalledger.ledger.cli.options import (
    AcceptLeaks,
    AllowMissing,
    Benchmark,
    DataPath,
    Folder,
    FrozenFolder,
    RemoteFlags,
    TableFlags,
    grouped,
    open_ledger,
)
from evalledger.ledger.cli.participate import receipt_lines
from evalledger.ledger.present import phrases
from evalledger.ledger.present.phrases import counted
from evalledger.ledger.present.terminal.output import Json, conclude, print_json, say
from evalledger.ledger.present.terminal.standings import waiting_lines
from evalledger.schemas.errors import BadInput, Problem
lazy from evalledger.ledger.inputs.cards import LoadedCard, read_card
lazy from evalledger.ledger.system.files import new_output, new_output_folder
lazy from evalledger.schemas.report import Preflight

commit = typer.Typer(
    no_args_is_help=True,
    help="Seal truth or predictions under a salted commitment.\n\nExample: ledger commit truth birds truth.csv",
)


@dataclasses.dataclass
class CardFlags:
    model: Annotated[Path | None, typer.Option(metavar="CARD.json", help="The model card.")] = None
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The weights, a file or folder, if not where the card says.")
    ] = None
    root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the card's paths start. By default its own folder.")
    ] = None

    def load(self) -> LoadedCard | None:
        if self.model is None and (self.checkpoint or self.root):
            raise BadInput("--checkpoint and --root go with --model")
        return read_card(self.model, checkpoint=self.checkpoint, root=self.root) if self.model else None


@commit.command()
@grouped
def truth(
    benchmark: Benchmark,
    path: DataPath,
    accept_leaks: AcceptLeaks = None,
    folder: Folder = None,
    as_json: Json = False,
    *,
    table: TableFlags,
) -> None:
    """Seal the truth. Only its commitment is public until the reveal.

    Example: ledger commit truth birds truth.csv
    """
    with open_ledger(folder) as ledger:
        recorded = ledger.commit_truth(benchmark, path, table=table.options(), accept_leaks=accept_leaks or ())
        (status,) = ledger.status(benchmark).benchmarks
    verb = "Committed the public" if status.visibility == "public" else "Sealed the"
    line = f"{verb} truth of {benchmark} (entry {recorded.entry})."
    conclude(recorded, as_json, line, *waiting_lines(status), then=status.next)


@commit.command()
@grouped
def predictions(
    benchmark: Benchmark,
    path: DataPath,
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="Its name. Using one again replaces the earlier.")
    ],
    author: Annotated[
        str | None, typer.Option(metavar="TEAM", help="The team on whose behalf you, the operator, commit.")
    ] = None,
    late: Annotated[bool, typer.Option("--late", help="Commit even after the close: scored, never ranked.")] = False,
    hash_only: Annotated[
        bool, typer.Option("--hash-only", help="With --remote: send only the commitment, until `ledger open`.")
    ] = False,
    allow_missing: AllowMissing = False,
    folder: Folder = None,
    as_json: Json = False,
    *,
    card: CardFlags,
    table: TableFlags,
    server: RemoteFlags,
) -> None:
    """Record a model's predictions. Only their commitment is public until the reveal.

    Example: ledger commit predictions birds resnet.csv --name resnet
    """
    if hash_only and server.remote is None:
        raise BadInput("--hash-only goes with --remote")
    if author is not None and server.remote is not None:
        raise BadInput("--author is for the operator; with --remote, your identity is the author")
    particular: dict[str, Any] = {"author": author} if server.remote is None else {"hash_only": hash_only}
    with server.or_local(folder) as ledger:
        submitted = ledger.commit_predictions(
            benchmark,
            path,
            name=name,
            model=card.load(),
            late=late,
            allow_missing=allow_missing,
            table=table.options(),
            **particular,
        )
    submitted.notes += [f"It will not be ranked: {phrases.reason(bar)}." for bar in submitted.bars]
    replacing = "" if submitted.replaces is None else f", in place of entry {submitted.replaces}"
    line = f"Committed {name} to {benchmark} (entry {submitted.entry}{replacing}). Its order is {submitted.order}."
    then = server.repeated(f"ledger {'leaderboard' if submitted.order == 'open' else 'status'} {benchmark}")
    conclude(submitted, as_json, line, *receipt_lines(submitted), then=then)


@grouped
def check(
    benchmark: Benchmark,
    path: Annotated[Path | None, typer.Argument(metavar="PATH", help="The predictions.")] = None,
    frozen: FrozenFolder = None,
    allow_missing: AllowMissing = False,
    folder: Folder = None,
    as_json: Json = False,
    *,
    card: CardFlags,
    table: TableFlags,
    server: RemoteFlags,
) -> None:
    """List every problem with predictions, a model card and the frozen files. Needs no truth and records nothing.

    Exits 2 if a commit would be refused as bad input, and 1 if it would not rank or a frozen file has changed.
    With --remote it exits 1 too if the benchmark is not open, or your key is not enrolled or has no submission left.

    Example: ledger check birds resnet.csv --model card.json
    """
    with server.or_local(folder) as ledger:
        checked = ledger.check(
            benchmark, path, model=card.load(), allow_missing=allow_missing, table=table.options(), root=frozen
        )
        is_open = server.remote is not None or ledger.status(benchmark).benchmarks[0].phase == "open"
    if not as_json:
        show_preflight(checked.preflight)
    problems = [*checked.frozen, *(f"Would not be ranked: {phrases.reason(bar)}." for bar in checked.bars)]
    fine = f"OK: {path} fits {benchmark} ({counted(checked.items, 'item')})." if path else "OK: no problems found."
    if not (checked.ok or problems):
        problems = [f"{path} fits {benchmark}, but cannot be entered for a rank now."]
    step = f"ledger commit predictions {benchmark} FILE --name NAME" if is_open else f"ledger status {benchmark}"
    then = server.repeated(step) if path and checked.ok else None
    conclude(checked, as_json, *(problems or [fine]), then=then)
    raise typer.Exit(0 if checked.ok else 1)


@grouped
def sample(
    benchmark: Benchmark,
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A new file, or folder for region tasks. By default stdout.")
    ] = None,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="One column for each class.")] = False,
    folder: Folder = None,
    as_json: Json = False,
    *,
    server: RemoteFlags,
) -> None:
    """Write a submission template.

    Example: ledger sample birds --probabilities --out predictions.csv
    """
    with server.or_local(folder) as ledger:
        files = ledger.sample(benchmark, probabilities=probabilities)
    is_table = list(files) == ["predictions.csv"]
    if out is None and as_json:
        print_json({"files": {name: data.decode() for name, data in files.items()}})
    elif out is None and is_table:
        typer.echo(files["predictions.csv"], nl=False)
    elif out is None:
        raise BadInput(Problem("this template is a folder", remedy="Name a new one with --out."))
    else:
        if is_table:
            with new_output(out) as stream:
                stream.write(files["predictions.csv"])
        else:
            with new_output_folder(out) as staged:
                for name, data in files.items():
                    (staged / name).parent.mkdir(parents=True, exist_ok=True)
                    (staged / name).write_bytes(data)
        conclude({"out": out}, as_json, f"Wrote {out}.")


def show_preflight(preflight: Preflight | None) -> None:
    for each in preflight.checks if preflight else ():
        say(f"{'ok  ' if each.ok else 'FAIL'}  {each.name}: {each.detail}", color=None if each.ok else "red")
