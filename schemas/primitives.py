"""The value types that records are made of."""

from datetime import UTC, datetime
from typing import Annotated

import msgspec
from msgspec import Meta

FORMAT_VERSION = 2
MAX_SAFE_INTEGER = 2**53 - 1

# Python's `$` also matches before a final newline. The look-ahead shuts that out and is valid in JSON Schema too.
_END = r"$(?!\n)"
HEX32 = "[0-9a-f]{64}"
TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6}Z"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}" + _END

Hex32 = Annotated[str, Meta(pattern=f"^{HEX32}{_END}", description="32 bytes in lowercase hex")]
Nonce = Annotated[str, Meta(pattern="^[0-9a-f]{32}" + _END, description="16 random bytes in lowercase hex")]
Name = Annotated[
    str, Meta(pattern=NAME_PATTERN, description="up to 128 letters, digits, '.', '_' or '-', first a letter or digit")
]
Count = Annotated[int, Meta(ge=0, le=MAX_SAFE_INTEGER)]
Positive = Annotated[int, Meta(ge=1, le=MAX_SAFE_INTEGER)]
Seed = Annotated[str, Meta(pattern="^(0|[1-9][0-9]{0,38})" + _END, description="a whole number, written as text")]
Text = Annotated[
    str,
    Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f]+" + _END, max_length=4096, description="one line of text"),
]
Time = Annotated[
    str,
    Meta(
        pattern=f"^{TIME}{_END}",
        description="UTC with six decimals, so that text order is time order",
    ),
]
Signature = Annotated[str, Meta(pattern="^[0-9a-f]{128}" + _END, description="an Ed25519 signature in lowercase hex")]
VerifierKeyText = Annotated[
    str,
    Meta(
        pattern=r"^[!-*,-~]{1,255}\+[0-9a-f]{8}\+[A-Za-z0-9+/]{44}" + _END,
        description="an Ed25519 public key as a C2SP vkey",
    ),
]


class Record(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """Base of every record. An unknown key is an error, so nothing can ride along unchecked."""


class Digest(Record):
    """The SHA-256 and the size of some bytes."""

    sha256: Hex32
    size: Count


class ListedFile(Record):
    """One file of a list. The path is relative, in NFC, with `/` between its parts."""

    path: Text
    sha256: Hex32
    size: Count


def is_of_later_release(error: Exception) -> bool:
    """Whether decoding stopped at a key or a choice that is not known. Format 2 grows by adding those."""
    return str(error).startswith(("Object contains unknown field", "Invalid enum value"))


def format_time(moment: datetime) -> str:
    """The one spelling of a moment that records use."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
