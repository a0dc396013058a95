"""The witness's HTTP endpoints."""

import asyncio
import logging

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from evalledger.ledger.witness.protocol import Answer, Witness
from evalledger.schemas.errors import Refused

MAX_REQUEST_BYTES = 1 << 17
REQUEST_SECONDS = 10.0

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def witness_app(witness: Witness) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)

    @app.post("/add-checkpoint")
    async def add_checkpoint(request: Request) -> Response:
        body = bytearray()
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                async for part in request.stream():
                    body += part
                    if len(body) > MAX_REQUEST_BYTES:
                        return _render(Answer(413, f"a request holds at most {MAX_REQUEST_BYTES} bytes\n"))
        except TimeoutError, ClientDisconnect:
            return _render(Answer(408, "the request did not arrive in time\n"))
        return _render(await run_in_threadpool(witness.add_checkpoint, bytes(body)))

    @app.get("/{origin_hash}/checkpoint")
    def latest(origin_hash: str) -> Response:
        return _render(witness.latest(origin_hash))

    @app.exception_handler(Refused)
    def unavailable(_request: Request, error: Refused) -> Response:
        logging.getLogger(__name__).error("%s. %s", error, error.remedy)
        return _render(Answer(503, "the witness cannot use its state\n"))

    return app


def _render(answer: Answer) -> Response:
    return Response(answer.body, answer.status, _HEADERS | {"Content-Type": answer.content_type})
