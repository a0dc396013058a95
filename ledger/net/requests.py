"""HTTP requests, bounded in time and size, to the host that the user named. No other module uses httpx."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import nullcontext

import httpx
import msgspec

from evalledger.schemas.errors import BadInput, Problem, Refused

DEFAULT_SECONDS = 30.0

_SILENT_SECONDS = 60.0  # however long a transfer may take, a stalled one ends sooner
_RETRY = "Check the address and the network, then run the command again."


class Reply(msgspec.Struct, kw_only=True):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def __str__(self) -> str:
        """The status and the start of the body, fit to quote in an error."""
        words = " ".join(self.body[:200].decode(errors="replace").split())
        return f"HTTP {self.status} {words!r}" if words else f"HTTP {self.status}"


def new_client() -> httpx.Client:
    """A client to pass to several requests. It takes trusted certificates from the environment, but no proxy."""
    return httpx.Client(verify=httpx.create_ssl_context(), trust_env=False, headers={"Accept-Encoding": "gzip"})


def host_of(url: str) -> str:
    """The host and port, without any password or token. Raises `BadInput` unless `url` is an HTTP(S) URL."""
    try:
        parsed = httpx.URL(url)
        named = parsed.host and "%" not in parsed.host  # httpx escapes what no host name can hold
        if parsed.scheme in ("http", "https") and named and 0 < (parsed.port or 1) < 65536:
            return parsed.netloc.decode()
    except httpx.InvalidURL, UnicodeError:
        pass
    raise BadInput(Problem("the address is not an HTTP URL", remedy="Write it as https://HOST/PATH."))


def request(
    method: str,
    url: str,
    *,
    limit: int,
    content: bytes | Iterable[bytes] | None = None,
    headers: Mapping[str, str] | None = None,
    seconds: float = DEFAULT_SECONDS,
    client: httpx.Client | None = None,
    sink: Callable[[bytes], object] | None = None,
) -> Reply:
    """Send one request and read at most `limit` decoded bytes, all within `seconds`.

    The body of a 200 goes to `sink` if there is one. Raises `Refused` with the code `unreachable`, `timed-out`,
    `redirected` or `bad-reply`. Any other status is the caller's to judge.
    """
    host = host_of(url)
    outcome: Future[Reply] = Future()
    abandoned = threading.Event()

    def exchange(http: httpx.Client) -> None:
        timeout = min(seconds, _SILENT_SECONDS)
        try:
            with http.stream(method, url, content=content, headers=headers, timeout=timeout) as response:
                outcome.set_result(_read(response, host, limit, sink, abandoned))
        except Exception as error:
            outcome.set_exception(error)

    with nullcontext(client) if client else new_client() as http:
        # httpx times each read alone, so a server that drips bytes could hold this thread for ever.
        worker = threading.Thread(target=exchange, args=(http,), daemon=True)
        worker.start()
        try:
            worker.join(seconds)
            return outcome.result(0)
        except (TimeoutError, httpx.TimeoutException) as error:
            raise Refused("timed-out", f"{host} did not answer in time", _RETRY) from error
        except (httpx.HTTPError, UnicodeError) as error:
            raise Refused("unreachable", f"no answer from {host}: {error}", _RETRY) from error
        finally:
            abandoned.set()


def _read(
    response: httpx.Response, host: str, limit: int, sink: Callable[[bytes], object] | None, abandoned: threading.Event
) -> Reply:
    if response.has_redirect_location:
        message = f"{host} redirects to {response.headers['Location'][:200]!r}, and redirects are never followed"
        raise Refused("redirected", message, "If you trust that address, name it instead.")
    # Layers of compression would multiply one small read into more than memory holds.
    if response.headers.get("Content-Encoding", "identity").lower() not in ("identity", "gzip"):
        raise Refused("bad-reply", f"{host} used an encoding that was not asked for", _RETRY)
    parts: list[bytes] = []
    keep = sink if sink and response.status_code == 200 else parts.append
    size = 0
    for part in response.iter_bytes():
        if abandoned.is_set():
            raise TimeoutError
        if (size := size + len(part)) > limit:
            raise Refused("bad-reply", f"{host} sent more than the {limit} bytes allowed", _RETRY)
        keep(part)
    return Reply(status=response.status_code, headers=response.headers, body=b"".join(parts))
