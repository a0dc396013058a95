"""Signed notes (c2sp.org/signed-note): text, an empty line, then lines of `— name base64(key id || signature)`."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from evalledger.commitments.keys import VerifierKey, is_key_name
from evalledger.commitments.text_codecs import from_base64, to_base64
from evalledger.schemas.errors import Malformed

MAX_SIGNATURES = 100
MAX_NOTE_BYTES = 1 << 20

_DASH = "\N{EM DASH} "
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")


class Signer(Protocol):
    verifier: VerifierKey

    def sign(self, message: bytes) -> bytes: ...


class SignatureLine(NamedTuple):
    name: str
    key_id: bytes
    signature: bytes

    def __str__(self) -> str:
        return f"{_DASH}{self.name} {to_base64(self.key_id + self.signature)}\n"


class Note(NamedTuple):
    """A parsed note. Nothing in it has been verified."""

    text: str
    signatures: tuple[SignatureLine, ...]

    def encode(self) -> bytes:
        return (self.text + "\n" + "".join(map(str, self.signatures))).encode()

    def lines_of(self, key: VerifierKey) -> list[SignatureLine]:
        wanted = (key.name, key.key_id)
        return [line for line in self.signatures if (line.name, line.key_id) == wanted]

    def is_signed_by(self, key: VerifierKey) -> bool:
        """True if the note has a line from `key`, and every such line holds."""
        lines = self.lines_of(key)
        return bool(lines) and all(key.verifies(self.text.encode(), line.signature) for line in lines)


def sign_note(text: str, signers: Iterable[Signer]) -> Note:
    message = text.encode()
    return Note(text, tuple(SignatureLine(s.verifier.name, s.verifier.key_id, s.sign(message)) for s in signers))


def parse_note(data: bytes) -> Note:
    """Raises `Malformed` unless `data` is a note with at least one signature line."""
    if len(data) > MAX_NOTE_BYTES:
        raise Malformed("the note is too large")
    try:
        whole = data.decode()
    except UnicodeDecodeError as error:
        raise Malformed("the note is not UTF-8") from error
    text, separator, lines = whole.rpartition("\n\n")
    if not separator or _CONTROL.search(whole):
        raise Malformed("not a signed note")
    return Note(text + "\n", parse_signature_lines(lines))


def parse_signature_lines(lines: str) -> tuple[SignatureLine, ...]:
    if not lines.endswith("\n") or lines.count("\n") > MAX_SIGNATURES:
        raise Malformed(f"a note needs 1 to {MAX_SIGNATURES} complete signature lines")
    return tuple(_parse_line(line) for line in lines[:-1].split("\n"))


def _parse_line(line: str) -> SignatureLine:
    name, _, encoded = line.removeprefix(_DASH).partition(" ")
    material = from_base64(encoded)
    if not line.startswith(_DASH) or not is_key_name(name) or len(material) <= 4:
        raise Malformed("not a signature line")
    return SignatureLine(name, material[:4], material[4:])
