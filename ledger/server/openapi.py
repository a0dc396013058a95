"""The OpenAPI description of bodies and replies, derived from the wire records."""

from typing import Any

import msgspec

from evalledger.schemas import protocol

TEXT = "text/plain; charset=utf-8"
BINARY = "application/octet-stream"
JSON = "application/json"

_RECORDS = (
    protocol.SubmissionRequest,
    protocol.OpeningRequest,
    protocol.WithdrawalRequest,
    protocol.Excerpt,
    protocol.BenchmarkExcerpt,
    protocol.ErrorReply,
)
_references, COMPONENTS = msgspec.json.schema_components(_RECORDS, ref_template="#/components/schemas/{name}")
_REFERENCES: dict[type, Any] = dict(zip(_RECORDS, _references, strict=True))


def replies(*contents: str | type) -> dict[int | str, dict[str, Any]]:
    """A route that answers with these media types or this record, or else with an error."""
    return {
        200: {"description": "OK", "content": _content(*contents)},
        "4XX": {"description": "Refused. Nothing was changed.", "content": _content(protocol.ErrorReply)},
        503: {"description": "Send the same request again later.", "content": _content(protocol.ErrorReply)},
    }


def takes(*contents: str | type) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": _content(*contents)}}


def _content(*contents: str | type) -> dict[str, Any]:
    return {
        each if isinstance(each, str) else JSON: {
            "schema": {"type": "string"} if isinstance(each, str) else _REFERENCES[each]
        }
        for each in contents
    }
