"""The mark on a ledger whose public part has been served or put on a site."""

from pathlib import Path

from evalledger.ledger.files import write_durably

_MARK = "served"


def mark_served(folder: Path) -> None:
    if not is_served(folder):
        write_durably(
            folder / _MARK, b"Others read this ledger, so `ledger evaluate` asks before it adds a public truth.\n"
        )


def is_served(folder: Path) -> bool:
    return (folder / _MARK).exists()
