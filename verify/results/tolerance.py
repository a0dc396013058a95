"""The tolerance within which two scores are equal, which depends on the metric's scale."""

from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.interface import LOSS
from evalledger.verify.tasks.registry import task_of


def has_fixed_scale(rules: Rules) -> bool:
    """Whether the primary metric has a best or worst value of 1, beside which 1e-17 is a rounding error."""
    traits = task_of(rules).metrics.get(rules.primary_metric.name) if rules.primary_metric else None
    return traits is not None and traits.span[1] == 1


def relative_keys(rules: Rules) -> set[str]:
    """The keys that hold a loss. It is as small as the data's unit makes it, so only its own size is a yardstick."""
    if rules.rules_version == 1 or rules.primary_metric is None:
        return set()
    losses = {name for name, traits in task_of(rules).metrics.items() if traits.span == LOSS}
    return losses | {"estimate", "ci95", "parts"} if rules.primary_metric.name in losses else losses
