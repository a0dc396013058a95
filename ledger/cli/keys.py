"""`ledger init` and `ledger key`."""

from typing import Annotated

import typer

from evalledger.ledger.cli.options import Folder, choose_passphrase, open_ledger
from evalledger.ledger.present.terminal.output import Json, conclude
lazy from evalledger.ledger.api import Ledger
lazy from evalledger.ledger.store.keyring import PASSPHRASE

NEW_PASSPHRASE = "LEDGER_NEW_PASSPHRASE"

Protect = Annotated[
    bool, typer.Option("--passphrase", help="Protect the key with a passphrase, asked for or from the environment.")
]

key = typer.Typer()


def init(
    origin: Annotated[
        str | None, typer.Option(metavar="NAME", help="The ledger's public name. By default a random one.")
    ] = None,
    protect: Protect = False,
    vault_store: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Keep sealed files, encrypted, in s3://BUCKET/PREFIX. Salts stay here."),
    ] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Create a ledger, with a new signing key, in .ledger.

    Example: ledger init --origin lab.example/challenge
    """
    passphrase = choose_passphrase(PASSPHRASE) if protect else None
    with Ledger.init(folder, origin=origin, passphrase=passphrase, vault_store=vault_store) as ledger:
        conclude(
            {"ledger": ledger.folder, "origin": ledger.store.keys[0].name, "key": ledger.key},
            as_json,
            f"Created a ledger in {ledger.folder}. Give its public key to whoever will check your results:",
            f"  {ledger.key}",
            then="ledger publish --id ID --task classification --items truth.csv",
        )


@key.callback(invoke_without_command=True)
def show_key(
    context: typer.Context,
    every: Annotated[bool, typer.Option("--all", help="Every key that the ledger has had, oldest first.")] = False,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Print the ledger's public key, as a vkey.

    Example: ledger key > organiser.vkey
    """
    context.obj = folder
    if context.invoked_subcommand is None:
        with open_ledger(folder) as ledger:
            keys = [str(each) for each in ledger.store.keys]
        conclude({"key": keys[-1], "keys": keys}, as_json, *(keys if every else keys[-1:]))


@key.command()
def rotate(context: typer.Context, protect: Protect = False, folder: Folder = None, as_json: Json = False) -> None:
    """Hand the log to a new key, with an entry that both keys sign, and destroy the old one.

    Whoever trusts the old key can check new bundles too. The passphrase is kept, unless a new one is asked for.

    Example: ledger key rotate
    """
    with open_ledger(folder or context.obj) as ledger:
        recorded = ledger.rotate_key(passphrase=choose_passphrase(NEW_PASSPHRASE) if protect else None)
        result = {"entry": recorded.entry, "key": ledger.key, "notes": recorded.notes}
        line = f"Rotated (entry {recorded.entry}). The new key:"
        conclude(result, as_json, line, ledger.key, then="ledger backup --out FILE")


@key.command()
def protect(
    context: typer.Context,
    remove: Annotated[bool, typer.Option("--remove", help="Take the passphrase off.")] = False,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Set or change the passphrase of the key.

    Scripts give the new one in LEDGER_NEW_PASSPHRASE, and the current one in LEDGER_PASSPHRASE.

    Example: ledger key protect
    """
    with open_ledger(folder or context.obj) as ledger:
        ledger.protect_key(None if remove else choose_passphrase(NEW_PASSPHRASE))
    conclude({"protected": not remove}, as_json, f"The key is now {'not ' if remove else ''}protected by a passphrase.")
