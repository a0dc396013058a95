"""Load artifacts and committed files, checking each against its digest."""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import IO, Protocol

import msgspec

from evalledger.commitments.canonical import canonical_json_without_floats
from evalledger.commitments.digests import CHUNK, digest_of
from evalledger.commitments.salted import commitment_to
from evalledger.schemas.errors import Malformed, Refused
from evalledger.schemas.opening import Opening, Role
from evalledger.schemas.primitives import Digest

MAX_OPENING_BYTES = 1 << 30
MAX_SCORED_FILE_BYTES = 16 << 30

DATA = "data/"
DECLARATION = "declaration.json"
CARD = "card.json"
REPORT = "report.json"


class Material(Protocol):
    """A source of openings and artifacts: a bundle, or a ledger's folder. Nothing that it returns is trusted."""

    def opening(self, commitment: str) -> bytes | None: ...

    def artifact(self, sha256: str) -> IO[bytes] | None: ...


def read_artifact(material: Material, digest: Digest, what: str, code: str = "artifact-mismatch") -> bytes:
    """Read an artifact. Raises `Refused` if it is absent or is not the one named."""
    if digest.size > MAX_SCORED_FILE_BYTES:
        raise Refused("artifact-too-large", f"{what} is larger than {MAX_SCORED_FILE_BYTES >> 30} GiB")
    data = b"".join(_parts(material, digest, what, step=256 << 20))
    _require_same(digest_of(data), digest, what, code)
    return data


def encode_opening(opening: Opening) -> bytes:
    return canonical_json_without_floats(opening)


def decode_opening(data: bytes) -> Opening:
    try:
        opening = msgspec.json.decode(data, type=Opening)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Malformed("not an opening") from error
    if encode_opening(opening) != data:
        raise Malformed("the opening is not canonical JSON")
    return opening


class Committed(Mapping[str, bytes]):
    """The files behind one commitment. No bytes come out that the commitment does not bind.

    Raises `Refused` with the code `material-missing`, or with `<role>-mismatch`.
    """

    def __init__(self, material: Material, commitment: str, *, role: Role, publication: str, author: str) -> None:
        self._material, self._role, self._code = material, role, f"{role}-mismatch"
        data = material.opening(commitment)
        if data is None:
            raise Refused("material-missing", f"the opening of the {role} is missing")
        try:
            self.opening = decode_opening(data)
            opens = commitment_to(self.opening, role=role, publication=publication, author=author) == commitment
        except Malformed:
            opens = False
        if not opens:
            raise Refused(self._code, f"the {role} shown is not what was committed")
        self._digests = {file.path: Digest(file.sha256, file.size) for file in self.opening.files}
        self._sound: set[tuple[str, int]] = set()

    def __getitem__(self, path: str) -> bytes:
        digest = self._digests[path]
        data = read_artifact(self._material, digest, f"{path} of the {self._role}", self._code)
        self._sound.add((digest.sha256, digest.size))
        return data

    def document(self, path: str, limit: int) -> bytes:
        """Read a small file. Raises `Malformed` if it is absent or larger than `limit`."""
        if path not in self._digests:
            raise Malformed(f"{path} is not among the committed files")
        if self._digests[path].size > limit:
            raise Malformed(f"{path} is larger than the {limit:,} bytes allowed for it")
        return self[path]

    def __contains__(self, path: object) -> bool:
        return path in self._digests

    def __iter__(self) -> Iterator[str]:
        return iter(self._digests)

    def __len__(self) -> int:
        return len(self._digests)

    @property
    def data(self) -> Mapping[str, bytes]:
        """The files that a task reads: those under `data/`, by the rest of their path."""
        return _DataFiles(self)

    def require_only(self, *names: str) -> None:
        """Raise `Malformed` for any file that is neither under `data/` nor one of `names`."""
        for path in self:
            if not path.startswith(DATA) and path not in names:
                raise Malformed(f"{path} has no place in the {self._role}")

    def check_unread(self) -> None:
        """Hash whatever no scorer asked for, without holding it in memory, and once however many paths it has."""
        for path, digest in self._digests.items():
            if (digest.sha256, digest.size) not in self._sound:
                for _ in self.stream(path):
                    pass

    def stream(self, path: str) -> Iterator[bytes]:
        """A file of any size. It is known to be the committed one only once the last part has been taken."""
        digest, what, hasher, size = self._digests[path], f"{path} of the {self._role}", sha256(), 0
        for part in _parts(self._material, digest, what, CHUNK):
            hasher.update(part)
            size += len(part)
            yield part
        _require_same(Digest(hasher.hexdigest(), size), digest, what, self._code)
        self._sound.add((digest.sha256, digest.size))


class _DataFiles(Mapping[str, bytes]):
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._paths = {path.removeprefix(DATA): path for path in files if path.startswith(DATA)}

    def __getitem__(self, path: str) -> bytes:
        return self._files[self._paths[path]]

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def _parts(material: Material, digest: Digest, what: str, step: int) -> Iterator[bytes]:
    """At most one byte more than is claimed, in steps, so that neither a false size nor a huge file costs much."""
    stream = material.artifact(digest.sha256)
    if stream is None:
        raise Refused("material-missing", f"{what} is missing")
    with stream:
        left = digest.size + 1
        while left and (part := stream.read(min(left, step))):
            yield part
            left -= len(part)


def _require_same(found: Digest, expected: Digest, what: str, code: str) -> None:
    # The digests stay out of the message: that of a sealed truth would let anyone test guesses.
    if found != expected:
        raise Refused(code, f"{what} is not what was committed")
