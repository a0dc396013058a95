"""Offline inclusion proofs (c2sp.org/tlog-proof). The entry that one proves travels separately, or as `extra`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.merkle import HASH_BYTES
from evalledger.commitments.text_codecs import from_base64, from_decimal, to_base64
from evalledger.schemas.errors import Malformed

MAX_RECEIPT_BYTES = 1 << 22
MAX_PROOF_HASHES = 63

_FIRST_LINE = "c2sp.org/tlog-proof@v1"


class Receipt(NamedTuple):
    """A parsed inclusion proof. Nothing in it has been verified, and no signature covers `extra`."""

    index: int  # type: ignore[assignment]  # hides tuple.index
    proof: list[bytes]
    checkpoint: bytes
    extra: bytes | None = None

    def encode(self) -> bytes:
        extra = [] if self.extra is None else [f"extra {to_base64(self.extra)}"]
        return join_proof([_FIRST_LINE, *extra, f"index {self.index}"], self.proof, self.checkpoint)


def is_receipt(data: bytes) -> bool:
    """Whether `data`, or the start of a file, claims to be a receipt."""
    return data.startswith(_FIRST_LINE.encode())


def parse_receipt(data: bytes) -> Receipt:
    """Raises `Malformed` unless `data` is a receipt that ends in a signed checkpoint."""
    if len(data) > MAX_RECEIPT_BYTES:
        raise Malformed(f"a receipt holds at most {MAX_RECEIPT_BYTES} bytes")
    (first, *lines), checkpoint = split_proof(data)
    if first != _FIRST_LINE:
        raise Malformed(f"a receipt begins with the line {_FIRST_LINE}, and its lines end in LF")
    extra = from_base64(lines.pop(0).removeprefix("extra ")) if lines and lines[0].startswith("extra ") else None
    if not lines or not lines[0].startswith("index "):
        raise Malformed("the receipt has no index")
    parse_checkpoint(checkpoint)
    return Receipt(from_decimal(lines[0].removeprefix("index ")), parse_hashes(lines[1:]), checkpoint, extra)


def join_proof(heading: Iterable[str], proof: Iterable[bytes], checkpoint: bytes) -> bytes:
    """The layout that receipts share with requests to a witness: a heading, hashes, an empty line, a checkpoint."""
    return "\n".join([*heading, *map(to_base64, proof), "\n"]).encode() + checkpoint


def split_proof(data: bytes) -> tuple[list[str], bytes]:
    """The lines before the first empty one, and the checkpoint after it."""
    head, _, checkpoint = data.partition(b"\n\n")
    return head.decode(errors="replace").split("\n"), checkpoint


def parse_hashes(lines: Sequence[str]) -> list[bytes]:
    if len(lines) > MAX_PROOF_HASHES:
        raise Malformed(f"a proof has at most {MAX_PROOF_HASHES} hashes")
    hashes = [from_base64(line) for line in lines]
    if any(len(value) != HASH_BYTES for value in hashes):
        raise Malformed("a line of the proof is not a SHA-256 hash")
    return hashes
