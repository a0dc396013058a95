"""Ask an RFC 3161 authority for a timestamp."""

import secrets

from evalledger.commitments.timestamps import MAX_REPLY_BYTES, check_reply, timestamp_request
from evalledger.ledger.net.requests import host_of, request
from evalledger.schemas.errors import Malformed, Refused, Unsupported

_HEADERS = {"Content-Type": "application/timestamp-query", "Accept": "application/timestamp-reply"}
_REMEDY = "Check that the URL is a timestamp authority's, then try again or name another authority."


def request_timestamp(url: str, message: bytes) -> bytes:
    """A fresh, checked reply over `message`. Only the message's hash is sent. Raises `Refused`."""
    nonce = secrets.randbits(64)
    reply = request("POST", url, content=timestamp_request(message, nonce), headers=_HEADERS, limit=MAX_REPLY_BYTES)
    if reply.status != 200:
        raise Refused("tsa-refused", f"{host_of(url)} answered {reply}", _REMEDY)
    try:
        check_reply(reply.body, message, nonce=nonce)
    except (Malformed, Unsupported) as error:
        raise Refused("bad-timestamp", f"{host_of(url)} gave no usable timestamp: {error}", _REMEDY) from error
    return reply.body
