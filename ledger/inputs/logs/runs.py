"""One model's run of one task, with truth, outputs and verdicts kept apart. Both readers give this."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal

import msgspec

_LISTED = 10


class Item(msgspec.Struct, kw_only=True, gc=False):
    truth: dict[str, Any]
    """Has `question`, a fingerprint, and `targets`."""
    output: list[Any]
    verdicts: dict[str, float | None]
    """The harness's value for each metric. None where it gave none."""
    subtask: str | None = None


@dataclass(kw_only=True)
class Run:
    file: str
    model: str
    started: str
    task: str
    items: dict[str, Item]
    metrics: dict[str, bool]
    """Whether higher is better, for each metric that is a mean over items. The first ranks."""
    scorer: Literal["lm_eval", "inspect_ai"]
    rules: Any
    """The scorer file's setting of that name."""
    mechanical: list[str]
    """The metrics that the scorer file computes, in its order."""
    figures: dict[tuple[str | None, str], float]
    """What the harness reported, by subtask (None for the whole) and metric."""
    average: Literal["micro", "macro"] = "micro"
    lacking: int = 0
    """How many of the run's items the log does not hold."""
    notes: list[str] = field(default_factory=list)


def fingerprint(question: Any) -> str:
    return sha256(msgspec.json.encode(question, order="sorted")).hexdigest()[:16]


def as_name(text: str) -> str:
    """Text from a log, as the name of a metric, a model or a benchmark."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("._-")[-80:].lstrip("._-") or fingerprint(text)[:6]


def listed(texts: Iterable[str]) -> str:
    every = list(texts)
    return ", ".join(every[:_LISTED]) + (f" and {len(every) - _LISTED:,} more" if len(every) > _LISTED else "")
