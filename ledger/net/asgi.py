"""Run an ASGI application on uvicorn."""

import socket
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

lazy import uvicorn

from evalledger.schemas.errors import Refused, Unsupported

LOOPBACK = "127.0.0.1"

_BACKLOG = 2048
_DEFAULTS: dict[str, Any] = {
    "access_log": False,
    "backlog": _BACKLOG,
    "log_level": "warning",
    "server_header": False,
    "timeout_graceful_shutdown": 10,
}


def require_server_extra() -> None:
    """Refuse to go on without the `server` extra. Call it before importing a module that needs FastAPI."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise Unsupported("serving needs the `server` extra: pip install 'evalledger[server]'")


def serve_app(app: Any, host: str, port: int, announce: Callable[[str], None], **options: Any) -> None:
    """Serve until interrupted. `announce` gets the URL once connections are taken; port 0 picks a free port.

    `options` go to `uvicorn.Config`.
    """
    require_server_extra()
    config = uvicorn.Config(app, **(_DEFAULTS | options))
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        address, port = listener.getsockname()[:2]
        announce(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        # To the socket layer an empty host, as from an unset variable, means every interface.
        listener = socket.create_server((host or LOOPBACK, port), family=family, backlog=_BACKLOG)
    except (OSError, OverflowError, TypeError) as error:
        message = f"cannot listen on {host} port {port}: {error}"
        raise Refused("cannot-listen", message, "Choose another --host or --port.") from error
    # Connections inherit this. asyncio would not set it for a socket made here, and small replies would stall.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
