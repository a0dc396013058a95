"""`ledger run`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

from evalledger.ledger.cli.options import Benchmark, Folder, grouped, open_ledger
from evalledger.ledger.present import phrases
from evalledger.ledger.present.terminal.output import Json, conclude, tell
from evalledger.ledger.sandbox.limits import Limits
lazy from evalledger.ledger.actions.run_model import run_model

MIB = 1 << 20


def _limit(text: str, metavar: str = "N") -> Any:
    return typer.Option(metavar=metavar, min=1, help=text, rich_help_panel="Limits")


@dataclasses.dataclass
class LimitFlags:
    timeout: Annotated[int, _limit("Wall-clock time.", "SECONDS")] = Limits.seconds
    max_memory: Annotated[int, _limit("Of all processes, /tmp and /dev/shm.", "MIB")] = Limits.memory_bytes // MIB
    max_output: Annotated[int, _limit("The size of the output.", "MIB")] = Limits.output_bytes // MIB
    max_files: Annotated[int, _limit("Files and folders in the output.")] = Limits.output_files
    max_processes: Annotated[int, _limit("Processes and threads.")] = Limits.processes

    def limits(self) -> Limits:
        return Limits(self.timeout, self.max_memory * MIB, self.max_output * MIB, self.max_files, self.max_processes)


@grouped
def run(
    benchmark: Benchmark,
    model: Annotated[Path, typer.Option(metavar="CARD.json", help="The model card, which names the script.")],
    inputs: Annotated[Path, typer.Option(metavar="DIR", help="What the script may read: the items, with no truth.")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The submission's name.")],
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The weights, if not at the card's checkpoint_path.")
    ] = None,
    root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The code that the script sees. By default the card's folder.")
    ] = None,
    python: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The interpreter. By default the one that runs ledger.")
    ] = None,
    author: Annotated[str | None, typer.Option(metavar="TEAM", help="The team whose model this is.")] = None,
    late: Annotated[bool, typer.Option("--late", help="Run even after the close: scored, never ranked.")] = False,
    folder: Folder = None,
    as_json: Json = False,
    *,
    caps: LimitFlags,
) -> None:
    """Run a model card's script in a sandbox, and commit its output with a receipt. Needs Linux and bubblewrap.

    A crash, an exceeded limit or unusable output is recorded as a failed submission, and exits 1.

    Example: ledger run birds --model resnet/card.json --inputs images --name resnet
    """
    with open_ledger(folder) as ledger:
        ran = run_model(
            ledger,
            benchmark,
            model=model,
            inputs=inputs,
            name=name,
            checkpoint=checkpoint,
            root=root,
            python=python,
            author=author,
            late=late,
            limits=caps.limits(),
        )
    entry = f"entry {ran.entry}" + ("" if ran.replaces is None else f", in place of entry {ran.replaces}")
    if ran.failure is None:
        ran.notes += [f"It will not be ranked: {phrases.reason(bar)}." for bar in ran.bars]
        line = f"Ran {name} in {ran.run.milliseconds / 1000:.1f} s and committed it to {benchmark} ({entry})."
        conclude(ran, as_json, f"{line} Its order is {ran.order}.", then=f"ledger status {benchmark}")
        return
    # The margin keeps the script's lines from passing for ours.
    for line in [*ran.log.splitlines(), *"\n".join(ran.problems).splitlines()]:
        tell(f"  | {line}")
    conclude(ran, as_json, f"Recorded {name} as failed in {benchmark} ({entry}): {ran.failure}.")
    raise typer.Exit(1)
