"""A cache of benchmarks' views, kept up to date at a cost that follows what is new in the log."""

from functools import cached_property

import msgspec

from evalledger.ledger.inputs.trust_files import load_trust
from evalledger.ledger.present.pages.recent import Recent
from evalledger.ledger.present.pages.timeline import TimedAnchor
from evalledger.ledger.present.pages.view import View
from evalledger.ledger.scorers.runners import writer_runner
from evalledger.ledger.store.store import Store
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.entries import LEDGER_SUBJECT, Anchor, Opened, Rotation
from evalledger.verify.audit.anchor_dates import Dater
from evalledger.verify.audit.evidence import anchored_size
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.codec import subject_of
from evalledger.verify.results.examiner import Examiner
from evalledger.verify.results.reports import results_of
from evalledger.verify.results.standings import leaderboard

CACHED_ROWS = 50_000

_ROWS_FOR_RULES = 100  # what a benchmark weighs with no submissions


class Seen(msgspec.Struct, kw_only=True):
    view: View
    version: tuple[int, str]
    """Changes whenever the view does."""
    size: int
    """How much of the log has been read."""


class ViewCache:
    """The cache. Use it in a snapshot, one thread at a time. A view holds until its benchmark is looked at again."""

    def __init__(self, store: Store, trust: list[PathLike]) -> None:
        self._store, self._database = store, store.database
        trusted = load_trust(trust=trust)
        self._dater = Dater(store.database.checkpoint, trusted.roots, trusted.policies)
        self._seen: Recent[str, Seen] = Recent(CACHED_ROWS, _weight)
        self._anchors: list[TimedAnchor] = []
        self._examiner: Examiner | None = None

    @cached_property
    def origin(self) -> str:
        return self._database.checkpoint().origin

    def look_at(self, benchmark: str) -> Seen | None:
        subject, size = subject_of(benchmark), self._database.size()
        # Taken out while its state changes, so that an error leaves nothing half updated behind.
        seen = self._seen.pop(benchmark)
        if seen is None:
            state = self._database.state(subject)
        else:
            state, added = seen.view.state, self._database.count_since(seen.size, subject)
            quiet = not added and not self._database.count_since(seen.size, LEDGER_SUBJECT)
            if quiet and state.phase(self._store.now(state)) == seen.version[1]:
                self._seen.put(benchmark, msgspec.structs.replace(seen, size=size))
                return seen
            for _, entry in self._database.entries(subject, last=added):
                state.apply(entry)
            state.linked_scores = self._database.scores_of(state.linked)
        if state is None:
            return None
        anchors, time = self._dated_anchors(), self._store.now(state)
        results = results_of(self.examiner_of(state), time, opened=state.is_public)
        anchored = anchored_size(state, (anchor.dating for anchor in anchors))
        board = leaderboard(state, results, time=time, anchored_size=anchored)
        others = self._database.of_kind(Rotation.kind, LEDGER_SUBJECT)
        if any(each.opening == "too-late" for each in state.submissions.values()):
            others += self._database.of_kind(Opened.kind, subject)
        seen = Seen(view=View(state, board, anchors, others), version=(size, board.phase), size=size)
        self._seen.put(benchmark, seen)
        return seen

    def examiner_of(self, state: BenchmarkState) -> Examiner:
        """The benchmark's examiner. Only the latest is kept, since it may hold a whole truth in memory."""
        if self._examiner is None or self._examiner.state is not state:
            self._examiner = Examiner(state, self._store.public, writer_runner)
        return self._examiner

    def _dated_anchors(self) -> list[TimedAnchor]:
        if self._database.count(Anchor.kind, LEDGER_SUBJECT) > len(self._anchors):
            for anchor in self._database.ledger_state(anchors=True).anchors[len(self._anchors) :]:
                self._anchors.append(TimedAnchor(self._dater.date(anchor), anchor.time))
        return self._anchors


def _weight(seen: Seen) -> int:
    board = seen.view.board
    return _ROWS_FOR_RULES + len(board.rows) * len(board.standings)
