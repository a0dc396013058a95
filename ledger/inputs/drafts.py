"""Drafts the rules to publish, from a manifest, flags and the files that they name."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from evalledger.commitments.digests import check_file_list, digest_of, encode_file_list
from evalledger.ledger.inputs.cards import read_contract
from evalledger.ledger.inputs.folders import hash_tree, walk
from evalledger.ledger.inputs.leaks import sorted_into_class_folders
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.schemas.manifest import BaseManifest
from evalledger.schemas.primitives import Digest, ListedFile
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.common.json_input import convert_contract, parse_document
from evalledger.verify.lifecycle.manifest import contradictions, resolve
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import (
    columns_of,
    manifest_type,
    offered_tasks,
    table_task_of,
    task_named,
    task_of,
    with_implied_task,
)
from evalledger.verify.tasks.scorer.records import RecordTask
lazy from evalledger.ledger.inputs.forecasts.publication import read_targets
lazy from evalledger.ledger.inputs.records.items import read_record_items
lazy from evalledger.ledger.inputs.records.scorer_files import ChosenScorer, choose_scorer
lazy from evalledger.ledger.inputs.regions import list_regions, require_secret_folder
lazy from evalledger.ledger.inputs.tables import ItemList, read_items
lazy from evalledger.ledger.inputs.tables.leaks import Truth, can_leak, find_leaks, refuse_leaks
lazy from evalledger.ledger.inputs.tables.orders import public_listings
lazy from evalledger.ledger.inputs.tables.row_pairs import index_of
lazy from evalledger.verify.tasks.scorer.program import Program

ManifestSource = BaseManifest | Mapping[str, Any] | PathLike


@dataclass
class Draft:
    """All that a publication would make public."""

    rules: Rules
    items: Items
    manifest: bytes | None
    file_lists: list[list[ListedFile]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def artifacts(self) -> list[bytes]:
        return [data for data in (self.items.data, self.manifest, *map(encode_file_list, self.file_lists)) if data]


def draft(
    source: ManifestSource,
    *,
    project: Path,
    items: TableSource | ItemList | None = None,
    freeze: Iterable[PathLike] = (),
    additions: Mapping[str, Any] | None = None,
    table: TableOptions | None = None,
) -> Draft:
    """`additions` are further manifest keys. Frozen files are listed by their path from `project`."""
    path = Path(source) if isinstance(source, (str, os.PathLike)) else None
    data, file, base = (read_contract(path), str(path), path.parent) if path else (None, None, Path())
    document = parse_document(data, file) if data is not None else msgspec.to_builtins(source, enc_hook=_plain)
    document = _merged(document, msgspec.to_builtins(additions or {}, enc_hook=_plain), file)
    document = with_implied_task(document)
    chosen = scorer_of(document, Path() if (additions or {}).get("scorer") else base)
    if chosen and chosen.program.contract.sparse:
        document = {"missing": "wrong"} | document
    if isinstance(metric := isinstance(document, dict) and document.get("primary_metric"), dict) and not path:
        document = _implied_task(metric.get("name")) | document
        document["primary_metric"] = _default_metric(document.get("task"), chosen) | metric
    manifest = convert_contract(document, manifest_type(), file)
    notes: list[str] = []
    listed, table_read = _read_items(
        manifest, items, base, table or TableOptions(), notes, file, chosen.program if chosen else None
    )
    secret = table_read.source if table_read and table_read.holds_truth and manifest.visibility != "public" else None
    frozen = _freeze([*(base / each for each in manifest.freeze or ()), *map(Path, freeze)], project, notes)
    parts = {part.id: _freeze([base / part.path], project, notes) for part in manifest.development_truth or ()}
    file_lists = [files for files in (frozen, *parts.values()) if files]
    if len(parts) != len(manifest.development_truth or ()):
        raise BadInput(Problem("an id is repeated", file, path="$.development_truth"))
    for each in (each for files in file_lists for each in files if secret and each.sha256 == secret.sha256):
        remedy = "Leave it out. Commit it after publishing, which seals it under a salt."
        raise BadInput(Problem("holds the truth, and its hash would let anyone test guesses", each.path, remedy=remedy))
    rules = resolve(
        manifest,
        items=digest_of(listed.data) if len(listed) else None,
        item_count=len(listed),
        frozen=_name_of(frozen) if frozen else None,
        development_truth={part: _name_of(files) for part, files in parts.items()},
        file=file,
        derived=chosen.settings if chosen else None,
    )
    if data is not None:
        _require_faithful(with_implied_task(parse_document(data, file)), rules, file)
    notes += filter(None, [task_of(rules).summary(rules)])
    drafted = Draft(rules, listed, data, file_lists, notes)
    if table_task_of(rules):
        _require_no_leak(drafted, table_read, project)
    elif folder := _folder_of_regions(manifest, items, base):
        require_secret_folder(folder, rules, listed, {each.sha256 for files in file_lists for each in files})
    return drafted


def scorer_of(document: Any, base: Path) -> ChosenScorer | None:
    """The scorer file that a manifest, as JSON, names. What is wrong with the keys is for its validation to say."""
    if not (isinstance(document, dict) and isinstance(scorer := document.get("scorer"), str)):
        return None
    given = document.get("scorer_settings")
    is_file = scorer not in ("builtin", "external") and isinstance(given, dict | None)
    return choose_scorer(scorer, given, base) if is_file else None


def _require_faithful(document: Any, rules: Rules, file: str | None) -> None:
    """The manifest is published as it is, and an audit holds it, without the flags, against the rules."""
    convert_contract(document, manifest_type(), file)
    remedy = "Write the value as the rules will hold it, such as a number without quotes."
    if keys := list(contradictions(document, rules)):
        raise BadInput(Problem("would differ from the rules", file, path=f"$.{key}", remedy=remedy) for key in keys)


def _require_no_leak(drafted: Draft, table: ItemList | None, project: Path) -> None:
    """As far as can be told before the truth is sealed, when the ids could still be changed."""
    rules, items = drafted.rules, drafted.items
    if not can_leak(rules):
        return
    columns = columns_of(rules)
    for files in drafted.file_lists if columns.classes and "ids" not in rules.accepted_leaks else ():
        if example := sorted_into_class_folders(files, items, columns.classes or ()):
            remedy = "Put the items in one folder, and freeze that. To go on regardless, pass --accept-leak ids."
            raise BadInput(
                Problem("lies in a folder named after its class, and paths are public", example, remedy=remedy)
            )
    truth = table.truth(columns.group_by) if table else Truth(index_of(items).ids, columns.classes)
    listings = public_listings(drafted.manifest, drafted.file_lists, project)
    refuse_leaks(find_leaks(truth, listings), rules, rules.accepted_leaks, published=False)


def _merged(document: Any, additions: Mapping[str, Any], file: str | None, path: str = "$") -> Any:
    """The manifest is published as it is, so flags may add to it but not contradict it."""
    if not isinstance(document, dict):
        return document
    merged = dict(document)
    for key, value in additions.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merged(merged[key], value, file, f"{path}.{key}")
        elif key == "accepted_leaks" and isinstance(value, list) and isinstance(merged.get(key), list):
            merged[key] = merged[key] + value
        elif merged.get(key) not in (None, value):
            raise BadInput(Problem("a flag contradicts the manifest", file, path=f"{path}.{key}", remedy="Drop one."))
        else:
            merged[key] = value
    return merged


def _implied_task(metric: Any) -> dict[str, str]:
    """A metric that belongs to one task implies that task."""
    names = [task.name for task in offered_tasks() if isinstance(metric, str) and metric in task.metrics]
    return {"task": names[0]} if len(names) == 1 else {}


def _default_metric(task: Any, chosen: ChosenScorer | None) -> dict[str, str]:
    """Lets `--failure-value` stand without `--metric`."""
    if chosen:
        return {"name": next(iter(chosen.program.contract.metrics))}
    return next(({"name": name} for each in offered_tasks() if each.name == task for name in each.metrics), {})


def _read_items(
    manifest: BaseManifest,
    given: TableSource | ItemList | None,
    base: Path,
    table: TableOptions,
    notes: list[str],
    file: str | None,
    program: Program | None,
) -> tuple[Items, ItemList | None]:
    """The items, and the table that they came from, if any. Fills in the classes and the columns' names."""
    if given is not None and manifest.items is not None:
        raise BadInput(Problem("the items are given twice", file, path="$.items", remedy="Drop one."))
    task = task_named(manifest.task)
    by_region = task.shape == "regions"
    if folder := _folder_of_regions(manifest, given, base):
        return _distinct(list_regions(folder, task.name), file, "$.items"), None
    if by_region and (given is not None or manifest.items):
        raise BadInput(Problem(f"task {manifest.task} has regions, not items", file, path="$.items"))
    if manifest.regions and not by_region:
        raise BadInput(Problem(f"task {manifest.task} has no regions", file, path="$.regions"))
    if by_region:
        return _distinct([region.id for region in manifest.regions or ()], file, "$.regions"), None
    if isinstance(manifest.items, list):
        if task.shape == "columns" and manifest.items != sorted(manifest.items):
            msgspec.structs.force_setattr(manifest, "items_reordered", True)
        return _distinct(sorted(manifest.items), file, "$.items"), None
    source = given if manifest.items is None else base / manifest.items
    if source is None:
        return Items(b""), None
    if "levels" in task.settings.__struct_fields__ and not isinstance(source, ItemList):
        source = read_targets(source, table) or source
    classes = getattr(manifest, "classes", None)
    stated = msgspec.structs.asdict(manifest)
    if isinstance(source, ItemList):
        found = source
    elif isinstance(task, RecordTask):
        found = read_record_items(source, table, stated, program)
    else:
        found = read_items(source, table, task=task, classes=classes, settings=stated)
    for key, value in found.settings.items():
        if stated[key] is None:
            msgspec.structs.force_setattr(manifest, key, value)
    if classes is None and found.classes:
        if len(found.classes) < 2:
            raise BadInput(Problem("the table has only one class", remedy="List all of them with --classes."))
        msgspec.structs.force_setattr(manifest, "classes", found.classes)
    notes += found.notes
    return found.items, found


def _folder_of_regions(manifest: BaseManifest, given: TableSource | ItemList | None, base: Path) -> Path | None:
    """The truth whose file names give the regions, if they are not listed."""
    source = base / manifest.items if isinstance(manifest.items, str) else given
    unlisted = task_named(manifest.task).shape == "regions" and not manifest.regions
    return Path(source) if unlisted and isinstance(source, (str, os.PathLike)) else None


def _distinct(ids: list[str], file: str | None, path: str) -> Items:
    items = Items.of(ids)
    try:
        if ids:
            items.check(in_order=False)
    except Malformed as error:
        raise BadInput(Problem(str(error), file, path=path)) from error
    return items


def _freeze(paths: list[Path], project: Path, notes: list[str]) -> list[ListedFile]:
    files: dict[str, str] = {}
    for path in paths:
        tree = walk(path)
        notes += tree.notes
        prefix = _public_prefix(path, project)
        for name, location in tree.files.items():
            if not _same_file(files.setdefault(prefix + name, location), location):
                raise BadInput(Problem(f"would be listed as {prefix + name}, like another file", location))
    return hash_tree(files, "Hashing frozen files") if files else []


def _public_prefix(path: Path, project: Path) -> str:
    """Where a path's files are listed. Nothing above the project, or the current folder, becomes public."""
    folder = Path(os.path.abspath(path if path.is_dir() else path.parent))
    root = next((root for root in (project, Path.cwd()) if folder.is_relative_to(root)), None)
    parts = folder.relative_to(root).parts if root else (folder.name,) if path.is_dir() else ()
    return unicodedata.normalize("NFC", "".join(f"{part}/" for part in parts))


def _same_file(first: str, second: str) -> bool:
    return first == second or os.path.samefile(first, second)


def _name_of(files: list[ListedFile]) -> Digest:
    try:
        check_file_list(files)
    except Malformed as error:
        raise BadInput(Problem(f"these files cannot be frozen: {error}", remedy="Rename them.")) from error
    return digest_of(encode_file_list(files))


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()
