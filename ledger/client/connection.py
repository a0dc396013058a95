"""A connection to a served ledger, and a benchmark's state from entries that are each proven under its key."""

import shlex
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple, Self
from urllib.parse import urlencode

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.digests import digest_of_file
from evalledger.commitments.receipts import Receipt
from evalledger.ledger.actions.submit import require_name
from evalledger.ledger.client.checkpoint_follower import FollowedLog
from evalledger.ledger.inputs.trust_files import load_keys
from evalledger.ledger.net.tiles import Survey
from evalledger.ledger.net.transport import MAX_DOCUMENT_BYTES, MAX_SMALL_BYTES, Transport, decoded
from evalledger.ledger.store.clock import timeline_for
from evalledger.ledger.store.keyring import AskPassphrase, passphrase_from_environment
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


class Shown(NamedTuple):
    """What a server shows of a benchmark. All of it is in the log; only a `Survey` tells that nothing is held back."""

    state: BenchmarkState
    checkpoint: Checkpoint
    time: str
    """Of the latest entry shown."""
    first_score: int | None
    max_upload_bytes: int


class RemoteBase:
    """Use one object per thread. `key` is the organiser's vkey, or a file that holds it."""

    def __init__(
        self,
        url: str,
        key: PathLike,
        *,
        identity: PathLike | None = None,
        home: PathLike | None = None,
        passphrase: AskPassphrase = passphrase_from_environment,
    ) -> None:
        self.home = Path(home) if home else state_folder()
        self._identity, self._passphrase = identity, passphrase
        self._trusted = load_keys(key)[0]
        self._url, self._key = url, str(key)
        self._transport = Transport(url)
        self._log = FollowedLog(self._transport, self._trusted, self.home)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        self._transport.close()

    def _command(self, words: str) -> str:
        """A command to suggest, for this server and identity."""
        identity = ["--identity", str(self._identity)] if self._identity else []
        return f"ledger {words} {shlex.join(['--remote', self._url, '--key', self._key, *identity])}"

    def _shown(self, benchmark: str, name: str | None = None, author: str | None = None) -> Shown:
        require_name(benchmark)
        query = urlencode({field: value for field, value in (("name", name), ("author", author)) if value})
        at_least = self._log.size()
        data = self._transport.get(f"{API}/benchmarks/{benchmark}?{query}", MAX_DOCUMENT_BYTES)
        if data is None:
            raise self._unknown(benchmark)
        excerpt, subject = decoded(data, BenchmarkExcerpt), subject_of(benchmark)
        checkpoint = self._log.accept(excerpt.checkpoint.encode(), at_least)
        entries = [_proven(entry, subject, checkpoint) for entry in excerpt.entries]
        score = excerpt.first_score and _proven(excerpt.first_score, subject, checkpoint)
        first_score = score.index if score and isinstance(score.body, Score) else None
        state = _fold(entries, subject)
        return Shown(state, checkpoint, entries[-1].time, first_score, excerpt.max_upload_bytes)

    def _unknown(self, benchmark: str) -> BadInput:
        self._log.refresh()  # a benchmark that was there, and is gone, is no slip of the user's
        host = self._transport.host
        if benchmark in self._transport.benchmarks():
            remedy = "A static copy serves leaderboard, export, verify and monitor. For the rest, name the server."
            return BadInput(Problem(f"{host} lists {benchmark}, but does not answer for it", remedy=remedy))
        return BadInput(Problem(f"{host} has no benchmark {benchmark!r}", remedy=f"See: {self._command('status')}"))

    def _material(self, state: BenchmarkState) -> _Published:
        return _Published(self._transport, self._log.memory.folder / "artifacts", state)

    def _items(self, state: BenchmarkState) -> Items:
        return Examiner(state, self._material(state)).items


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
        self._transport, self._cache, self._rules = transport, cache, state.rules

    def opening(self, commitment: str) -> None:
        return None

    def artifact(self, sha256: str) -> IO[bytes] | None:
        digest = next(each for each in (self._rules.items, self._rules.frozen) if each and each.sha256 == sha256)
        path = self._cache / sha256
        if not (path.is_file() and digest_of_file(path) == digest):
            make_folder(self._cache)
            with replacing(path) as stream:
                source = f"{API}/benchmarks/{self._rules.id}/artifacts/{sha256}"
                self._transport.download(source, stream, digest.size + MAX_SMALL_BYTES)
        return open(path, "rb")
