"""The report of `scroliq-eval`, made by the code that scores region results inside a ledger."""

from pathlib import Path
from typing import Any

import msgspec

from evalledger.ledger.inputs.cards import read_contract
from evalledger.ledger.scroliq.card_check import check_card
from evalledger.schemas.errors import BadInput
from evalledger.schemas.manifest import Resamples
from evalledger.verify.tasks.external.scorer import (
    STALE_PROVENANCE,
    measure_region_results,
    parse_region_results,
    stale_hashes,
)
from evalledger.verify.tasks.registry import task_label


def evaluate(
    model: Path,
    dataset: Path,
    results: Path | None = None,
    *,
    checkpoint: Path | None = None,
    root: Path | None = None,
    bootstrap_samples: int | None = None,
) -> dict[str, Any]:
    """The report, as JSON values. Without `results`, preflight alone. Raises `BadInput` for a broken contract."""
    try:
        msgspec.convert(bootstrap_samples, Resamples | None)
    except msgspec.ValidationError as error:
        raise BadInput(f"the number of bootstrap samples is out of range: {error}") from error
    data = None if results is None else read_contract(results)
    checked = check_card(model, dataset, checkpoint, root)
    card, verified = checked.model.card, checked.provenance(data)
    rules = msgspec.structs.replace(
        checked.rules,
        bootstrap_samples=bootstrap_samples or checked.rules.bootstrap_samples,
        rules_version=1,  # whose interval is ScrolIQ's own, even for one region
    )
    reasons = [] if checked.preflight.rank_eligible else ["model-card"]
    evaluation: dict[str, Any] = {"status": "not_run"}
    if data is not None:
        parsed = parse_region_results(data, rules, checked.items, card.name, str(results))
        found = measure_region_results(parsed, rules, checked.items)
        metric = msgspec.to_builtins(rules.primary_metric)
        evaluation = {
            "status": "incomplete" if found.failures else "measured",
            "primary_metric": found.metric,
            "higher_is_better": metric["higher_is_better"],
            "point_estimate": found.estimate,
            "ci95": found.ci95 and list(found.ci95),
            "n": found.n,
            "bootstrap": msgspec.to_builtins(found.bootstrap) | {"seed": int(found.bootstrap.seed)},
            "failure_value": metric["failure_value"],
            "failures": msgspec.to_builtins(found.failures),
            "regions": found.regions,
            "stale_hashes": stale_hashes(parsed, verified),
        }
        barring = {
            "failures": found.failures,
            STALE_PROVENANCE: evaluation["stale_hashes"],
            "undefined": found.estimate is None,
        }
        reasons += [reason for reason, applies in barring.items() if applies]
    return {
        "schema_version": 1,
        "tool": "evalledger",
        "model": {"name": card.name, "author": card.author, "license": card.license},
        "dataset": {"id": rules.id, "task": task_label(rules), "held_out": True, "visibility": rules.visibility},
        "rank_eligible": data is not None and not reasons,
        "reasons": reasons,
        "preflight": msgspec.to_builtins(checked.preflight),
        "evaluation": evaluation,
        "provenance": msgspec.to_builtins(verified),
        "notes": checked.model.notes,
    }
