"""`ledger backup` and `ledger restore`."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from evalledger.ledger.cli.options import Folder, choose_passphrase, open_ledger
from evalledger.ledger.present.phrases import counted
from evalledger.ledger.present.terminal.output import Json, conclude
from evalledger.schemas.errors import BadInput
lazy from evalledger.ledger.actions.backup import restore as restoring
lazy from evalledger.ledger.actions.backup.create import back_up
lazy from evalledger.ledger.actions.backup.encryption import PASSPHRASE
lazy from evalledger.ledger.inputs.trust_files import since_files

AllowDamage = Annotated[
    bool, typer.Option("--allow-damage", help="Go on though salts or files are lost. The log itself must be sound.")
]


def backup(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The new file. Put it on another disk.")],
    recipients: Annotated[
        list[str] | None, typer.Option("--recipient", metavar="AGE_KEY", help="Encrypt to this age key. Repeatable.")
    ] = None,
    protect: Annotated[
        bool, typer.Option("--passphrase", help="Encrypt with a passphrase, asked for or in LEDGER_BACKUP_PASSPHRASE.")
    ] = False,
    allow_damage: AllowDamage = False,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Write the log, the key, the salts and every committed file to one file, and audit that file.

    Others can go on writing meanwhile.

    Example: ledger backup --out /mnt/usb/birds.backup --passphrase
    """
    with open_ledger(folder) as ledger:
        passphrase = choose_passphrase(PASSPHRASE) if protect else None
        done = back_up(ledger, out, recipients=recipients or (), passphrase=passphrase, allow_damage=allow_damage)
    held = f"{counted(done.entries, 'entry', 'entries')}, {counted(done.bytes, 'byte')}"
    conclude(done, as_json, f"Wrote and checked {done.out}: {held}, {'' if done.encrypted else 'not '}encrypted.")


def restore(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A backup, or a copy of a ledger's folder.")
    ] = None,
    catch_up: Annotated[
        list[Path] | None, typer.Option(metavar="COPY", help="A newer folder, backup or bundle. Repeatable.")
    ] = None,
    since: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE|DIR", help="A checkpoint or receipt that it must reach, or a folder of them. Repeatable."
        ),
    ] = None,
    latest: Annotated[
        bool, typer.Option("--latest", help="Your word that no copy is newer, or will sign again. Lets it sign.")
    ] = False,
    successor: Annotated[
        str | None, typer.Option(metavar="ORIGIN", help="Start a new, empty ledger that names this one instead.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Restore even a stale copy, unable to sign.")] = False,
    identity: Annotated[Path | None, typer.Option(metavar="FILE", help="The age key that decrypts it.")] = None,
    key: Annotated[str | None, typer.Option(metavar="VKEY|FILE", help="The public key that it must have.")] = None,
    allow_damage: AllowDamage = False,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Rebuild a ledger in a new folder, and audit it. A copy that may be stale signs nothing, lest it fork the log.

    With --latest and no FILE, let a ledger that was restored or copied to this machine sign, if it extends
    each --since.

    Example: ledger restore birds.backup --catch-up birds.zip
    """
    earlier = [each for path in since or () for each in since_files(path)]
    if file is None:
        if not latest or any((catch_up, successor, read_only, identity, allow_damage)):
            raise BadInput("give the FILE to restore; a ledger that is already here takes --latest, --since and --key")
        with open_ledger(folder) as ledger:
            ledger.confirm_latest(since=earlier, key=key)
        lines = [f"It extends the {counted(len(earlier), 'file')} given as --since."] if earlier else []
        confirmed = {"ledger": ledger.folder, "signs": True, "extends": earlier}
        conclude(confirmed, as_json, "This copy now signs. Never write to another.", *lines)
        return
    inputs = restoring.Inputs(
        paths=[file, *(catch_up or ())], identity=identity, passphrase=cache(_ask_passphrase), key=key, since=earlier
    )
    if successor is not None:
        if latest or read_only:
            raise BadInput("--successor goes with neither --latest nor --read-only")
        with restoring.start_successor(inputs, successor, folder) as created:
            result = {"ledger": created.folder, "key": created.key, "signs": True}
            line = f"Created a successor in {created.folder}. It holds no benchmark yet. Publish its new key:"
            conclude(result, as_json, line, f"  {created.key}", then="ledger status")
        return
    done = restoring.restore(inputs, folder, latest=latest, read_only=read_only, allow_damage=allow_damage)
    caught_up = f", {done.caught_up:,} of them from newer copies" if done.caught_up else ""
    line = f"Restored {counted(done.entries, 'entry', 'entries')} to {done.ledger}{caught_up}. Its key:"
    conclude(done, as_json, line, f"  {done.key}", then="ledger status")


def _ask_passphrase() -> str | None:
    if PASSPHRASE not in os.environ and sys.stdin.isatty():
        return str(typer.prompt("Passphrase of the backup", hide_input=True, err=True))
    return os.environ.get(PASSPHRASE)
