"""What every reader hands on: files ready to commit."""

from dataclasses import dataclass, field
from pathlib import Path

from evalledger.schemas.primitives import Digest


@dataclass(frozen=True)
class Settled:
    files: dict[str, bytes | Path]
    """Contents, or the file to copy them from, by the path that the task's scorer knows them under."""
    source: Digest | None = None
    """The table or zip that they were read from."""
    notes: list[str] = field(default_factory=list)
    """What the user should hear about how their input was read."""
    has_failures: bool = False
    """Whether some row or region is already known to be missing or unusable."""
    originals: list[Digest] = field(default_factory=list)
    """Of the files that were given, if each was converted into one of `files`."""
