"""What the rules hold of a scorer file: its source, and all else that can move a score."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from evalledger.schemas.primitives import Name, Record, Text
from evalledger.verify.tasks.interface import NO_FLAG
from evalledger.verify.tasks.tables.task import TableSettings

MAX_SOURCE_CHARACTERS = 1 << 18
MAX_METRICS = 200


class DeclaredMetric(Record):
    name: Name
    better: Literal["higher", "lower"]


class ScorerFile(Record, kw_only=True, omit_defaults=True):
    name: Text
    """The file's name without its folder, or the name of a shipped scorer."""
    source: Annotated[str, Meta(max_length=MAX_SOURCE_CHARACTERS)]
    runtime: Text
    """The version of the WebAssembly guest, or the interpreter that ran it natively."""
    packages: dict[Text, Text] = field(default_factory=dict)
    metrics: Annotated[list[DeclaredMetric], Meta(min_length=1, max_length=MAX_METRICS)]
    """`METRICS`, so that the rules can be judged without running anything. An audit holds them against the file."""


class Settings(TableSettings):
    scorer_file: ScorerFile | None = None
    scorer_settings: Annotated[
        dict[str, Any] | None, Meta(description="Values for the scorer's SETTINGS.", extra=NO_FLAG)
    ] = None
