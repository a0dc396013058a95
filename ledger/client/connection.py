"""A connection to a served ledger, which proves every entry that it reads under the organiser's key."""

import dataclasses
import shlex
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlencode

import msgspec

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.digests import digest_of_file
from evalledger.commitments.receipts import Receipt
from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger.client.checkpoint_follower import FollowedLog
from evalledger.ledger.inputs.names import require_name
from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.trust_files import load_keys
from evalledger.ledger.net.tiles import Survey
from evalledger.ledger.net.transport import MAX_DOCUMENT_BYTES, MAX_SMALL_BYTES, Transport, decoded
from evalledger.ledger.scorers.runners import reader_runners
from evalledger.ledger.store.clock import timeline_for
from evalledger.ledger.store.identity import identity_path, read_identity
from evalledger.ledger.store.keyring import AskPassphrase
from evalledger.ledger.store.pins import state_folder
from evalledger.ledger.system.files import PathLike, make_folder, replacing
from evalledger.schemas.entries import BENCHMARK_BODIES, AboutSubmission, Body, Publication, Score
from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.schemas.primitives import format_time
from evalledger.schemas.protocol import API, BenchmarkExcerpt, ProvenEntry
from evalledger.verify.audit.trust import proven_entry
from evalledger.verify.lifecycle.admission import admit
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.codec import Entry, decode_header, receipt_extra, subject_of
from evalledger.verify.results.examiner import Examiner
from evalledger.verify.tasks.items import Items

_EVENT_KINDS = [kind for kind, body in BENCHMARK_BODIES.items() if "name" not in body.__struct_fields__]


class Shown(msgspec.Struct, kw_only=True):
    """What a server shows of a benchmark. All of it is in the log; only a `Survey` tells that nothing is held back."""

    state: BenchmarkState
    checkpoint: Checkpoint
    time: str
    """Of the latest entry shown."""
    first_score: int | None
    max_upload_bytes: int


class Connection:
    """The transport, the followed log and the participant's identity. Every remote action is a function over one."""

    def __init__(
        self,
        url: str,
        key: PathLike,
        identity: PathLike | None,
        home: PathLike | None,
        passphrase: AskPassphrase,
        run_scorer: bool = False,
    ) -> None:
        self.runners = reader_runners(run_native=run_scorer)
        self.home = state_folder(home)
        self._identity, self._passphrase = identity, passphrase
        self.trusted = load_keys(key)[0]
        self.url, self.key = url, str(key)
        self.transport = Transport(url)
        self.log = FollowedLog(self.transport, self.trusted, self.home)

    def reading(self, table: TableOptions | None) -> TableOptions:
        """The options for reading a file here, where the benchmark's scorer is a stranger's code."""
        return dataclasses.replace(table or TableOptions(), runners=self.runners)

    def command(self, words: str) -> str:
        """A command to suggest, for this server and identity."""
        identity = ["--identity", str(self._identity)] if self._identity else []
        return f"ledger {words} {shlex.join(['--remote', self.url, '--key', self.key, *identity])}"

    def shown(self, benchmark: str, name: str | None = None, author: str | None = None) -> Shown:
        """Fetch a benchmark, with only what concerns this name and author."""
        require_name(benchmark)
        query = urlencode({field: value for field, value in (("name", name), ("author", author)) if value})
        at_least = self.log.size()
        data = self.transport.get(f"{API}/benchmarks/{benchmark}?{query}", MAX_DOCUMENT_BYTES)
        if data is None:
            raise self.unknown(benchmark)
        excerpt, subject = decoded(data, BenchmarkExcerpt), subject_of(benchmark)
        checkpoint = self.log.accept(excerpt.checkpoint.encode(), at_least)
        entries = [_proven(entry, subject, checkpoint) for entry in excerpt.entries]
        score = excerpt.first_score and _proven(excerpt.first_score, subject, checkpoint)
        first_score = score.index if score and isinstance(score.body, Score) else None
        state = _fold(entries, subject)
        return Shown(
            state=state,
            checkpoint=checkpoint,
            time=entries[-1].time,
            first_score=first_score,
            max_upload_bytes=excerpt.max_upload_bytes,
        )

    def unknown(self, benchmark: str) -> BadInput:
        self.log.refresh()  # a benchmark that was there, and is gone, is no slip of the user's
        host = self.transport.host
        if benchmark in self.transport.benchmarks():
            remedy = "A static copy serves leaderboard, export, verify and monitor. For the rest, name the server."
            return BadInput(Problem(f"{host} lists {benchmark}, but does not answer for it", remedy=remedy))
        return BadInput(Problem(f"{host} has no benchmark {benchmark!r}", remedy=f"See: {self.command('status')}"))

    def material(self, state: BenchmarkState) -> _Published:
        return _Published(self.transport, self.log.cache.folder / "artifacts", state)

    def items(self, state: BenchmarkState) -> Items:
        return Examiner(state, self.material(state)).items

    @cached_property
    def _signer(self) -> SigningKey:
        return read_identity(identity_path(self.home, self._identity), self._passphrase)

    @property
    def author(self) -> str:
        """The identity's public key, as a vkey."""
        return str(self._signer.verifier)

    def sign(self, message: bytes) -> str:
        return self._signer.sign(message).hex()


def complete_time(shown: Shown, whole: Survey) -> str:
    """The time now, once the headers show that no close, extension or reveal was held back."""
    kinds = whole.kinds[subject_of(shown.state.rules.id)]
    if sum(event.index < whole.size for event in shown.state.events) != sum(kinds[kind] for kind in _EVENT_KINDS):
        raise Malformed(f"the server holds back entries of {shown.state.rules.id}; run: ledger verify URL")
    return time_now(whole.times.get(timeline_for(shown.state), ""))


def time_now(last_entry: str) -> str:
    return max(last_entry, format_time(datetime.now(UTC)))


def _proven(entry: ProvenEntry, subject: str, checkpoint: Checkpoint) -> Entry[Body]:
    header_bytes = entry.header.encode()
    index = decode_header(header_bytes).index
    header, body = proven_entry(
        Receipt(index, entry.proof, b"", receipt_extra(header_bytes, entry.body.encode())), checkpoint
    )
    if header.subject != subject:
        raise Malformed(f"entry {index} is about another benchmark")
    return Entry(index, header.time, merkle.leaf_hash(header_bytes), body)


def _fold(entries: list[Entry[Any]], subject: str) -> BenchmarkState:
    in_order = all(earlier.index < later.index for earlier, later in pairwise(entries))
    if not (entries and in_order and isinstance(entries[0].body, Publication)):
        raise Malformed("the entries shown do not begin with the publication and go on in order")
    admit(None, subject, entries[0].time, entries[0].body)
    state = BenchmarkState(entries[0])
    for entry in entries[1:]:
        if isinstance(entry.body, AboutSubmission) and entry.body.submission not in state.submissions:
            raise Malformed(f"entry {entry.index} is shown without the submission that it is about")
        state.apply(entry)
    return state


class _Published:
    """The list of items and the list of frozen files, fetched once. Whoever reads one holds it against its digest."""

    def __init__(self, transport: Transport, cache: Path, state: BenchmarkState) -> None:
        self.transport, self._cache, self._rules = transport, cache, state.rules

    def opening(self, commitment: str) -> None:
        return None

    def artifact(self, sha256: str) -> IO[bytes] | None:
        digest = next(each for each in (self._rules.items, self._rules.frozen) if each and each.sha256 == sha256)
        path = self._cache / sha256
        if not (path.is_file() and digest_of_file(path) == digest):
            make_folder(self._cache)
            with replacing(path) as stream:
                source = f"{API}/benchmarks/{self._rules.id}/artifacts/{sha256}"
                self.transport.download(source, stream, digest.size + MAX_SMALL_BYTES)
        return open(path, "rb")
