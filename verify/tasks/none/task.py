"""The definition of task `none`."""

from collections.abc import Iterator

from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import (
    Incoherence,
    Task,
)


class OrderOnly(Task):
    name = "none"
    versions = (2,)
    recomputed = "none"

    def incoherences(self, rules: Rules) -> Iterator[Incoherence]:
        if rules.primary_metric:
            yield "primary_metric", "task none has no score"
