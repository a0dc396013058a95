"""Reading settled tables. Whoever made the files may have lied, so nothing in them is taken on trust."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import msgspec
from numpy.typing import NDArray

from evalledger.schemas.errors import Malformed
from evalledger.verify.stats.numeric import Flags, Floats, Integers
from evalledger.verify.tasks.arrays import CODES, FLAGS, VALUES, decode_array
from evalledger.verify.tasks.interface import Files
from evalledger.verify.tasks.tables.task import TableSettings

MAX_MAGNITUDE = 1e100


class SettledTable:
    """The arrays of a truth or a submission. `absent` flags the rows at which all the others must hold 0."""

    def __init__(self, files: Files, n: int, known: Collection[str], absent: str) -> None:
        refuse_unknown(files, {*known, absent})
        self.files, self.n, self._absent_name = files, n, absent
        self.absent: Flags | None = None
        if absent in files:
            self.absent = self.flags(absent)
            if not self.absent.any():
                raise Malformed(f"{absent} flags no row")

    def flags(self, name: str) -> Flags:
        return self.array(name, FLAGS)

    def codes(self, name: str, limit: int) -> Integers:
        codes = self.array(name, CODES)
        if codes.min(initial=0) < 0 or codes.max(initial=-1) >= limit:
            raise Malformed(f"{name} holds a code that is negative, or not below {limit}")
        return codes

    def values(self, name: str) -> Floats:
        values = self.array(name, VALUES)
        if not (values.min(initial=0) >= -MAX_MAGNITUDE and values.max(initial=0) <= MAX_MAGNITUDE):
            raise Malformed(f"{name} holds a value that is not a number of magnitude at most {MAX_MAGNITUDE}")
        return values

    def array(self, name: str, dtype: str, *columns: int) -> NDArray[Any]:
        array = decode_array(self.read(name), dtype, (self.n, *columns), name)
        if self.absent is not None and array[self.absent].any():
            raise Malformed(f"{name} does not hold 0 at a row that {self._absent_name} flags")
        return array

    def read(self, name: str) -> bytes:
        if name not in self.files:
            raise Malformed(f"{name} is missing")
        return self.files[name]


def refuse_unknown(files: Files, known: Collection[str]) -> None:
    if unknown := sorted(name for name in files if name not in known):
        raise Malformed(f"these rules have no place for the file {unknown[0][:200]!r}")


@dataclass(frozen=True)
class Layout:
    """What a truth says about its rows, other than the answers."""

    excluded: Flags | None
    private: Flags | None
    groups: Integers | None
    regions: Integers | None
    region_names: list[str]


def read_truth(settings: TableSettings, files: Files, n: int, answers: str) -> tuple[SettledTable, Layout]:
    known = [answers, "private.npy", "region.npy", "regions.json", *(["group.npy"] if settings.group_by else [])]
    table = SettledTable(files, n, known, absent="excluded.npy")
    has_regions = "region.npy" in files or "regions.json" in files
    names = _region_names(table.read("regions.json"), n) if has_regions else []
    return table, Layout(
        excluded=table.absent,
        private=table.flags("private.npy") if "private.npy" in files else None,
        groups=table.codes("group.npy", n) if settings.group_by else None,
        regions=table.codes("region.npy", len(names)) if has_regions else None,
        region_names=names,
    )


def _region_names(data: bytes, n: int) -> list[str]:
    try:
        names = msgspec.json.decode(data, type=list[str])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Malformed("regions.json is not a JSON list of names") from error
    if len(names) > n or len(set(names)) != len(names):
        raise Malformed("regions.json repeats a name, or lists more regions than there are items")
    return names
