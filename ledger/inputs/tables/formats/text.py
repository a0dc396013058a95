"""Decodes a text file to UTF-8."""

import re

lazy from charset_normalizer import from_bytes

from evalledger.schemas.errors import BadInput, Problem

# In order of preference: valid UTF-8 is never anything else, however odd its words look.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_BYTES_SEARCHED = 1 << 20


def as_utf8(data: bytes, file: str, notes: list[str]) -> bytes:
    if not data.isascii():
        matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
        match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if match is None:
            raise _not_text(file)
        if match.encoding == "cp1252":
            notes.append(f"{file}: Read as Windows-1252. If accents look wrong, save the file as UTF-8.")
        data = str(match).lstrip("\ufeff").encode()
    if b"\0" in data:
        raise _not_text(file)
    if data.startswith(b"```"):  # as a language model hands over a table
        data = re.sub(rb"(?m)^```[a-z]*(?=\r?$)", b"", data)
    # Looking through a large file for a lone carriage return costs more than parsing it, and they come early.
    return with_line_feeds(data) if re.search(rb"\r[^\n]", data[:_BYTES_SEARCHED]) else data


def with_line_feeds(data: bytes) -> bytes:
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _not_text(file: str) -> BadInput:
    message = "is not a table in a known format, or its text is in an unknown encoding"
    return BadInput(Problem(message, file, remedy="Save it as CSV in UTF-8."))
