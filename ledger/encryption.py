"""Files encrypted to a person, in the age format (age-encryption.org/v1)."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyrage

from evalledger.schemas.errors import BadInput, Malformed, Problem


def parse_recipient(text: str) -> Any:
    try:
        return pyrage.x25519.Recipient.from_str(text.strip())
    except pyrage.RecipientError as error:
        raise BadInput(Problem("not an age public key", remedy="Give the line that starts with age1.")) from error


def encrypt(plain: IO[bytes], stream: IO[bytes], recipient: Any) -> None:
    plain.seek(0)
    pyrage.encrypt_io(plain, stream, [recipient])


@contextmanager
def decrypted(stream: IO[bytes], identity_file: Path) -> Iterator[IO[bytes]]:
    """The plain bytes, in a temporary file that only this user can read. Raises `Malformed` for damage."""
    lines = [line for line in identity_file.read_text(errors="replace").split() if line.startswith("AGE-SECRET-KEY-")]
    try:
        identities = [pyrage.x25519.Identity.from_str(line) for line in lines or [""]]
    except pyrage.IdentityError as error:
        raise BadInput(Problem("holds no age secret key", str(identity_file))) from error
    with tempfile.TemporaryFile() as plain:
        try:
            pyrage.decrypt_io(stream, plain, identities)
        except (pyrage.DecryptError, OSError) as error:
            if "no matching key" in str(error).lower():
                raise BadInput(Problem("is not the key that the file was encrypted to", str(identity_file))) from error
            raise Malformed(f"the file cannot be decrypted: {error}") from error
        plain.seek(0)
        yield plain
