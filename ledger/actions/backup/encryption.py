"""Encrypt and decrypt a backup. `age` and `unzip` alone can undo it.

For recipients it is one age file. pyrage streams only to keys, so under a passphrase it is a zip of two: the backup,
encrypted to a new key, and that key under the passphrase.
"""

import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyrage

from evalledger.ledger.actions.backup.contents import MAX_SMALL_FILE_BYTES
from evalledger.ledger.store.keyring import AskPassphrase
from evalledger.ledger.system.encryption import AGE_MAGIC, NotARecipient, decrypt, encrypt, parse_identities
from evalledger.schemas.errors import BadInput, Problem, Refused
from evalledger.verify.common.archives import Archive

PASSPHRASE = "LEDGER_BACKUP_PASSPHRASE"
_KEY, _PAYLOAD = "key.age", "backup.zip.age"


def wrap(plain: IO[bytes], stream: IO[bytes], recipients: Sequence[Any], passphrase: str | None) -> Any:
    """Encrypt, and return a key that decrypts, so that the file can be checked without its recipients' keys."""
    own = pyrage.x25519.Identity.generate()
    if passphrase is None:
        encrypt(plain, stream, own.to_public(), *recipients)
        return own
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(_KEY, pyrage.passphrase.encrypt(f"{own}\n".encode(), passphrase))
        with archive.open(_PAYLOAD, "w", force_zip64=True) as member:
            encrypt(plain, member, own.to_public())
    return own


@contextmanager
def unwrapped(
    stream: IO[bytes], name: str, identities: list[Any], ask: AskPassphrase, scratch: Path
) -> Iterator[Archive]:
    """The zip inside a backup or a bundle, encrypted or not. Plain bytes go to a nameless file in `scratch`."""
    stream.seek(0)
    encrypted = stream.read(len(AGE_MAGIC)) == AGE_MAGIC
    stream.seek(0)
    with ExitStack() as stack:
        if not encrypted:
            archive = Archive(stream)
            if set(archive.names) != {_KEY, _PAYLOAD}:
                yield archive
                return
            identities = parse_identities(_unlock(archive.read(_KEY, MAX_SMALL_FILE_BYTES), name, ask), name)
            stream = stack.enter_context(archive.open(_PAYLOAD))
        if not identities:
            raise BadInput(Problem("is encrypted", name, remedy="Give --identity AGE_KEY_FILE."))
        plain = stack.enter_context(tempfile.TemporaryFile(dir=scratch))
        try:
            decrypt(stream, plain, identities)
        except NotARecipient as error:
            raise BadInput(Problem("was encrypted to another key than the one given", name)) from error
        plain.flush()
        yield Archive(plain)


def _unlock(data: bytes, name: str, ask: AskPassphrase) -> bytes:
    if (passphrase := ask()) is None:
        raise BadInput(Problem("is under a passphrase", name, remedy=f"Set {PASSPHRASE}, or use a terminal."))
    try:
        return bytes(pyrage.passphrase.decrypt(data, passphrase))
    except pyrage.DecryptError as error:
        raise Refused("wrong-passphrase", f"the passphrase does not open {name} ({error})") from error
