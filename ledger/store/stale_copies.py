"""Stop a stale copy of a ledger from signing a fork.

A pin knows of one machine only. Where there is none, a copy cannot know that the original has not moved on, so it
signs nothing until its operator says that it is the latest. Nothing in the folder can say so: an old snapshot that is
copied over it brings back whatever was there.
"""

import os
from pathlib import Path

from evalledger.ledger.system.files import sync_folder, write_durably
from evalledger.schemas.errors import Refused


class SigningHold:
    """The file in the vault that keeps a restored copy from signing."""

    def __init__(self, vault: Path) -> None:
        self._vault, self._hold = vault, vault / "on-hold"

    def refusal(self, *, pinned: bool) -> Refused | None:
        if pinned and not os.path.exists(self._hold):
            return None
        return Refused(
            "copy-unconfirmed",
            "this ledger was restored or copied, or its pin is lost, so this machine cannot know that it is the latest",
            "If nothing was recorded since, and no other copy will sign again, run: ledger restore --latest"
            " (add --since with the newest receipt or checkpoint that anyone holds, to check that)."
            " In a container or CI job, keep LEDGER_HOME on a volume that lasts.",
        )

    def place(self, newest: bytes) -> None:
        """Sign nothing, and never on less than this checkpoint."""
        write_durably(self._hold, newest)

    def newest_known(self) -> bytes | None:
        return self._hold.read_bytes() if os.path.exists(self._hold) else None

    def release(self) -> None:
        if self._hold.exists():
            self._hold.unlink()
            sync_folder(self._vault)
