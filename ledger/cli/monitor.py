"""`ledger monitor`."""

import time
from typing import Annotated

import typer

from evalledger.ledger.present.phrases import counted
from evalledger.ledger.present.terminal.output import Json, conclude, tell
from evalledger.schemas.errors import EvalLedgerError
lazy from evalledger.ledger.client.checkpoint_follower import Equivocation
lazy from evalledger.ledger.client.monitor import Sighting, look_at
lazy from evalledger.ledger.inputs.trust_files import load_keys
lazy from evalledger.ledger.store.pins import state_folder


def monitor(
    url: Annotated[str, typer.Argument(metavar="URL", help="A server, or a static site.")],
    key: Annotated[str, typer.Option(metavar="VKEY|FILE", help="The ledger's public key, got from its operator.")],
    interval: Annotated[float, typer.Option(min=0.1, max=86400, metavar="SECONDS", help="How often to look.")] = 30,
    once: Annotated[bool, typer.Option("--once", help="Look once and exit, as from cron.")] = False,
    as_json: Json = False,
) -> None:
    """Follow a log. If it forks or loses entries, keep both signed checkpoints as evidence and exit 1.

    It goes on from the last checkpoint that this machine saw, and waits out a server that is down.

    Example: ledger monitor https://birds.example --key organiser.vkey
    """
    trusted, shown = load_keys(key)[0], 0
    while True:
        try:
            sighting = look_at(url, trusted, state_folder())
        except EvalLedgerError as error:
            if not shown or isinstance(error, Equivocation):
                raise
            tell(f"warning [{error.code}]: {error}", color="yellow")
        else:
            if sighting.entries != shown:
                conclude(sighting, as_json, _describe(sighting))
            shown = sighting.entries
        if once:
            return
        time.sleep(interval)


def _describe(sighting: Sighting) -> str:
    start = f"{sighting.origin}: {counted(sighting.entries, 'entry', 'entries')}"
    if not sighting.entries_before:
        return f"{start}, seen for the first time."
    new = ", ".join(f"{count:,} {kind}" for kind, count in sighting.new.items())
    return f"{start}, consistent with the {sighting.entries_before:,} seen before.{f' New: {new}.' if new else ''}"
