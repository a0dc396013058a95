"""`ledger scorer`."""

import sys
from typing import Annotated

import typer

from evalledger.ledger.present.terminal.output import Json, print_json, say
from evalledger.ledger.scorers.catalogue import shipped_names, shipped_source


def scorer(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Without one, list them all.")] = None,
    as_json: Json = False,
) -> None:
    """Print a shipped scorer, as a start for your own.

    Example: ledger scorer answers > mine.py
    """
    sources = {each: shipped_source(each) for each in ([name] if name else shipped_names())}
    if as_json:
        print_json({"scorers": [{"name": each, "source": source} for each, source in sources.items()]})
    elif name:
        sys.stdout.buffer.write(sources[name].encode())
    else:
        for each, source in sources.items():
            say(f"{each:<14}{source.split('"""')[1].splitlines()[0]}")
