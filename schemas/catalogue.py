"""The published JSON Schemas, derived from the records. `python -m evalledger.schemas.catalogue` rewrites `json/`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from evalledger.schemas import bundle, entries, models, opening, protocol, regions, report, settings
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.primitives import ListedFile
from evalledger.schemas.v1 import rules as v1

FOLDER = Path(__file__).with_name("json")

RECORDS: dict[str, Any] = {
    "model-card": models.ModelCard,
    "region-results": regions.RegionResults,
    "geometry-truth": regions.GeometryTruth,
    "geometry-predictions": regions.GeometryPrediction,
    "settings": settings.Settings,
    "header": entries.Header,
    **{f"body-{kind}": body for kind, body in entries.BODIES.items()},
    "body-publish-v1": v1.Publication,
    "opening": opening.Opening,
    "file-list": list[ListedFile],
    "declaration": models.Declaration,
    "report": report.Report,
    "standings": bundle.PublishedStandings,
    "statement": bundle.Statement,
    "http-submission": protocol.SubmissionRequest,
    "http-opening": protocol.OpeningRequest,
    "http-withdrawal": protocol.WithdrawalRequest,
    "http-excerpt": protocol.Excerpt,
    "http-benchmark": protocol.BenchmarkExcerpt,
    "http-error": protocol.ErrorReply,
}


def json_schema(name: str, records: Mapping[str, Any] = RECORDS) -> dict[str, Any]:
    if name not in records:
        raise BadInput(Problem(f"there is no schema {name!r}", remedy=f"Choose from {', '.join(records)}."))
    identity = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": f"urn:evalledger:schema:v1:{name}"}
    return identity | msgspec.json.schema(records[name])


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for each in RECORDS:
        (FOLDER / f"{each}.schema.json").write_bytes(json.dumps(json_schema(each), indent=2).encode() + b"\n")
