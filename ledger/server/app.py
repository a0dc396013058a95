"""Build and run the ASGI application."""

import gc
import ipaddress
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evalledger.ledger.net.asgi import serve_app
from evalledger.ledger.present.pages.site import SECURITY_HEADERS
from evalledger.ledger.server import openapi, routes
from evalledger.ledger.server.limits import Limits
from evalledger.ledger.server.metrics import Metrics
from evalledger.ledger.server.rejections import Rejection, unavailable
from evalledger.ledger.server.service import Service
from evalledger.ledger.store.errors import DatabaseError
from evalledger.ledger.store.store import Store
from evalledger.schemas.errors import BadInput, EvalLedgerError, Problem

LOCAL_PROXIES = ("127.0.0.1", "::1")

_HEADERS = [(name.lower().encode(), value.encode()) for name, value in SECURITY_HEADERS.items()]
_UNCACHED = (b"cache-control", b"no-cache")
_SWITCH_SECONDS = 0.0005


def serve(
    store: Store, host: str, port: int, limits: Limits, proxies: Sequence[str], announce: Callable[[str], None]
) -> None:
    """Serve until interrupted. Only `proxies`, which are addresses or networks, may say whom they speak for."""
    try:
        trusted = [str(ipaddress.ip_network(proxy)) for proxy in proxies or LOCAL_PROXIES]
    except ValueError as error:
        raise BadInput(
            Problem(str(error), "--proxy", remedy="Give an address, or a network as 10.0.0.0/24.")
        ) from error
    # The writer lets go of the interpreter at every query. By default it would wait 5 ms each time for a busy page.
    sys.setswitchinterval(_SWITCH_SECONDS)
    with closing(Service(store, limits)) as service:
        app = build_app(service)
        gc.freeze()  # or each full collection would walk every imported module, with all requests waiting
        serve_app(app, host, port, announce, forwarded_allow_ips=trusted, ws="none", lifespan="off")


def build_app(service: Service) -> ASGIApp:
    # The interactive documentation would load scripts from other hosts.
    app = FastAPI(
        title="evalledger",
        version="1",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        default_response_class=Response,
    )
    for add in (routes.add_writes, routes.add_log, routes.add_operations, routes.add_site):
        add(app, service)
    for family in (Rejection, HTTPException, EvalLedgerError, OSError, DatabaseError):
        app.add_exception_handler(family, _explain)
    app.openapi().setdefault("components", {}).setdefault("schemas", {}).update(openapi.COMPONENTS)
    return _Outermost(app, service.metrics)


async def _explain(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        words = HTTPStatus(error.status_code).phrase.lower()
        response = Rejection(error.status_code, words.replace(" ", "-"), words).response()
        response.headers.update(error.headers or {})
        return response
    return (error if isinstance(error, Rejection) else unavailable(error)).response()


class _Outermost:
    """Middleware for every route: security headers, no caching unless it asks, HEAD, and a request count."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._responses = app, metrics.responses

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "HEAD":
            scope = {**scope, "method": "GET"}  # uvicorn has the original, and drops the body

        async def finish(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = message["headers"] = [*message["headers"], *_HEADERS]
                if all(name != _UNCACHED[0] for name, _ in headers):
                    headers.append(_UNCACHED)
                self._responses.labels(getattr(scope.get("route"), "name", "other"), message["status"]).inc()
            await send(message)

        await self._app(scope, receive, finish)
