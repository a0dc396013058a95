"""`ledger status`, `log`, `show` and `schema`."""

from typing import Annotated, Any

import typer

from evalledger.ledger.cli.options import Folder, RemoteFlags, grouped, open_ledger
from evalledger.ledger.present import phrases
from evalledger.ledger.present.phrases import counted
from evalledger.ledger.present.terminal.output import Json, conclude, next_step, print_json, print_table, say
from evalledger.ledger.present.terminal.standings import waiting_lines
from evalledger.verify.tasks.registry import manifest_type
lazy from evalledger.schemas.catalogue import RECORDS, json_schema

OneBenchmark = Annotated[str | None, typer.Argument(metavar="BENCHMARK", help="Only this benchmark.")]


@grouped
def status(
    benchmark: OneBenchmark = None,
    checkpoint: Annotated[
        bool, typer.Option("--checkpoint", help="Print only the signed checkpoint, to keep for `verify --since`.")
    ] = False,
    folder: Folder = None,
    as_json: Json = False,
    *,
    server: RemoteFlags,
) -> None:
    """Say where each benchmark stands, and what to type next.

    Example: ledger status
    """
    with server.or_local(folder) as ledger:
        found = ledger.status(benchmark)
    if checkpoint and not as_json:
        typer.echo(found.checkpoint.encode(), nl=False)
        return
    conclude(found, as_json, f"{found.origin}: {counted(found.entries, 'entry', 'entries')}", f"key {found.key}\n")
    if as_json:
        return
    if not found.benchmarks:
        if server.remote is None and not found.notes:
            next_step("ledger publish --id ID --task classification --items truth.csv")
        else:
            say("No benchmark is published yet.")
        return
    print_table(
        ["benchmark", "task", "phase", "submissions", "scores", "closes", "next"],
        [
            (b.benchmark, b.task, b.phase, b.submissions, b.scores, b.closes_at and phrases.moment(b.closes_at), b.next)
            for b in found.benchmarks
        ],
        right=("submissions", "scores"),
    )
    for each in found.benchmarks:
        for line in waiting_lines(each):
            say(line, color="yellow")


def log(
    benchmark: OneBenchmark = None,
    last: Annotated[int | None, typer.Option("--last", "-n", min=1, metavar="N", help="Only the last N.")] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """List the log's entries, oldest first.

    Example: ledger log birds --last 20
    """
    with open_ledger(folder) as ledger:
        lines = ledger.log(benchmark, last=last)
    if as_json:
        print_json({"entries": lines})
    else:
        rows = [(line.index, phrases.moment(line.time), line.kind, line.benchmark, _gist(line.body)) for line in lines]
        print_table(["entry", "time", "kind", "benchmark", "about"], rows, right=["entry"])


def show(
    index: Annotated[int, typer.Argument(metavar="INDEX", help="The entry's place in the log, from 0.")],
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Print one entry's header and body.

    Example: ledger show 3
    """
    with open_ledger(folder) as ledger:
        entry = ledger.show(index)
    if not as_json:
        say(" ".join(filter(None, [f"Entry {index}:", entry["header"].kind, entry["benchmark"]])), bold=True)
    print_json(entry)


def schema(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Which one. Without it they are listed.")] = None,
    as_json: Json = False,
) -> None:
    """Print the JSON Schema of a file or an entry.

    Example: ledger schema manifest > manifest.schema.json
    """
    records = {"manifest": manifest_type()} | RECORDS
    if name is None:
        conclude({"schemas": list(records)}, as_json, *records)
    else:
        print_json(json_schema(name, records))


def _gist(body: Any) -> str:
    parts = [getattr(body, field, None) for field in ("name", "method", "key", "closes_at", "reason", "failure")]
    if summary := getattr(body, "summary", None):
        parts.append(phrases.number(summary.estimate))
    return "  ".join(filter(None, parts))
