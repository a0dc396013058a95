"""`ledger serve`."""

from typing import Annotated

import typer

from evalledger.ledger.cli.options import Folder, open_ledger
from evalledger.ledger.net.asgi import LOOPBACK, require_server_extra
from evalledger.ledger.present.terminal.output import Json, conclude
lazy from evalledger.ledger.server import app
lazy from evalledger.ledger.server.limits import Limits


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = LOOPBACK,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")] = 8000,
    max_upload: Annotated[int, typer.Option(min=1, max=16384, metavar="MIB", help="The largest submission.")] = 1024,
    author_rate: Annotated[int, typer.Option(min=1, metavar="N", help="Writes a minute for each key.")] = 60,
    address_rate: Annotated[
        int, typer.Option(min=1, metavar="N", help="Pages, refused writes or new keys a minute for each address.")
    ] = 600,
    proxy: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="A proxy whose X-Forwarded-For is believed. By default this machine."),
    ] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Take participants' signed submissions over HTTP, and show everyone the log and the standings.

    All other commands go on working on the ledger meanwhile.

    Example: ledger serve --port 8000
    """
    require_server_extra()
    with open_ledger(folder) as ledger:

        def announce(url: str) -> None:
            line = "Participants need that address, or your proxy's, and by another road this key:"
            conclude({"url": url, "key": ledger.key}, as_json, f"Serving at {url}", line, f"  {ledger.key}")

        app.serve(
            ledger.store,
            host,
            port,
            Limits(max_upload_bytes=max_upload << 20, author_rate=author_rate, address_rate=address_rate),
            proxy or (),
            announce,
        )
