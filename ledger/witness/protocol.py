"""The witness protocol: its checks, in the order that c2sp.org/tlog-witness gives them."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from evalledger.commitments.checkpoints import Checkpoint, parse_checkpoint
from evalledger.commitments.digests import sha256_hex
from evalledger.commitments.keys import ED25519, VerifierKey, parse_vkey
from evalledger.commitments.merkle import EMPTY_ROOT, proves_consistency
from evalledger.commitments.notes import Note
from evalledger.commitments.receipts import parse_hashes, split_proof
from evalledger.commitments.text_codecs import from_decimal
from evalledger.ledger.witness.state import WitnessState
from evalledger.schemas.errors import BadInput, Malformed, Problem


class Answer(NamedTuple):
    status: int
    body: str
    content_type: str = "text/plain; charset=utf-8"


def parse_log_keys(texts: Iterable[str]) -> list[VerifierKey]:
    """Raises `BadInput`, with every fault, unless each text is a log's vkey."""
    keys, problems = [], []
    for number, text in enumerate(texts, 1):
        try:
            keys.append(parse_vkey(text))
            if keys[-1].algorithm != ED25519:
                raise Malformed("a log signs with a plain Ed25519 key")
        except Malformed as error:
            # The text is not quoted: it could be a private key, pasted by mistake.
            problems.append(Problem(f"log key {number}: {error}", remedy="Ask the log's operator for its public key."))
    if problems:
        raise BadInput(problems)
    return list(dict.fromkeys(keys))


class Witness:
    """Follows the logs whose keys it is given. A key's name is its log's origin, and several keys may share one."""

    def __init__(self, state: WitnessState, logs: Sequence[VerifierKey], clock: Callable[[], float] = time.time):
        self._state, self._logs, self._clock = state, logs, clock

    @property
    def keys(self) -> list[VerifierKey]:
        return [cosigner.verifier for cosigner in self._state.cosigners]

    def policy(self, url: str) -> str:
        """A tlog-policy that trusts this witness alone. Its two keys, if it has two, count as one voice."""
        name = self.keys[0].name
        members = dict(zip((f"{name}/ed25519", f"{name}/ml-dsa-44"), self.keys, strict=False))
        lines = [f"log {key}" for key in self._logs]
        lines += [f"witness {member} {key} {url}" for member, key in members.items()]
        if len(members) > 1:
            lines.append(f"group {name}/any any {' '.join(members)}")
        return "\n".join([*lines, f"quorum {name}/{'any' if len(members) > 1 else 'ed25519'}\n"])

    def latest(self, origin_hash: str) -> Answer:
        note = self._state.latest(origin_hash)
        return Answer(200, note.decode()) if note else Answer(404, "nothing has been cosigned for this log\n")

    def add_checkpoint(self, request: bytes) -> Answer:
        try:
            (first, *hashes), signed = split_proof(request)
            if not first.startswith("old "):
                raise Malformed("the request does not begin with `old SIZE`")
            return self._judge(
                from_decimal(first.removeprefix("old ")), parse_hashes(hashes), *parse_checkpoint(signed)
            )
        except Malformed as error:
            return Answer(400, f"{error}\n")

    def _judge(self, old_size: int, proof: list[bytes], new: Checkpoint, note: Note) -> Answer:
        keys = [key for key in self._logs if key.name == new.origin]
        if not keys:
            return Answer(404, "this witness does not follow that origin\n")
        signers = [key for key in keys if note.lines_of(key)]
        if not signers or not all(map(note.is_signed_by, signers)):
            return Answer(403, "the checkpoint is not signed by a key that this witness trusts\n")
        if old_size > new.size:
            return Answer(400, "the old size is greater than the checkpoint's\n")
        log_lines = [note.lines_of(key)[0] for key in signers]
        origin_hash = sha256_hex(new.origin.encode())
        while True:  # repeats only after another request was stored first, and judges this one against that
            stored = self._state.latest(origin_hash)
            old = parse_checkpoint(stored).claimed if stored else Checkpoint(new.origin, 0, EMPTY_ROOT)
            if old_size != old.size:
                return Answer(409, f"{old.size}\n", "text/x.tlog.size")
            if not _extends(old, new, proof):
                return Answer(422, "the checkpoint is not shown to extend the last one cosigned\n")
            if (now := int(self._clock())) <= 0:
                return Answer(503, "the witness's clock is not set\n")
            lines = [cosigner.cosign(note.text, now) for cosigner in self._state.cosigners]
            if self._state.replace(origin_hash, stored, Note(note.text, (*log_lines, *lines)).encode()):
                return Answer(200, "".join(map(str, lines)))


def _extends(old: Checkpoint, new: Checkpoint, proof: list[bytes]) -> bool:
    if old.size == 0:
        return not proof and (new.size > 0 or new.root == EMPTY_ROOT)
    return proves_consistency(proof, old.size, old.root, new.size, new.root)
