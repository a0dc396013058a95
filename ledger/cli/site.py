"""`ledger site`."""

from typing import Annotated

import typer

from evalledger.ledger.cli.options import Folder, TrustFiles, open_ledger
from evalledger.ledger.present.phrases import counted
from evalledger.ledger.present.terminal.output import Json, conclude
lazy from evalledger.ledger.present.pages.static import write_site


def site(
    out: Annotated[
        str, typer.Option(metavar="DIR|s3://BUCKET/PREFIX", help="A new place, or this ledger's site to refresh.")
    ],
    trust: TrustFiles = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Write pages, bundles and the log for any static host. Nothing that is still sealed goes in.

    Example: ledger site --out public
    """
    with open_ledger(folder) as ledger:
        written = write_site(ledger, out, trust=trust or ())
    held = f"{counted(len(written.benchmarks), 'benchmark')}, {counted(written.entries, 'entry', 'entries')}"
    conclude(
        written,
        as_json,
        f"{'Refreshed' if written.refreshed else 'Wrote'} {out}: {held}, {counted(written.files, 'file')}.",
        f"It starts at {out.rstrip('/')}/index.html. Give readers the key (ledger key) by another way.",
    )
