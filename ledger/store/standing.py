"""Whether this copy of a ledger is the one that may sign.

A pin knows of one machine only. Where there is none, a copy cannot know that the original has not moved on, so it
signs nothing until its operator says that it is the latest.
"""

import os
from pathlib import Path

from evalledger.ledger.files import sync_folder, write_durably
from evalledger.ledger.store.layout import KEYS
from evalledger.schemas.errors import Refused


class Standing:
    def __init__(self, vault: Path) -> None:
        self._vault, self._original, self._hold = vault, vault / "original", vault / "on-hold"

    def refusal(self, *, pinned: bool) -> Refused | None:
        if not os.path.exists(self._hold) and (pinned or self._is_original()):
            return None
        return Refused(
            "copy-unconfirmed",
            "this ledger was restored or copied, and this machine cannot know that it is the latest copy",
            "If nothing was recorded since, and no other copy will sign again, run: ledger restore --latest"
            " (add --since with the newest receipt or checkpoint that anyone holds, to check that)",
        )

    def hold(self, newest: bytes) -> None:
        """Sign nothing, and never on less than this checkpoint."""
        write_durably(self._hold, newest)

    def newest_known(self) -> bytes | None:
        return self._hold.read_bytes() if os.path.exists(self._hold) else None

    def make_original(self) -> None:
        write_durably(self._original, self._identity())
        if self._hold.exists():
            self._hold.unlink()
            sync_folder(self._vault)

    def _is_original(self) -> bool:
        """A new container has lost its pins, but the folder mounted in it is still the very same."""
        return self._original.exists() and self._original.read_bytes() == self._identity()

    def _identity(self) -> bytes:
        folders = (self._vault.parent, self._vault, self._vault / KEYS)
        return " ".join(str(folder.stat().st_ino) for folder in folders).encode()
