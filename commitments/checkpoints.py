"""Checkpoints (c2sp.org/tlog-checkpoint): a log's name, size and root, as the text of a signed note."""

from typing import NamedTuple

from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.merkle import HASH_BYTES
from evalledger.commitments.notes import Note, parse_note
from evalledger.commitments.text_codecs import from_base64, from_decimal, to_base64
from evalledger.schemas.errors import Malformed


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes

    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{to_base64(self.root)}\n"


class UnverifiedCheckpoint(NamedTuple):
    """A checkpoint whose signature is not yet checked. Rely on it only after `verify`."""

    claimed: Checkpoint
    note: Note

    def verify(self, key: VerifierKey) -> Checkpoint:
        """Raises `Malformed` unless `key` signed the note."""
        if not self.note.is_signed_by(key):
            raise Malformed(f"the checkpoint is not signed by {key}")
        return self.claimed


def parse_checkpoint(data: bytes) -> UnverifiedCheckpoint:
    """Raises `Malformed` unless `data` is a note that holds a checkpoint. Extension lines are passed over."""
    note = parse_note(data)
    return UnverifiedCheckpoint(parse_checkpoint_text(note.text), note)


def parse_checkpoint_text(text: str) -> Checkpoint:
    lines = text[:-1].split("\n")
    if len(lines) < 3 or not all(lines):
        raise Malformed("a checkpoint needs an origin, a size and a root, and no empty line")
    root = from_base64(lines[2])
    if len(root) != HASH_BYTES:
        raise Malformed("the checkpoint's root is not a SHA-256 hash")
    return Checkpoint(lines[0], from_decimal(lines[1]), root)
