"""`ledger witness`."""

from pathlib import Path
from typing import Annotated

import typer

from evalledger.ledger.net.asgi import LOOPBACK, require_server_extra, serve_app
from evalledger.ledger.present.terminal import output
lazy from evalledger.ledger.net.anchors.witnesses import key_texts
lazy from evalledger.ledger.witness.app import witness_app
lazy from evalledger.ledger.witness.protocol import Witness, parse_log_keys
lazy from evalledger.ledger.witness.state import WitnessState


def witness(
    folder: Annotated[Path, typer.Argument(help="Where the witness keeps its keys and what it has cosigned.")],
    log: Annotated[list[str], typer.Option(metavar="VKEY|FILE", help="A public key of a log to follow. Repeatable.")],
    name: Annotated[str | None, typer.Option(help="The witness's name. Needed on the first run only.")] = None,
    ml_dsa: Annotated[bool, typer.Option("--ml-dsa", help="Cosign with ML-DSA-44 too, from now on.")] = False,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = LOOPBACK,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")] = 7380,
    as_json: output.Json = False,
) -> None:
    """Run a witness: it dates other ledgers' checkpoints, and refuses any that rewrites what it has seen.

    Example: ledger witness ./witness --name lab.example/witness --log VKEY
    """
    require_server_extra()
    logs = parse_log_keys(text for each in log for text in key_texts(each))
    service = Witness(WitnessState(folder, name, ml_dsa=ml_dsa), logs)

    def announce(url: str) -> None:
        if as_json:
            output.print_json({"url": url, "keys": list(map(str, service.keys)), "policy": service.policy(url)})
            return
        output.say(f"Witnessing at {url}", bold=True)
        for key in service.keys:
            output.say(f"Public key: {key}")
        output.say("\nA policy that trusts this witness, for `ledger verify --trust FILE`:\n")
        for line in service.policy(url).splitlines():
            output.say(line)

    serve_app(witness_app(service), host, port, announce)
