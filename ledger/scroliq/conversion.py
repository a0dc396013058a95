"""Reports of `scroliq-ink-validate` and `scroliq-geometry-validate`, one per region, turned into region results."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from evalledger.commitments.digests import sha256_hex
from evalledger.ledger.inputs.cards import read_contract
from evalledger.ledger.scroliq.card_check import check_card
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.primitives import NAME_PATTERN
from evalledger.schemas.regions import RegionResult, RegionResults, RunHashes
from evalledger.schemas.report import Preflight
from evalledger.verify.common.json_input import parse_document
from evalledger.verify.tasks.geometry import settings as geometry
from evalledger.verify.tasks.geometry.scorer import NEEDS_EVERY_TARGET
from evalledger.verify.tasks.regions.aggregate import primary_of
from evalledger.verify.tasks.registry import task_label

_MAX_REASON = 4096


@dataclass(frozen=True, kw_only=True)
class Conversion:
    results: RegionResults
    missing: list[str]
    """The manifest's regions for which no report was given."""
    preflight: Preflight
    notes: list[str]

    @property
    def rank_eligible(self) -> bool:
        all_ok = all(region.status == "ok" for region in self.results.regions)
        return all_ok and not self.missing and self.preflight.rank_eligible


def convert_reports(
    task: Literal["ink", "geometry"],
    model: Path,
    dataset: Path,
    reports: Mapping[str, Path],
    *,
    checkpoint: Path | None = None,
    root: Path | None = None,
) -> Conversion:
    """A report that is unreadable or does not qualify makes a failed region. Raises `BadInput` for an unknown one."""
    checked = check_card(model, dataset, checkpoint, root)
    card, rules, ids = checked.model.card, checked.rules, checked.items.ids
    problems = [Problem(f"has no region {region}", str(dataset)) for region in sorted(reports.keys() - set(ids))]
    if task_label(rules) != task:
        problems.append(Problem(f"is for task {task_label(rules)}, not {task}", str(dataset), path="$.task"))
    if problems:
        raise BadInput(problems)
    found = checked.provenance()
    verified = found.checkpoint_sha256 if found.checkpoint_sha256 == card.checkpoint_sha256 else None
    hashes = None
    if verified and found.inference_script_sha256 and found.inference_config_sha256:
        hashes = RunHashes(verified, found.inference_script_sha256, found.inference_config_sha256)
    primary = primary_of(rules)[0]
    regions = [
        _convert(task, region, reports[region], verified, primary, rules.task.settings.get("tolerance_voxels"))
        for region in ids
        if region in reports
    ]
    missing = [region for region in ids if region not in reports]
    results = RegionResults(1, card.name, rules.id, task, regions, hashes)
    return Conversion(results=results, missing=missing, preflight=checked.preflight, notes=checked.model.notes)


def _convert(
    task: str, region: str, path: Path, checkpoint: str | None, primary: str, tolerance: float | None
) -> RegionResult:
    try:
        data = read_contract(path)
    except OSError:
        return RegionResult(region, "failed", reason="the report cannot be read")
    evidence = {"report": sha256_hex(data)}
    try:
        report = parse_document(data)
    except BadInput:
        return RegionResult(region, "failed", reason="the report is not valid JSON", evidence_sha256=evidence)
    if task == "ink":
        scores, checkpoint_key = _at(report, "evaluation"), "model.checkpoint_sha256"
        faults = list(_ink_faults(report, region))
        hashes = {name: f"inputs.{name}.sha256" for name in ("prediction", "labels", "validation_mask")}
        hashes["evaluated_arrays"] = "evaluated_arrays_sha256"
    else:
        scores, checkpoint_key = {name: _at(report, name) for name in geometry.METRICS}, "checkpoint_sha256"
        faults = list(_geometry_faults(report, primary, tolerance))
        hashes = {"spec": "spec_sha256", "prediction": "prediction_sha256"}
    evidence |= {name: _at(report, key) for name, key in hashes.items() if _is_hash(_at(report, key))}
    metrics = _numbers(scores.items() if isinstance(scores, dict) else ())
    if checkpoint is None:
        faults.append("the checkpoint could not be verified against the model card")
    elif _at(report, checkpoint_key) != checkpoint:
        faults.append(f"{checkpoint_key} is not that of the verified checkpoint")
    if primary not in metrics:
        faults.append(f"the report has no number for {primary}")
    reason = "; ".join(faults)[:_MAX_REASON] or None
    return RegionResult(region, "failed" if faults else "ok", metrics or None, reason, evidence)


def _ink_faults(report: Any, region: str) -> Iterator[str]:
    required = {"tool": "scroliq-ink-validate", "split.id": region, "split.training_overlap": "none"}
    yield from (f"{key} is not {value}" for key, value in required.items() if _at(report, key) != value)
    flags = ("split.held_out", "split.known_ground_truth")
    yield from (f"{key} is not true" for key in flags if _at(report, key) is not True)
    if _at(report, "prize_evidence_ready") is not True:
        reasons = _at(report, "readiness_reasons")
        quoted = f" ({', '.join(map(str, reasons))})" if reasons and isinstance(reasons, list) else ""
        yield f"prize_evidence_ready is not true{quoted}"
    if not _is_hash(_at(report, "evaluated_arrays_sha256")):
        yield "evaluated_arrays_sha256 is not a hash"


def _geometry_faults(report: Any, primary: str, tolerance: float | None) -> Iterator[str]:
    if _at(report, "tool") != "scroliq-geometry-validate":
        yield "tool is not scroliq-geometry-validate"
    if _at(report, "status") not in ("measured", "incomplete"):
        yield "status is neither measured nor incomplete"
    elif _at(report, "status") == "incomplete" and primary != geometry.RATE:
        yield NEEDS_EVERY_TARGET
    if tolerance is not None and _at(report, "tolerance_voxels") not in (None, tolerance):
        yield "tolerance_voxels is not the manifest's"


def _at(document: Any, dotted_key: str) -> Any:
    for key in dotted_key.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _is_hash(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch("[0-9a-f]{64}", value) is not None


def _numbers(members: Iterable[tuple[str, Any]]) -> dict[str, float]:
    return {
        name: value
        for name, value in members
        if type(value) in (int, float) and abs(value) < 1e308 and re.match(NAME_PATTERN, name)
    }
