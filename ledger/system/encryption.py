"""Encrypted files, in the age format (age-encryption.org/v1)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
lazy import tempfile

lazy import pyrage

from evalledger.schemas.errors import BadInput, Malformed, Problem

AGE_MAGIC = b"age-encryption.org/"


class NotARecipient(Malformed):
    """None of the keys is one that the file was encrypted to."""


def parse_recipient(text: str) -> Any:
    try:
        return pyrage.x25519.Recipient.from_str(text.strip())
    except pyrage.RecipientError as error:
        raise BadInput(Problem("not an age public key", remedy="Give the line that starts with age1.")) from error


def read_identities(path: Path) -> list[Any]:
    return parse_identities(path.read_bytes(), str(path))


def parse_identities(data: bytes, file: str) -> list[Any]:
    lines = [line for line in data.decode(errors="replace").split() if line.startswith("AGE-SECRET-KEY-")]
    try:
        return [pyrage.x25519.Identity.from_str(line) for line in lines or [""]]
    except pyrage.IdentityError as error:
        raise BadInput(Problem("holds no age secret key", file)) from error


def encrypt(plain: Any, stream: IO[bytes], *recipients: Any) -> None:
    """Encrypt what is left to read in `plain`."""
    with _stream_errors_kept(plain, stream) as (reader, writer):
        pyrage.encrypt_io(reader, writer, list(recipients))


def decrypt(stream: IO[bytes], plain: IO[bytes], identities: list[Any]) -> None:
    """Decrypt `stream` into `plain`. Raises `Malformed` for damage."""
    with _stream_errors_kept(stream, plain) as (reader, writer):
        try:
            pyrage.decrypt_io(reader, writer, identities)
        except (pyrage.DecryptError, OSError) as error:
            kind = NotARecipient if "no matching key" in str(error).lower() else Malformed
            raise kind(f"the file cannot be decrypted: {error}") from error


@contextmanager
def decrypted(stream: IO[bytes], identity_file: Path, scratch: Path | None = None) -> Iterator[IO[bytes]]:
    """The plain bytes, in a temporary file that only this user can read. Raises `Malformed` for damage."""
    identities = read_identities(identity_file)
    with tempfile.TemporaryFile(dir=scratch) as plain:
        try:
            decrypt(stream, plain, identities)
        except NotARecipient as error:
            raise BadInput(Problem("is not the key that the file was encrypted to", str(identity_file))) from error
        plain.seek(0)
        yield plain


class _Watched:
    def __init__(self, stream: Any, faults: list[BaseException]) -> None:
        self._stream, self._faults = stream, faults

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._stream, name)

        def call(*arguments: Any) -> Any:
            try:
                return method(*arguments)
            except BaseException as error:
                self._faults.append(error)
                raise

        return call


@contextmanager
def _stream_errors_kept(source: Any, sink: Any) -> Iterator[tuple[Any, Any]]:
    """Re-raise the streams' own errors, such as a full disk. pyrage renames them, or drops one from its last write."""
    faults: list[BaseException] = []
    try:
        yield _Watched(source, faults), _Watched(sink, faults)
    finally:
        if faults:
            raise faults[0] from None
