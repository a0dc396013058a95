"""The HTTP routes. Those under `/api/v1` are for participants; the others are laid out as a static site is."""

from collections.abc import Callable, Coroutine, Iterator
from functools import partial
from typing import IO, Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from evalledger.commitments.digests import chunks
from evalledger.ledger.server import excerpts
from evalledger.ledger.server.intake import address_of
from evalledger.ledger.server.openapi import BINARY, JSON, TEXT, replies, takes
from evalledger.ledger.server.rejections import Rejection, not_found
from evalledger.ledger.server.service import Service
from evalledger.schemas.protocol import (
    API,
    BenchmarkExcerpt,
    Excerpt,
    OpeningRequest,
    SignedRequest,
    SubmissionRequest,
    WithdrawalRequest,
)

_BENCHMARK = f"/{API}/benchmarks/{{benchmark}}"
_FOR_EVER = {"Cache-Control": "public, max-age=31536000, immutable"}
_ZIP = "application/zip"


class _DirectRoute(APIRoute):
    """For a handler that parses its own request. FastAPI's own parsing would be a tenth of a write's cost."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle(request: Request) -> Response:
            response: Response = await self.endpoint(request, **request.path_params)
            return response

        return handle


def add_writes(app: FastAPI, service: Service) -> None:
    def post(what: str, *body: str | type) -> Callable[[Callable[..., Any]], None]:
        described: dict[str, Any] = {"methods": ["POST"], "responses": replies(TEXT), "openapi_extra": takes(*body)}
        return partial(app.router.add_api_route, f"{_BENCHMARK}/{what}", route_class_override=_DirectRoute, **described)

    async def receipt(request: Request, benchmark: str, shape: type[SignedRequest]) -> Response:
        return Response((await service.intake.accept(request, benchmark, shape)).receipt, media_type=TEXT)

    @post("submissions", SubmissionRequest, BINARY)
    async def submit(request: Request, benchmark: str) -> Response:
        """Record predictions, and get a receipt.

        The body is the request on one line. Unless `hash_only`, a line with the opening follows, then its files.
        """
        return await receipt(request, benchmark, SubmissionRequest)

    @post("openings", OpeningRequest, BINARY)
    async def open_submission(request: Request, benchmark: str) -> Response:
        """After the close, hand over predictions committed by hash alone: the request, the opening, then its files."""
        return await receipt(request, benchmark, OpeningRequest)

    @post("withdrawals", WithdrawalRequest)
    async def withdraw(request: Request, benchmark: str) -> Response:
        """Take one's own submission out of the ranking. The body is the request on one line."""
        return await receipt(request, benchmark, WithdrawalRequest)


def add_log(app: FastAPI, service: Service) -> None:
    read = service.readers.run

    @app.get("/checkpoint", responses=replies(TEXT))
    async def checkpoint() -> Response:
        """The latest signed checkpoint (c2sp.org/tlog-checkpoint)."""
        return Response(await read(lambda store: store.database.signed_checkpoint()), media_type=TEXT)

    @app.get("/tile/{path:path}", responses=replies(BINARY))
    async def tile(path: str) -> Response:
        """A tile of hashes, or a bundle of entries' headers (c2sp.org/tlog-tiles)."""
        return Response(await read(lambda store: excerpts.tile(store, f"tile/{path}")), 200, _FOR_EVER, BINARY)

    @app.get(f"/{API}/rotations", responses=replies(Excerpt))
    async def rotations() -> Response:
        """The entries that handed the log from one key to the next."""
        return Response(msgspec.json.encode(await read(excerpts.rotations)), media_type=JSON)

    @app.get(_BENCHMARK, responses=replies(BenchmarkExcerpt))
    async def excerpt(benchmark: str, name: str | None = None, author: str | None = None) -> Response:
        """The rules and events of a benchmark, the entries under `name`, and the enrolment and latest of `author`."""
        limit = service.limits.max_upload_bytes
        found = await read(lambda store: excerpts.benchmark_excerpt(store, benchmark, name, author, limit))
        return Response(msgspec.json.encode(found), media_type=JSON)

    @app.get(f"{_BENCHMARK}/artifacts/{{sha256}}", responses=replies(BINARY))
    async def artifact(benchmark: str, sha256: str) -> Response:
        """A file that the publication names: the items, the manifest, or a list of frozen or development files."""
        stream = await read(lambda store: excerpts.artifact(store, benchmark, sha256))
        return StreamingResponse(_parts(stream), 200, _FOR_EVER, BINARY)


def add_operations(app: FastAPI, service: Service) -> None:
    @app.get("/healthz", responses=replies(JSON))
    async def health() -> Response:
        """200 if the ledger is still in its place, its log can be read, and the last transaction committed."""
        entries = await service.size()
        if not service.sequencer.healthy:
            raise Rejection(503, "unavailable", "the last transaction did not commit")
        return Response(msgspec.json.encode({"status": "ok", "entries": entries}), media_type=JSON)

    @app.get("/metrics", responses=replies("text/plain"))
    async def metrics() -> Response:
        """Metrics for Prometheus."""
        service.metrics.entries.set(await service.size())
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def add_site(app: FastAPI, service: Service) -> None:
    """Add the static site's routes. Call it last: the pages take every path that is left."""

    @app.get("/benchmarks/{benchmark}/bundle.zip", responses=replies(_ZIP))
    async def bundle(request: Request, benchmark: str) -> Response:
        """The benchmark's signed bundle, covering at least the log as it was when the request arrived."""
        service.allowances.downloads.spend(address_of(request))
        found = await service.bundle(benchmark)
        return StreamingResponse(found.parts(), 200, {"Content-Length": str(found.size)}, _ZIP)

    @app.get("/{path:path}", responses=replies("text/html", JSON, "text/csv", "text/markdown"))
    async def page(request: Request, path: str) -> Response:
        """The pages, `benchmarks.json`, and `benchmarks/ID/leaderboard.json`, `.csv` and `.md`."""
        service.allowances.downloads.spend(address_of(request))
        found = await service.page(path)
        if found is None and path.startswith("benchmarks/") and await service.page(f"{path}/"):
            return RedirectResponse(f"{path.rpartition('/')[2]}/", 308)  # relative, for a proxy that adds a prefix
        if found is None:
            raise not_found("page")
        return Response(found.content, media_type=found.media_type)


def _parts(stream: IO[bytes]) -> Iterator[bytes]:
    with stream:
        yield from chunks(stream)
