"""Trust policies (c2sp.org/tlog-policy): the logs that a verifier accepts, and the witnesses it needs."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

from evalledger.commitments.cosignatures import check_cosigner_key, cosigned_at
from evalledger.commitments.keys import VerifierKey, parse_vkey
from evalledger.commitments.notes import Note
from evalledger.commitments.text_codecs import from_decimal
from evalledger.schemas.errors import Malformed

MAX_POLICY_BYTES = 1 << 20

_NONE = "none"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_FIELD = re.compile(r"[^ \t]+")


class Log(NamedTuple):
    key: VerifierKey
    url: str | None


class Witness(NamedTuple):
    name: str  # local to the policy
    key: VerifierKey
    url: str | None


class Group(NamedTuple):
    name: str
    threshold: int
    members: tuple[str, ...]


class Policy(NamedTuple):
    logs: tuple[Log, ...]
    witnesses: tuple[Witness, ...]
    groups: tuple[Group, ...]  # each comes after its members
    quorum: str | None

    @property
    def has_quorum_rule(self) -> bool:
        return self.quorum is not None

    def quorum_time(self, note: Note) -> int | None:
        """The earliest POSIX time by which a quorum had cosigned. None if none has, and for `quorum none`.

        Raises as `cosigned_at` does for any listed witness. The log's own signature is for the caller to check.
        """
        if self.quorum is None:
            return None
        return self._met_at(self.quorum, {witness.name: cosigned_at(note, witness.key) for witness in self.witnesses})

    def is_met_by(self, keys: Container[VerifierKey]) -> bool:
        """Whether the witnesses with these keys make a quorum. `quorum none` needs nobody."""
        present = {witness.name: 0 if witness.key in keys else None for witness in self.witnesses}
        return self.quorum is None or self._met_at(self.quorum, present) is not None

    def _met_at(self, name: str, times: dict[str, int | None]) -> int | None:
        for group in self.groups:
            met = sorted(time for member in group.members if (time := times[member]) is not None)
            times[group.name] = met[group.threshold - 1] if len(met) >= group.threshold else None
        return times[name]


def parse_policy(data: bytes) -> Policy:
    """Raises `Malformed`, naming the line, unless `data` is a policy."""
    if len(data) > MAX_POLICY_BYTES:
        raise Malformed(f"a policy holds at most {MAX_POLICY_BYTES} bytes")
    draft = _Draft()
    # Names are compared as bytes, and need not be UTF-8.
    for number, line in enumerate(data.decode(errors="surrogateescape").split("\n"), 1):
        try:
            draft.read(line)
        except Malformed as error:
            raise Malformed(f"line {number}: {error}") from error
    if draft.quorum is None:
        raise Malformed("the policy has no `quorum` line; end it with `quorum NAME` or `quorum none`")
    quorum = None if draft.quorum == _NONE else draft.quorum
    return Policy(tuple(draft.logs.values()), tuple(draft.witnesses.values()), tuple(draft.groups), quorum)


@dataclass
class _Draft:
    logs: dict[bytes, Log] = field(default_factory=dict)
    witnesses: dict[bytes, Witness] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)
    quorum: str | None = None
    names: set[str] = field(default_factory=lambda: {_NONE})
    members: set[str] = field(default_factory=set)

    def read(self, line: str) -> None:
        if _CONTROL.search(line):
            raise Malformed("a control character; lines must end in LF, not CRLF")
        match _FIELD.findall(line):
            case []:
                pass
            case [first, *_] if first.startswith("#"):
                pass
            case ["log", vkey, *url] if len(url) <= 1:
                key = parse_vkey(vkey)
                if key.public in self.logs:
                    raise Malformed("another log has the same public key")
                self.logs[key.public] = Log(key, url[0] if url else None)
            case ["witness", name, vkey, *url] if len(url) <= 1:
                key = parse_vkey(vkey)
                check_cosigner_key(key)
                if key.public in self.witnesses:
                    raise Malformed("another witness has the same public key")
                self.witnesses[key.public] = Witness(self._define(name), key, url[0] if url else None)
            case ["group", name, threshold, *members] if members:
                self._add_group(name, threshold, members)
            case ["quorum", name]:
                if self.quorum is not None:
                    raise Malformed("a second `quorum` line")
                self.quorum = self._defined(name)
            case _:
                raise Malformed(
                    "expected `log VKEY [URL]`, `witness NAME VKEY [URL]`, `group NAME K MEMBER...` or `quorum NAME`"
                )

    def _add_group(self, name: str, threshold: str, members: list[str]) -> None:
        needed = {"any": 1, "all": len(members)}.get(threshold) or from_decimal(threshold)
        if not 1 <= needed <= len(members):
            raise Malformed(f"the threshold must be `any`, `all` or from 1 to {len(members)}")
        for member in members:
            if member == _NONE or member in self.members:
                raise Malformed(f"{member!r} cannot be a member: it is `none`, or is a member already")
            self.members.add(self._defined(member))
        self.groups.append(Group(self._define(name), needed, tuple(members)))

    def _define(self, name: str) -> str:
        if name in self.names:
            raise Malformed(f"the name {name!r} is taken")
        self.names.add(name)
        return name

    def _defined(self, name: str) -> str:
        if name not in self.names:
            raise Malformed(f"{name!r} is not defined on an earlier line")
        return name
