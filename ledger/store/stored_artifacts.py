"""A vault's files in an object store, which learns only how many there are, their sizes, and when they came.

A file's SHA-256 would let anyone test guesses at a truth, so an object's name is an HMAC of it. Its content is an
age file. Both rest on one secret, which stays in the vault with the salts.
"""

import hashlib
import hmac
import io
import os
import tempfile
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import pyrage
lazy from obstore.store import S3Store

from evalledger.commitments.digests import chunks, digest_of_chunks
from evalledger.ledger.store.layout import STORE_KEY
from evalledger.ledger.store.objects import bucket_errors, open_bucket
from evalledger.ledger.store.shelves import Content
from evalledger.ledger.system.encryption import decrypt, encrypt, read_identities
from evalledger.ledger.system.files import write_durably
from evalledger.schemas.errors import Malformed, Refused
from evalledger.schemas.primitives import Digest

_IN_MEMORY_BYTES = 8 << 20


class StoredArtifacts:
    def __init__(self, url: str, vault: Path) -> None:
        self._url, self._vault = url, vault

    def put(self, content: Content) -> Digest:
        source = open(content, "rb") if isinstance(content, Path) else io.BytesIO(content)  # noqa: SIM115
        with source, self._scratch() as sealed:
            hashed = _Hashing(source)
            encrypt(hashed, sealed, self._identity.to_public())
            digest = Digest(hashed.hasher.hexdigest(), source.tell())
            # Someone who lists the bucket must not see that their predictions equal a file already there, such as
            # the truth. So a repeated file is uploaded too, under a name that is never used.
            name = os.urandom(32).hex() if self._holds(digest) else self._name(digest.sha256)
            large = sealed.tell() > _IN_MEMORY_BYTES
            sealed.seek(0)
            with bucket_errors(self._url):
                self._bucket.put(name, sealed if large else sealed.read())
        return digest

    def sync(self) -> None:
        """Nothing to do: the object store answers a put only once the object is durable."""

    def open(self, sha256: str) -> IO[bytes] | None:
        with self._scratch() as sealed:
            with bucket_errors(self._url):
                try:
                    for part in self._bucket.get(self._name(sha256)).stream():
                        sealed.write(part)
                except FileNotFoundError:
                    return None
            sealed.seek(0)
            plain = self._scratch()
            try:
                decrypt(sealed, plain, [self._identity])
            except BaseException:
                plain.close()
                raise
        plain.seek(0)
        return plain

    def _holds(self, digest: Digest) -> bool:
        try:
            stream = self.open(digest.sha256)
        except Malformed:
            return False
        if stream is None:
            return False
        with stream:
            return digest_of_chunks(chunks(stream)) == digest

    def _name(self, sha256: str) -> str:
        return hmac.digest(str(self._identity).encode(), f"evalledger/object/v1 {sha256}".encode(), "sha256").hex()

    def _scratch(self) -> IO[bytes]:
        return tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(self._vault))

    @cached_property
    def _bucket(self) -> S3Store:
        return open_bucket(self._url)

    @cached_property
    def _identity(self) -> Any:
        if not (self._vault / STORE_KEY).exists():
            message = f"the vault does not hold the key to its files in {self._url}"
            raise Refused("key-missing", message, "An object store is chosen once, with: ledger init --vault-store")
        return read_identities(self._vault / STORE_KEY)[0]


def prepare_bucket(url: str, vault: Path) -> None:
    """Make the secret, and find out now if the store cannot be written and read."""
    if not (vault / STORE_KEY).exists():
        write_durably(vault / STORE_KEY, f"{pyrage.x25519.Identity.generate()}\n".encode(), 0o600)
    artifacts = StoredArtifacts(url, vault)
    if not artifacts._holds(artifacts.put(b"")):
        raise Refused("store-failed", f"{url} does not give back what it is given")


class _Hashing:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.hasher = stream, hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self.hasher.update(data)
        return data
