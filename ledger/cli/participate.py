"""`ledger keygen` and `ledger open`."""

from pathlib import Path
from typing import Annotated

import typer

from evalledger.ledger.cli.keys import Protect
from evalledger.ledger.cli.options import Benchmark, RemoteFlags, ask_passphrase, choose_passphrase, grouped
from evalledger.ledger.present.terminal.output import Json, conclude, tell
lazy from evalledger.ledger.store.identity import create_identity, identity_path, read_identity
lazy from evalledger.ledger.store.keyring import PASSPHRASE
lazy from evalledger.ledger.store.pins import state_folder


def keygen(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Part of the public key.")] = None,
    identity: Annotated[
        Path | None,
        typer.Option("--identity", "--out", metavar="FILE", help="Where to keep it. By default in your state folder."),
    ] = None,
    protect: Protect = False,
    as_json: Json = False,
) -> None:
    """Make an identity to submit with, and print its public key. Run again, it prints the same key.

    Example: ledger keygen team-a > team-a.vkey
    """
    path = identity_path(state_folder(), identity)
    key = read_identity(path, ask_passphrase) if path.is_file() and not protect else None
    if kept := key is not None and name in (None, key.verifier.name):
        tell(f"This identity was already in {path}.")
    if key is None or not kept:
        key = create_identity(path, name or "participant", choose_passphrase(PASSPHRASE) if protect else None)
        tell(f"The private key is in {path}. Keep a copy, and send the organiser only the public key.")
    conclude({"key": str(key.verifier), "identity": path, "created": not kept}, as_json, str(key.verifier))


@grouped
def open_command(
    benchmark: Benchmark,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only this submission.")] = None,
    as_json: Json = False,
    *,
    server: RemoteFlags,
) -> None:
    """After the close, hand over the predictions that you committed with --hash-only.

    They rank only if this comes before the first final score and the reveal.

    Example: ledger open birds --remote https://birds.example --key organiser.vkey
    """
    with server.connect() as remote:
        opened = remote.open(benchmark, name)
    result = {"opened": opened, "notes": [note for each in opened for note in each.notes]}
    lines = [f"Opened {each.name} (entry {each.entry}). Receipt: {each.receipt}" for each in opened]
    conclude(result, as_json, *lines, then=server.repeated(f"ledger leaderboard {benchmark}"))


def receipt_lines(result: object) -> list[str]:
    """Where the receipt is, if the result came from a server."""
    return [f"Receipt: {receipt}"] if (receipt := getattr(result, "receipt", None)) else []
