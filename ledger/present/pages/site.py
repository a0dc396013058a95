"""A ledger's pages by path. It reads the database and the public shelf, and never the vault."""

import re
import threading
from collections.abc import Iterable, Iterator

import msgspec

from evalledger.ledger.present.pages.html import SECURITY_HEADERS, Resource, render
from evalledger.ledger.present.pages.recent import Recent
from evalledger.ledger.present.pages.view import PAGE_ROWS, View
from evalledger.ledger.present.pages.view_cache import ViewCache
from evalledger.ledger.store.store import Store
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.entries import Submission
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.record.codec import subject_of
from evalledger.verify.results.examiner import preflight_of
from evalledger.verify.results.reports import report_of
lazy from evalledger.ledger.present.leaderboard_formats import as_csv, as_markdown

__all__ = ["SECURITY_HEADERS", "Resource", "Site"]

CACHED_BYTES = 32 << 20

_JSON = "application/json"
_OF_BENCHMARK = re.compile(
    r"benchmarks/(?P<id>[^/]+)/(?:(?:index\.html)?|page-(?P<page>[2-9]|[1-9][0-9]{1,8})\.html"
    r"|leaderboard\.(?P<format>json|csv|md)|submissions/(?P<entry>[1-9][0-9]{0,15})\.html)"
)


class _Listed(msgspec.Struct, kw_only=True):
    rules: Rules
    phase: str
    published: str
    submissions: int


class Site:
    """A ledger's pages. `trust` names roots and policies for anchors. Threads may share a site, but not its store."""

    def __init__(self, store: Store, trust: Iterable[PathLike] = ()) -> None:
        self._store = store
        self._views = ViewCache(store, list(trust))
        self._rendered: Recent[tuple[object, ...], Resource] = Recent(CACHED_BYTES, lambda each: len(each.content))
        self._lock = threading.Lock()

    def get(self, path: str) -> Resource | None:
        """What is at `path`, which has no leading slash. Bundles, the checkpoint and tiles are not here.

        Raises `Refused` with the code `material-missing` while a revealed file is not yet on the public shelf.
        """
        with self._lock, self._store.database.snapshot():
            if path in ("", "index.html"):
                checkpoint = self._store.database.checkpoint()
                return render("index.html", checkpoint=checkpoint, origin=checkpoint.origin, listed=self._listed())
            if path == "benchmarks.json":
                listed = [
                    {"id": each.rules.id, "title": each.rules.title, "phase": each.phase} for each in self._listed()
                ]
                return Resource(msgspec.json.encode({"benchmarks": listed}), _JSON)
            match = _OF_BENCHMARK.fullmatch(path)
            seen = match and self._views.look_at(match["id"])
            if not (match and seen):
                return None
            key = (seen.version, *match.groups())
            resource = self._rendered.get(key)
            if resource is None and (resource := self._draw(seen.view, match)):
                self._rendered.put(key, resource)
            return resource

    def paths(self) -> Iterator[str]:
        """Every path that `get` answers, by its file name. A page comes after those that it lists."""
        database = self._store.database
        for publication in database.publications():
            folder = f"benchmarks/{publication.body.rules.id}"
            with self._lock, database.snapshot():
                seen = self._views.look_at(publication.body.rules.id)
                assert seen is not None
                entries, pages = list(seen.view.state.submissions), seen.view.pages
            yield from (f"{folder}/submissions/{entry}.html" for entry in entries)
            yield from (f"{folder}/leaderboard.{suffix}" for suffix in ("json", "csv", "md"))
            yield from (f"{folder}/page-{page}.html" for page in range(2, pages + 1))
            yield f"{folder}/index.html"
        yield from ("benchmarks.json", "index.html")

    def _listed(self) -> list[_Listed]:
        store, listed = self._store, []
        for publication in store.database.publications():
            rules = publication.body.rules
            count = store.database.count(Submission.kind, subject_of(rules.id))
            state = store.state_for(rules.id)
            listed.append(
                _Listed(rules=rules, phase=state.phase(store.now(state)), published=publication.time, submissions=count)
            )
        return listed

    def _draw(self, view: View, match: re.Match[str]) -> Resource | None:
        if match["format"]:
            return _table(view, match["format"])
        if match["entry"]:
            return self._submission(view, int(match["entry"]))
        page = int(match["page"] or 1)
        if page > view.pages:
            return None
        start = (page - 1) * PAGE_ROWS
        return render(
            "benchmark.html", origin=self._views.origin, view=view, page=page, start=start, stop=start + PAGE_ROWS
        )

    def _submission(self, view: View, entry: int) -> Resource | None:
        state, report, run, checks = view.state, None, None, None
        if (submission := state.submissions.get(entry)) is None:
            return None
        if state.is_public and submission.opening != "awaited":
            examiner = self._views.examiner_of(state)
            predictions = examiner.predictions(submission)
            run, checks = (
                predictions.declaration.run,
                preflight_of(state.rules, predictions.card, predictions.declaration),
            )
            report = report_of(examiner, submission, len(state.truths), self._store.now(state))
        values = {"submission": submission, "report": report, "run": run, "preflight": checks}
        return render("submission.html", origin=self._views.origin, view=view, **values)


def _table(view: View, suffix: str) -> Resource:
    if suffix == "csv":
        return Resource(as_csv(view.board), "text/csv; charset=utf-8")
    if suffix == "md":
        return Resource(as_markdown(view.board).encode(), "text/markdown; charset=utf-8")
    return Resource(msgspec.json.encode(msgspec.structs.asdict(view.board) | {"rows": view.board.rows}), _JSON)
