"""The settled form of records: one JSON value for each item, such as a text, a list of references or an object."""

from typing import Any

import msgspec

from evalledger.commitments.canonical import parse_json
from evalledger.schemas.errors import Malformed
from evalledger.verify.tasks.interface import Files


def read_array(files: Files, name: str, n: int) -> list[Any]:
    """A file that holds a JSON array with a value for each item. Raises `Malformed`."""
    if name not in files:
        raise Malformed(f"{name} is missing")
    try:
        values = parse_json(files[name], utf8_only=True)
    except Malformed as error:  # its message may quote a key
        raise Malformed(f"{name} is not valid JSON, or is nested too deeply") from error
    if not isinstance(values, list) or len(values) != n:
        raise Malformed(f"{name} is not an array with a value for each item")
    return values


def as_text(value: Any) -> str | None:
    """Text as it is, and any other value but null as JSON."""
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
