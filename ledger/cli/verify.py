"""`ledger verify`."""

from pathlib import Path
from typing import Annotated

import typer

from evalledger.ledger.cli.options import Folder, RunScorer, TrustFiles
from evalledger.ledger.present.terminal.output import Json, print_json
from evalledger.ledger.present.terminal.standings import show_verdict
from evalledger.ledger.system.files import new_output, require_new
lazy from evalledger.ledger.audit import targets as auditing
lazy from evalledger.ledger.present.pages.verdicts import verdict_page
lazy from evalledger.verify.audit.verdict import EXIT_STATUS


def verify(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="FOLDER|FILE|URL", help="A ledger, bundle, receipt or site. By default the nearest ledger."
        ),
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="VKEY|FILE", help="The ledger's public key, got from its operator.")
    ] = None,
    trust: TrustFiles = None,
    since: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE|DIR",
            help="A checkpoint or receipt that the log must extend, or a folder of them. Repeatable.",
        ),
    ] = None,
    frozen: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also compare the files in this folder with the frozen ones.")
    ] = None,
    identity: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your age key, for a bundle encrypted to you as auditor.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the verdict to this new file, as one web page.")
    ] = None,
    extract: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write the public truth, predictions and reports to this new folder."),
    ] = None,
    run_scorer: RunScorer = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Check every entry and recompute every number. Exits 0 for PASS, 1 for FAIL and 3 for INCOMPLETE.

    Example: ledger verify results.zip --key organiser.vkey
    """
    if html:
        require_new(html)
    verdict = auditing.verify(
        target or folder,
        key=key,
        trust=trust or (),
        since=since or (),
        frozen=frozen,
        identity=identity,
        keep_reports=html is not None,
        extract=extract,
        run_scorer=bool(run_scorer),
    )
    if html:
        with new_output(html) as stream:
            stream.write(verdict_page(verdict))
    if as_json:
        print_json(verdict.as_json())
    else:
        show_verdict(verdict)
    raise typer.Exit(EXIT_STATUS[verdict.status])
