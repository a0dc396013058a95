"""Reads and checks the arrays of a settled table. Whoever made them may have lied."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from numpy.typing import NDArray

from evalledger.schemas.errors import Malformed
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.stats.numeric import Flags, Floats, Integers
from evalledger.verify.tasks.arrays import CODES, FLAGS, VALUES, decode_array
from evalledger.verify.tasks.interface import Files
from evalledger.verify.tasks.tables.task import Columns

MAX_MAGNITUDE = 1e100


class Parts(NamedTuple):
    """A division of the rows, into regions or subtasks."""

    codes: Integers
    names: list[str]


class SettledTable:
    """The arrays of a truth or a submission. The files `absent` flag rows at which all the others must hold 0."""

    def __init__(
        self, files: Files, n: int, known: Collection[str], absent: str | None = None, also_absent: str | None = None
    ) -> None:
        names = [name for name in (absent, also_absent) if name and name in files]
        refuse_unknown(files, {*known, *names})
        self.files, self.n, self._absent_name = files, n, " or ".join(names)
        self.absent: Flags | None = None
        for name in names:
            if not (flags := self.flags(name)).any():
                raise Malformed(f"{name} flags no row")
            self.absent = flags if self.absent is None else self.absent | flags

    def flags(self, name: str) -> Flags:
        return self.array(name, FLAGS)

    def codes(self, name: str, limit: int) -> Integers:
        codes = self.array(name, CODES)
        if codes.min(initial=0) < 0 or codes.max(initial=-1) >= limit:
            raise Malformed(f"{name} holds a code that is negative, or not below {limit}")
        return codes

    def values(self, name: str, *columns: int) -> Floats:
        values = self.array(name, VALUES, *columns)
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


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What a truth says about its rows, other than the answers."""

    uncounted: Flags | None = None
    """The rows that are unscored, or that a correction leaves out."""
    private: Flags | None = None
    groups: Integers | None = None
    weights: Floats | None = None
    regions: Parts | None = None
    subtasks: Parts | None = None


def read_truth(rules: Rules, columns: Columns, files: Files, n: int) -> tuple[SettledTable, Layout]:
    """The answers are left in the table, for the task to read."""
    known = [columns.answers[0], "private.npy", "region.npy", "regions.json"]
    known += ["group.npy"] * bool(columns.group_by) + ["weight.npy"] * bool(columns.weight_column)
    is_v1 = rules.rules_version == 1
    known += [] if is_v1 else ["subtask.npy", "subtasks.json"]
    table = SettledTable(files, n, known, absent="excluded.npy", also_absent=None if is_v1 else "unscored.npy")
    return table, Layout(
        uncounted=table.absent,
        private=table.flags("private.npy") if "private.npy" in files else None,
        groups=table.codes("group.npy", n) if columns.group_by else None,
        weights=_weights(table) if columns.weight_column else None,
        regions=read_parts(table, "region", required=False),
        subtasks=read_parts(table, "subtask", required=bool(columns.subtask_column)),
    )


def _weights(table: SettledTable) -> Floats:
    weights = table.values("weight.npy")
    if weights.min(initial=0) < 0:
        raise Malformed("weight.npy holds a negative weight")
    return weights


def read_parts(table: SettledTable, kind: str, *, required: bool) -> Parts | None:
    codes, listed = f"{kind}.npy", f"{kind}s.json"
    if not (required or codes in table.files or listed in table.files):
        return None
    try:
        names = msgspec.json.decode(table.read(listed), type=list[str])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Malformed(f"{listed} is not a JSON list of names") from error
    if len(names) > table.n or len(set(names)) != len(names):
        raise Malformed(f"{listed} repeats a name, or lists more {kind}s than there are items")
    return Parts(table.codes(codes, len(names)), names)
