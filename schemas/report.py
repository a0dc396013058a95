"""The full score report of one submission. It can leak the truth, so it stays sealed until the reveal."""

from typing import Any, Literal

from msgspec import UNSET, UnsetType

from evalledger.schemas.primitives import Count, Hex32, Record, Seed

Interval = tuple[float, float]


class Failure(Record):
    """An item or region with no usable prediction. It stays in n."""

    id: str
    kind: Literal["failed", "missing"]
    reason: str


class Bootstrap(Record):
    """How the interval was found, from how many resamples, and on how many of them the metric was undefined."""

    method: str
    samples: Count
    seed: Seed
    undefined: Count


class Pairing(Record):
    """What each block of rows adds to the metric, or a bit for each row in base64: all that a paired test needs."""

    kind: Literal["outcomes", "sums", "squares", "jackknife"]
    parts: list[float] | str


class Part(Record):
    """The figures of one subtask, or of one column of answers. `estimate` is the primary metric's."""

    id: str
    n: Count
    estimate: float | None
    ci95: Interval | None
    metrics: dict[str, float | None]


class Measurement(Record):
    """What a task's scorer finds. Every value follows from the rules, the truth and the predictions."""

    metric: str
    estimate: float | None
    ci95: Interval | None
    n: Count
    failures: list[Failure]
    metrics: dict[str, Any]
    bootstrap: Bootstrap
    regions: list[dict[str, Any]] | None = None
    review: dict[str, Any] | None = None
    rescaled_rows: Count = 0
    split: Literal["public", "private"] | None = None
    replicates: list[float | None] | None = None
    pairing: Pairing | UnsetType = UNSET
    """Takes the place of `replicates` from scorer version 2 on. Reports of version 1 must not have the key."""
    subtasks: list[Part] | UnsetType = UNSET
    targets: list[Part] | UnsetType = UNSET
    unanswered: Count | UnsetType = UNSET
    """The scored rows with no prediction, where the rules count them as wrong. They are then not `failures`."""


class Check(Record):
    name: str
    ok: bool
    detail: str


class Preflight(Record):
    status: Literal["ready", "blocked"]
    rank_eligible: bool
    checks: list[Check]


class Provenance(Record):
    """What a result came from. `evaluator_sha256` is the source digest of the release that scored it."""

    model_card_sha256: Hex32 | None
    dataset_manifest_sha256: Hex32 | None
    checkpoint_sha256: Hex32 | None
    inference_script_sha256: Hex32 | None
    inference_config_sha256: Hex32 | None
    region_results_sha256: Hex32 | None
    evaluator_sha256: Hex32


class Report(Measurement, kw_only=True):
    """`report.json`: the measurement, and whether anything in the submission itself bars it from ranking."""

    rank_eligible: bool
    reasons: list[str]
    preflight: Preflight | None
    provenance: Provenance
