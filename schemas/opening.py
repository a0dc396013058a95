"""The opening of a commitment: its salt and its list of files."""

from typing import Literal

from evalledger.schemas.primitives import Hex32, ListedFile, Record

Role = Literal["truth", "predictions", "report"]


class Opening(Record):
    """The salt and the list of committed files, sorted by path. The log supplies the rest of what was committed."""

    salt: Hex32
    files: list[ListedFile]
