"""Strict base64 and decimal numbers for the C2SP formats. Each value has one spelling, and any other is refused."""

import binascii

from evalledger.schemas.errors import Malformed


def to_base64(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def from_base64(text: str) -> bytes:
    try:
        data = binascii.a2b_base64(text, strict_mode=True)
    except ValueError as error:
        raise Malformed("not base64") from error
    if to_base64(data) != text:
        raise Malformed("not canonical base64")
    return data


def from_decimal(text: str) -> int:
    """A whole number below 2^63, with no sign and no leading zero."""
    if not (text.isascii() and text.isdigit() and len(text) <= 19 and str(int(text)) == text and int(text) < 2**63):
        raise Malformed(f"{text[:40]!r} is not a plain decimal number")
    return int(text)
