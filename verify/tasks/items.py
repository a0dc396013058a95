"""The ids that a publication fixes. Every settled array follows their order."""

import io
import operator
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise, starmap

from evalledger.schemas.errors import Malformed

_NOT_CONTROL = bytes(byte for byte in range(256) if byte == 0x0A or (byte >= 0x20 and byte != 0x7F))


class Items:
    """The items artifact: UTF-8, one id a line, each line ended by a line feed."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._count = data.count(b"\n")

    @classmethod
    def of(cls, ids: Iterable[str]) -> Items:
        return cls("".join(f"{item}\n" for item in ids).encode())

    def __len__(self) -> int:
        return self._count

    @cached_property
    def ids(self) -> list[str]:
        return self.data.decode().split("\n")[:-1]

    def check(self, *, in_order: bool) -> None:
        """Raise `Malformed` unless the ids are distinct lines of text and, if asked, sorted by code point."""
        try:
            self.data.decode()
        except UnicodeDecodeError as error:
            raise Malformed("the items are not UTF-8") from error
        data = self.data
        if data.startswith(b"\n") or b"\n\n" in data or not data.endswith(b"\n") or data.translate(None, _NOT_CONTROL):
            raise Malformed("an item is empty or holds a control character")
        # Line by line, so that a flood of one id takes no memory. UTF-8 sorts as code points do.
        if in_order and not all(starmap(operator.lt, pairwise(io.BytesIO(data)))):
            raise Malformed("the items are not sorted, or one is repeated")
        if not in_order and len(set(io.BytesIO(data))) != len(self):
            raise Malformed("an item is repeated")
