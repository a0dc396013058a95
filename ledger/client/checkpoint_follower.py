"""Follow a remote log: each checkpoint must be signed by the key or its successor, and fit the last one kept."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from evalledger.commitments.checkpoints import Checkpoint, UnverifiedCheckpoint, parse_checkpoint
from evalledger.commitments.digests import sha256_hex
from evalledger.commitments.keys import VerifierKey
from evalledger.ledger.net.tiles import prefix_root, require_included
from evalledger.ledger.net.transport import MAX_DOCUMENT_BYTES, Transport, decoded
from evalledger.ledger.store.checkpoint_cache import CheckpointCache, Seen
from evalledger.schemas.entries import LEDGER_SUBJECT, Rotation
from evalledger.schemas.errors import Refused
from evalledger.schemas.protocol import API, Excerpt
from evalledger.verify.audit.bundle import BundleSource
from evalledger.verify.common.archives import Archive
from evalledger.verify.lifecycle.ledger import LedgerState
from evalledger.verify.record.codec import Entry, decode_body, decode_header


class Equivocation(Refused):
    """The log has forked or lost entries. `evidence` is a folder with both signed checkpoints."""

    def __init__(self, code: str, message: str, evidence: Path) -> None:
        super().__init__(code, message, f"Both signed checkpoints are in {evidence}. Show them to the others.")
        self.evidence = evidence


class FollowedLog:
    def __init__(self, transport: Transport, key: VerifierKey, home: Path) -> None:
        self.transport, self.cache = transport, CheckpointCache(home, key)

    @property
    def key(self) -> VerifierKey:
        """The latest key that is known."""
        return self.cache.recall().keys[-1]

    def size(self) -> int:
        """How many entries have been seen. Ask before a request: its answer may not have fewer."""
        kept = self.cache.recall().checkpoint
        return parse_checkpoint(kept).claimed.size if kept else 0

    def refresh(self) -> tuple[Checkpoint, bytes]:
        at_least, signed = self.size(), self.transport.checkpoint()
        return self.accept(signed, at_least), signed

    def accept(self, signed: bytes, at_least: int) -> Checkpoint:
        """Check a checkpoint, and keep it if it is the newest. Raises `Equivocation`, `Refused` or `Malformed`."""
        served = parse_checkpoint(signed)
        while True:
            seen = self.cache.recall()
            kept_size = parse_checkpoint(seen.checkpoint).claimed.size if seen.checkpoint else 0
            is_newer = served.claimed.size > kept_size
            keys = self._keys_up_to_signer(served, seen.keys, is_newer)
            if seen.checkpoint:
                self._require_one_history(seen.checkpoint, signed, at_least)
            if not is_newer or self.cache.replace(seen, Seen(keys, signed)):
                return served.claimed

    def require_still_held(self, signed: bytes) -> None:
        """Refuse a log that does not extend a checkpoint that was checked before, perhaps under another key."""
        if latest := self.cache.recall().checkpoint:
            self._require_one_history(signed, latest, parse_checkpoint(signed).claimed.size)

    def _require_one_history(self, kept: bytes, served: bytes, at_least: int) -> None:
        host, claims = self.transport.host, [parse_checkpoint(signed).claimed for signed in (kept, served)]
        evidence = partial(self.cache.keep_evidence, kept, served)
        if claims[1].size < at_least:
            message = f"{host} shows {claims[1].size:,} entries, but its key has signed {at_least:,}"
            raise Equivocation("rolled-back", f"{message}: it has dropped entries, or is a stale copy", evidence())
        shorter, longer = sorted(claims, key=lambda checkpoint: checkpoint.size)
        if prefix_root(self.transport.get, shorter.size, longer) != shorter.root:
            message = f"the log has forked: its key has signed two versions of the first {shorter.size:,} entries"
            raise Equivocation("fork", message, evidence())

    def _keys_up_to_signer(
        self, served: UnverifiedCheckpoint, keys: list[VerifierKey], is_newer: bool
    ) -> list[VerifierKey]:
        """Follow key rotations to the checkpoint's signer. A retired key may vouch for the past, and nothing new."""
        if served.claimed.origin == keys[0].name:
            if any(map(served.note.is_signed_by, keys[-1:] if is_newer else keys)):
                return keys
            chain = LedgerState(list(keys))
            for header_bytes, body_bytes in self._rotations():
                header, body = decode_header(header_bytes), decode_body(Rotation.kind, body_bytes, 1)
                if (header.subject, header.kind, header.body) != (LEDGER_SUBJECT, body.kind, sha256_hex(body_bytes)):
                    continue
                try:
                    chain.admit(header.index, header.prev, body)
                except Refused:
                    continue  # a rotation from before the key given, or a forgery
                require_included(self.transport.get, header_bytes, header.index, served.claimed)
                chain.apply(Entry(header.index, header.time, b"", body))
                if served.note.is_signed_by(chain.keys[-1]):
                    return chain.keys
        message = f"what {self.transport.host} shows is not signed by {keys[-1]}, nor by a key that it handed over to"
        raise Refused("key-mismatch", message, "Check the address and the key with the organiser.")

    def _rotations(self) -> Iterator[tuple[bytes, bytes]]:
        """The rotation entries as the server claims them. A static site has them only in its bundles."""
        transport = self.transport
        if (data := transport.get(f"{API}/rotations", MAX_DOCUMENT_BYTES)) is not None:
            yield from ((entry.header.encode(), entry.body.encode()) for entry in decoded(data, Excerpt).entries)
            return
        for benchmark in transport.benchmarks()[:1]:
            with transport.bundle(benchmark) as stream:
                for header, body in BundleSource(Archive(stream)).entries() if stream else ():
                    if body and decode_header(header).kind == Rotation.kind:
                        yield header, body
