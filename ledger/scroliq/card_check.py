"""Check a model card against a ScrolIQ dataset manifest (preflight)."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from evalledger.commitments.digests import digest_of
from evalledger.ledger.inputs.cards import LoadedCard, read_card, read_contract
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.manifest import BaseManifest
from evalledger.schemas.report import Preflight, Provenance
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.common.json_input import parse_contract
from evalledger.verify.lifecycle.manifest import resolve
from evalledger.verify.results.preflight import parse_card, preflight, provenance
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import manifest_type, task_label

_TASKS = ("ink", "geometry", "segmentation")


@dataclass(frozen=True, kw_only=True)
class CheckedCard:
    model: LoadedCard
    manifest_bytes: bytes
    rules: Rules
    items: Items
    preflight: Preflight

    def provenance(self, region_results: bytes | None = None) -> Provenance:
        return provenance(
            card_bytes=self.model.data,
            manifest_bytes=self.manifest_bytes,
            observed=self.model.observed,
            region_results=region_results,
        )


def check_card(model: Path, dataset: Path, checkpoint: Path | None, root: Path | None) -> CheckedCard:
    """Read both files and run preflight. Raises `BadInput` with the faults of both, before any checkpoint is hashed."""
    data, problems = read_contract(dataset), []
    try:
        card = parse_card(read_contract(model), str(model))
    except BadInput as error:
        problems += error.problems
    try:
        manifest, rules, items = _parse_dataset(data, str(dataset))
    except BadInput as error:
        problems += error.problems
    if problems:
        raise BadInput(problems)
    if root is None and Path(card.inference_script).is_file():
        root = Path()  # where scroliq-eval starts from
    loaded = read_card(model, checkpoint=checkpoint, root=root)
    checked = preflight(
        loaded.card,
        loaded.observed,
        task=task_label(rules),
        evaluation_data=rules.evaluation_data or (),
        development_truth={part.id for part in manifest.development_truth or ()},
    )
    return CheckedCard(model=loaded, manifest_bytes=data, rules=rules, items=items, preflight=checked)


def _parse_dataset(data: bytes, file: str) -> tuple[BaseManifest, Rules, Items]:
    manifest = parse_contract(data, manifest_type(), file)
    if problems := [Problem(message, file, path=f"$.{field}") for field, message in _gaps(manifest)]:
        raise BadInput(problems)
    items = Items.of(region.id for region in manifest.regions or ())
    rules = resolve(replace(manifest, scorer="external"), items=digest_of(items.data), item_count=len(items), file=file)
    return manifest, rules, items


def _gaps(manifest: BaseManifest) -> Iterator[tuple[str, str]]:
    """The missing or wrong keys. A ScrolIQ manifest must state some that a ledger's may leave to defaults."""
    if manifest.task not in _TASKS:
        yield "task", f"must be one of {', '.join(_TASKS)}"
    for field in ("schema_version", "held_out", "evaluation_data", "regions", "primary_metric"):
        if not getattr(manifest, field):
            yield field, "a ScrolIQ dataset manifest needs this"
    for field in ("higher_is_better", "failure_value"):
        if manifest.primary_metric and getattr(manifest.primary_metric, field) is None:
            yield f"primary_metric.{field}", "a ScrolIQ dataset manifest needs this"
    seen = set()
    for index, region in enumerate(manifest.regions or ()):
        if region.id in seen:
            yield f"regions[{index}].id", f"region {region.id} is repeated"
        seen.add(region.id)
