"""The ids that a publication fixes. Every settled array follows their order."""

import operator
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from evalledger.schemas.errors import Malformed

_NOT_CONTROL = bytes(byte for byte in range(256) if byte == 0x0A or (byte >= 0x20 and byte != 0x7F))


class Items:
    """The items artifact: UTF-8, one id a line, each line ended by a line feed."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._count = data.count(b"\n")

    @classmethod
    def of(cls, ids: Iterable[str]) -> "Items":
        return cls("".join(f"{item}\n" for item in ids).encode())

    def __len__(self) -> int:
        return self._count

    @cached_property
    def ids(self) -> list[str]:
        return self.data.decode().split("\n")[:-1]

    def check(self, *, in_order: bool) -> None:
        """Raise `Malformed` unless the ids are distinct lines of text and, if asked, sorted by code point."""
        try:
            ids = self.ids
        except UnicodeDecodeError as error:
            raise Malformed("the items are not UTF-8") from error
        if not self.data.endswith(b"\n") or not all(ids) or self.data.translate(None, _NOT_CONTROL):
            raise Malformed("an item is empty or holds a control character")
        if in_order and not all(map(operator.lt, ids, islice(ids, 1, None))):
            raise Malformed("the items are not sorted, or one is repeated")
        if not in_order and len(set(ids)) != len(ids):
            raise Malformed("an item is repeated")
