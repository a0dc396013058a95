"""Parse and validate users' JSON files (manifests, cards, region results), listing every fault at once."""

__lazy_modules__ = ["difflib", "jsonschema"]

import json
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from typing import Any

import msgspec
from jsonschema import Draft202012Validator

from evalledger.commitments.canonical import parse_json
from evalledger.schemas.errors import BadInput, Malformed, Problem

MAX_CONTRACT_BYTES = 256 << 20
MAX_CONTRACT_VALUES = 10_000_000  # memory goes by values, and a few bytes make one
MAX_PROBLEMS = 100
_MAX_EXPLAINED_BYTES = 1 << 20  # listing every fault is a hundred times slower than finding the first


def parse_contract[T](data: bytes, record: type[T], file: str | None = None) -> T:
    """Parse a user's JSON into a record. Raises `BadInput`, with the JSON path of each fault."""
    return convert_contract(parse_document(data, file), record, file, every_fault=len(data) <= _MAX_EXPLAINED_BYTES)


def parse_document(data: bytes, file: str | None = None) -> Any:
    """A user's JSON as plain values. Raises `BadInput`, with the line of a syntax error."""
    if len(data) > MAX_CONTRACT_BYTES:
        raise BadInput(Problem(f"is larger than the limit of {MAX_CONTRACT_BYTES >> 20} MiB for JSON", file))
    if len(data) > MAX_CONTRACT_VALUES and sum(map(data.count, b",[{")) > MAX_CONTRACT_VALUES:
        raise BadInput(Problem(f"holds more than the limit of {MAX_CONTRACT_VALUES:,} JSON values", file))
    try:
        return parse_json(data)
    except Malformed as error:
        line = error.__cause__.lineno if isinstance(error.__cause__, json.JSONDecodeError) else None
        raise BadInput(Problem(str(error), file, line)) from error


def convert_contract[T](document: Any, record: type[T], file: str | None = None, *, every_fault: bool = True) -> T:
    try:
        return msgspec.convert(document, record)
    except msgspec.ValidationError as error:
        # msgspec stops at the first fault. jsonschema is slow to import, and lists them all.
        message, _, path = str(error).partition(" - at ")
        first = Problem(message, file, path=path.strip("`") or "$")
        faults = _all_faults(document, record, file) if every_fault else []
        raise BadInput(faults or [first]) from error


def _all_faults(document: Any, record: type, file: str | None) -> list[Problem]:
    errors = Draft202012Validator(msgspec.json.schema(record)).iter_errors(document)
    faults = (fault for error in errors for fault in _explain(error))
    return [Problem(message, file, path=path) for path, message in islice(faults, MAX_PROBLEMS)]


def _explain(error: Any) -> Iterator[tuple[str, str]]:
    if error.validator == "anyOf":
        # Of a value's alternatives, only the one of the right JSON type has anything useful to say.
        causes = [cause for cause in error.context if cause.validator != "type" or cause.relative_path]
        for cause in causes or error.context[:1]:
            yield from _explain(cause)
    elif error.validator == "additionalProperties":
        known = list(error.schema.get("properties", ()))
        for key in [key for key in error.instance if key not in known][:MAX_PROBLEMS]:
            hint = "".join(f"; did you mean {match!r}?" for match in get_close_matches(key, known, n=1))
            yield f"{error.json_path}.{key[:80]}", f"unknown key{hint}"
    elif error.validator == "pattern" and "description" in error.schema:
        yield error.json_path, f"{error.instance[:80]!r} must be {error.schema['description']}"
    else:
        yield error.json_path, error.message if len(error.message) <= 240 else "…" + error.message[-240:]
