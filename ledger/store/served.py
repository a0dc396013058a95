"""The mark on a ledger whose public part has been served or put on a site."""

from pathlib import Path

from evalledger.ledger.store.database import Database
from evalledger.ledger.store.layout import SERVED
from evalledger.ledger.store.spares import keep_spares
from evalledger.ledger.system.files import write_durably


def mark_served(folder: Path, database: Database) -> None:
    if not is_served(folder):
        write_durably(
            folder / SERVED, b"Others read this ledger, so `ledger evaluate` asks before it adds a public truth.\n"
        )
        keep_spares(folder, database)


def is_served(folder: Path) -> bool:
    return (folder / SERVED).exists()
