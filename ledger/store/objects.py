"""S3-compatible object stores, reached only where and as whom the user says."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlsplit

lazy from obstore.exceptions import BaseError
lazy from obstore.store import S3Store

from evalledger.schemas.errors import BadInput, Problem, Refused, Unsupported

_URL = re.compile(r"s3://([a-z0-9][a-z0-9._-]{1,254})((?:/[\w-][\w.-]*)*)/?", re.ASCII)
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_RETRIES = 4


def open_bucket(url: str) -> S3Store:
    """A client for `s3://bucket/prefix`. Nothing is contacted yet. Use it inside `bucket_errors`.

    Left to itself the client would ask a cloud's metadata service for credentials and take Amazon for the endpoint,
    so both must be in the environment.
    """
    try:
        from obstore.store import S3Store
    except ImportError as error:
        raise Unsupported("object stores need the extra s3: pip install 'evalledger[s3]'") from error

    if not (parts := _URL.fullmatch(url)):
        remedy = "Write it as s3://bucket/prefix, with letters, digits, '.', '_' and '-'."
        raise BadInput(Problem(f"{url!r} is not the address of an object store", remedy=remedy))
    environment = os.environ
    endpoint = environment.get("AWS_ENDPOINT_URL_S3") or environment.get("AWS_ENDPOINT_URL", "")
    problems = [
        Problem(f"{url} needs credentials", remedy=f"Set {name}.")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
        if not environment.get(name)
    ]
    if problems := problems + list(_endpoint_problems(url, endpoint)):
        raise BadInput(problems)
    with bucket_errors(url):
        return S3Store(
            parts[1],
            prefix=parts[2].strip("/") or None,
            endpoint=endpoint.rstrip("/"),
            access_key_id=environment["AWS_ACCESS_KEY_ID"],
            secret_access_key=environment["AWS_SECRET_ACCESS_KEY"],
            # The default limit is on a whole request, which a large download would outlast.
            client_options={"allow_http": endpoint.startswith("http:"), "timeout": "6h", "read_timeout": "120s"},
            retry_config={"max_retries": _RETRIES, "retry_timeout": timedelta(minutes=1)},
        )


@contextmanager
def bucket_errors(url: str) -> Iterator[None]:
    """Turn the client's errors into `Refused`."""
    try:
        yield
    except (BaseError, FileNotFoundError) as error:
        cause = str(error).partition("\n")[0][:400]
        remedy = "Check that the bucket exists, and the AWS_* variables. Then run the command again."
        raise Refused("store-failed", f"{url} cannot be used: {cause}", remedy) from error


def _endpoint_problems(url: str, endpoint: str) -> Iterator[Problem]:
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w./-]*)?", endpoint, re.ASCII):
        remedy = "Set AWS_ENDPOINT_URL. For Amazon it is https://s3.REGION.amazonaws.com, with AWS_REGION set too."
        yield Problem(f"{url} needs an endpoint", remedy=remedy)
    elif (
        endpoint.startswith("http:")
        and urlsplit(endpoint).hostname not in _LOOPBACK
        and os.environ.get("AWS_ALLOW_HTTP", "").lower() not in ("1", "true")
    ):
        yield Problem(f"{endpoint} is not encrypted", remedy="Use https, or set AWS_ALLOW_HTTP=true.")
