"""The view model of a benchmark's pages, built from a ledger or from a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evalledger.ledger.present.pages.axes import Axis, axis_for_ranking
from evalledger.ledger.present.pages.headline import span_of
from evalledger.ledger.present.pages.timeline import Event, TimedAnchor, timeline
from evalledger.schemas.entries import Opened, Rotation
from evalledger.schemas.report import Interval
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.codec import Entry
from evalledger.verify.results.standings import Leaderboard, Row

PAGE_ROWS = 500


@dataclass
class View:
    state: BenchmarkState
    board: Leaderboard
    anchors: Sequence[TimedAnchor]
    others: Sequence[Entry[Opened | Rotation]] = ()

    @property
    def title(self) -> str:
        return self.board.title or self.board.benchmark

    @property
    def pages(self) -> int:
        return max(1, -(-len(self.board.rows) // PAGE_ROWS))

    @cached_property
    def axis(self) -> Axis:
        """One scale for the standings under every truth, so that they can be compared by eye."""
        return axis_for_ranking(self._spans)

    @cached_property
    def runs_off_axis(self) -> bool:
        return any(self.axis.beyond(bound) for span in self._spans for bound in span)

    @cached_property
    def _spans(self) -> list[Interval]:
        ranked = [row for standings in self.board.standings for row in standings.rows if row.rank is not None]
        return [span_of(row) for row in sorted(ranked, key=lambda row: row.rank or 0)]

    @cached_property
    def rows_of(self) -> dict[int, list[Row]]:
        """Each submission's row under each truth, oldest first."""
        found: dict[int, list[Row]] = {}
        for standings in self.board.standings:
            for row in standings.rows:
                found.setdefault(row.entry, []).append(row)
        return found

    @cached_property
    def ranked_count(self) -> int:
        return sum(row.rank is not None for row in self.board.rows)

    @cached_property
    def timeline(self) -> list[Event]:
        return timeline(self.state, self.board.phase, self.anchors, self.others)
