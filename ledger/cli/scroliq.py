"""`ledger scroliq`: the commands of ScrolIQ's evaluation harness. They need no ledger."""

import os
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import typer

from evalledger.ledger.present.terminal import output
from evalledger.ledger.system import files
from evalledger.schemas.errors import BadInput
lazy from evalledger.ledger.scroliq import convert_reports, evaluate

scroliq = typer.Typer(
    no_args_is_help=True,
    help="Evaluate a model on held-out regions, with ScrolIQ's files.\n\n"
    "Example: ledger scroliq eval --model model.json --dataset dataset.json --check-only",
)


class Format(StrEnum):
    text = "text"
    json = "json"
    github = "github"


Model = Annotated[Path, typer.Option(metavar="FILE", help="The model card.")]
Dataset = Annotated[Path, typer.Option(metavar="FILE", help="The dataset manifest.")]
Checkpoint = Annotated[Path | None, typer.Option(metavar="PATH", help="Overrides the card's checkpoint_path.")]
Root = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where the card's paths start. Default: here, or else the card's folder."),
]
Reports = Annotated[list[str], typer.Option("--region", metavar="ID=PATH", help="A region's report. Repeat for each.")]
Results = Annotated[Path, typer.Option(metavar="FILE", help="The region results to write.")]


@scroliq.command("eval")
def eval_command(
    model: Model,
    dataset: Dataset,
    checkpoint: Checkpoint = None,
    root: Root = None,
    check_only: Annotated[bool, typer.Option("--check-only", help="Run preflight alone.")] = False,
    results: Annotated[Path | None, typer.Option(metavar="FILE", help="The region results to score.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report here, as JSON.")] = None,
    bootstrap_samples: Annotated[int | None, typer.Option(metavar="N", help="100 to 100,000. Default: 10,000.")] = None,
    form: Annotated[Format, typer.Option("--format", help="How to print the report.")] = Format.text,
    as_json: output.Json = False,
) -> None:
    """Check a model card, and aggregate its region results. Exit 0 if it may rank, 1 if not, 2 for a broken contract.

    Example: ledger scroliq eval --model model.json --dataset dataset.json --results regions.json
    """
    if check_only == (results is not None):
        raise BadInput("give either --check-only or --results FILE")
    _refuse_existing(out)
    report = evaluate(model, dataset, results, checkpoint=checkpoint, root=root, bootstrap_samples=bootstrap_samples)
    if out:
        _write(out, report)
    for note in report["notes"]:
        output.tell(note)
    if as_json or form == Format.json:
        output.print_json(report)
    else:
        for level, line in _lines(report):
            output.say(_annotation(level, line) if form == Format.github else line)
    raise typer.Exit(1 if report["reasons"] else 0)


@scroliq.command()
def ink(
    model: Model,
    dataset: Dataset,
    reports: Reports,
    out: Results,
    checkpoint: Checkpoint = None,
    root: Root = None,
    as_json: output.Json = False,
) -> None:
    """Turn scroliq-ink-validate reports into region results. Exit 0 if they may rank, 1 if not.

    Example: ledger scroliq ink --model model.json --dataset dataset.json --region r1=r1.json --out regions.json
    """
    _convert("ink", model, dataset, reports, out, checkpoint, root, as_json)


@scroliq.command()
def geometry(
    model: Model,
    dataset: Dataset,
    reports: Reports,
    out: Results,
    checkpoint: Checkpoint = None,
    root: Root = None,
    as_json: output.Json = False,
) -> None:
    """Turn scroliq-geometry-validate reports into region results. Exit 0 if they may rank, 1 if not.

    Example: ledger scroliq geometry --model model.json --dataset dataset.json --region r1=r1.json --out regions.json
    """
    _convert("geometry", model, dataset, reports, out, checkpoint, root, as_json)


def _convert(
    task: Literal["ink", "geometry"],
    model: Path,
    dataset: Path,
    reports: list[str],
    out: Path,
    checkpoint: Path | None,
    root: Path | None,
    as_json: bool,
) -> None:
    paths: dict[str, Path] = {}
    for argument in reports:
        region, _, path = argument.partition("=")
        if not (region and path) or region in paths:
            raise BadInput(f"--region takes ID=PATH, once for each region, not {argument!r}")
        paths[region] = Path(path)
    _refuse_existing(out)
    done = convert_reports(task, model, dataset, paths, checkpoint=checkpoint, root=root)
    _write(out, done.results)
    for note in done.notes:
        output.tell(note)
    if as_json:
        output.print_json({"out": out, "rank_eligible": done.rank_eligible} | vars(done))
    else:
        rows = [(region.id, region.status, region.reason) for region in done.results.regions]
        output.print_table(("region", "status", "reason"), rows + [(name, "missing", None) for name in done.missing])
        for line in _blocked(msgspec.to_builtins(done.preflight)):
            output.say(line)
        output.next_step(f"ledger scroliq eval --results {out}, with the same model, dataset, checkpoint and root")
    raise typer.Exit(0 if done.rank_eligible else 1)


def _refuse_existing(out: Path | None) -> None:
    if out and os.path.lexists(out):
        files.require_new(out)


def _write(out: Path, value: Any) -> None:
    files.make_folder(out.absolute().parent)
    with files.new_output(out) as stream:
        stream.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def _lines(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    evaluation = report["evaluation"]
    yield "notice", f"{report['model']['name']} on {report['dataset']['id']}: preflight {report['preflight']['status']}"
    yield from (("error", line) for line in _blocked(report["preflight"]))
    if evaluation["status"] == "not_run":
        return
    numbers = (evaluation["point_estimate"], *(evaluation["ci95"] or (None, None)))
    estimate, low, high = ("null" if number is None else f"{number:.6g}" for number in numbers)
    yield "notice", f"{evaluation['primary_metric']}={estimate} 95% CI [{low}, {high}] n={evaluation['n']}"
    for failure in evaluation["failures"]:
        yield "error", f"{failure['kind'].upper()} {failure['id']}: {' '.join(failure['reason'].splitlines())}"
    for key in evaluation["stale_hashes"]:
        yield "error", f"STALE {key}: the results' provenance does not repeat the verified hash"
    yield "notice", f"rank_eligible={'yes' if report['rank_eligible'] else 'no'}"


def _blocked(preflight: dict[str, Any]) -> Iterator[str]:
    return (f"BLOCKED {check['name']}: {check['detail']}" for check in preflight["checks"] if not check["ok"])


def _annotation(level: str, line: str) -> str:
    """A GitHub Actions workflow command. The line has no line break, so only `%` needs its escape."""
    return f"::{level} title=ScrolIQ evaluation::{line.replace('%', '%25')}"
