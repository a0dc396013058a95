"""Canonical JSON (RFC 8785), and a strict reader for JSON that someone else wrote."""

import json
import math
from typing import Any

import msgspec
import rfc8785

from evalledger.schemas.errors import Malformed

MAX_DEPTH = 64

_SORTED = msgspec.json.Encoder(order="sorted")


def canonical_json(value: Any) -> bytes:
    """The RFC 8785 bytes of a record or of plain JSON values. Raises `Malformed` if it has none."""
    try:
        return rfc8785.dumps(msgspec.to_builtins(value))
    except (rfc8785.CanonicalizationError, UnicodeError) as error:
        raise Malformed(f"no canonical JSON form: {error}") from error


# The same bytes some thirty times sooner, for values with ASCII keys, no floats and integers below 2^53.
# Those are the only places where sorted compact JSON and RFC 8785 differ.
canonical_json_without_floats = _SORTED.encode


def parse_json(data: bytes, *, utf8_only: bool = False) -> Any:
    """Parse JSON that every reader must understand alike. Only users' files may be UTF-16 or have a byte-order mark.

    Raises `Malformed` for bad syntax, repeated keys, NaN, infinities, lone surrogates and deep nesting.
    """
    try:
        text = data.decode() if utf8_only else data
        value = json.loads(text, object_pairs_hook=_unique_keys, parse_constant=_finite, parse_float=_finite)
        _check_depth(value)
        _SORTED.encode(value)  # refuses lone surrogates
    except RecursionError as error:
        raise Malformed(f"JSON is nested more than {MAX_DEPTH} deep") from error
    except ValueError as error:
        raise Malformed(f"not valid JSON: {error}") from error
    return value


def as_record[T](value: Any, record: type[T], complaint: str = "") -> T:
    """Convert parsed JSON to a record. Raises `Malformed`, with `complaint` before the reason."""
    try:
        return msgspec.convert(value, record)
    except msgspec.ValidationError as error:
        raise Malformed(f"{complaint}{error}") from error


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key!r} is repeated")
            seen.add(key)
    return members


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return
    raise RecursionError
