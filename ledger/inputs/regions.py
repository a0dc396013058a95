"""Folders with one item per region, settled into the layout that the built-in region scorers read."""

import logging
import posixpath
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from evalledger.ledger.inputs.case_names import find_cases
from evalledger.ledger.inputs.cases import settle_cases
from evalledger.ledger.inputs.folders import Tree, unpacked
from evalledger.ledger.inputs.region_names import NAMES_SHOWN, Placement, place_files, regions_named, some
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.system.progress import progress
from evalledger.schemas.errors import BadInput, Problem, Unsupported
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regions.adapter import RegionFailure, enough_memory, regions_in
from evalledger.verify.tasks.regions.task import RegionTask
from evalledger.verify.tasks.registry import task_named, task_of
lazy from evalledger.ledger.inputs.region_leaks import require_secret

# What tifffile logs about a damaged file reaches the user as a problem or a note instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def list_regions(path: Path, task_name: str) -> list[str]:
    """The ids that the names in a truth give, sorted. Raises `BadInput`."""
    task = _task_named(task_name)
    with unpacked(path) as tree:
        if converter := task.converter():
            cases = find_cases(tree, converter.suffixes, None, truth=True)
            if cases.problems:
                raise BadInput(cases.problems)
            ids = sorted(cases.files)
        else:
            ids = regions_named(tree, task.adapter().truth_parts)
    if not ids:
        remedy = f"Give a folder or a zip with the truth of each {task.unit}."
        raise BadInput(Problem(f"holds no {task.unit} of task {task.name}", str(path), remedy=remedy))
    return ids


def require_secret_folder(path: Path, rules: Rules, items: Items, listed: Collection[str]) -> None:
    """The leak checks of sealing, on the folder that gave the ids, while those can still be changed."""
    task = task_of(rules)
    if rules.visibility == "public" or rules.prospective or not (isinstance(task, RegionTask) and task.converter()):
        return
    with unpacked(path) as tree:
        try:
            with settled_regions(tree, rules, items, truth=True) as truth:
                pass
        except BadInput:
            return  # it may hold the images and not the truth, which is checked again when it is sealed
    require_secret(rules, truth, listed, rules.accepted_leaks)


@contextmanager
def settled_regions(tree: Tree, rules: Rules, items: Items, *, truth: bool) -> Iterator[Settled]:
    """Raises `BadInput`. Converted files last as long as the block."""
    if converter := _task(rules).converter():
        with tempfile.TemporaryDirectory(prefix="evalledger-") as scratch:
            yield settle_cases(tree, rules, items, converter, Path(scratch), truth=truth)
    else:
        yield (settle_region_truth if truth else settle_region_predictions)(tree, rules, items)


def settle_into(folder: Path, path: Path, rules: Rules, items: Items, *, truth: bool) -> Settled:
    """As `settled_regions`, but the files last as long as the new `folder`."""
    folder.mkdir()
    with unpacked(path) as tree, settled_regions(tree, rules, items, truth=truth) as settled:
        for number, (name, file) in enumerate(settled.files.items()):
            is_users_own = not (tree.source or _task(rules).converter())
            if isinstance(file, Path) and not is_users_own:
                settled.files[name] = Path(shutil.move(file, folder / str(number)))
        return settled


def settle_region_truth(tree: Tree, rules: Rules, items: Items) -> Settled:
    """Raises `BadInput` with every problem of every region."""
    adapter = _task(rules).adapter()
    placement = place_files(tree, items, adapter.truth_parts)
    regions = regions_in(_OnDisk(placement.files), items, adapter.truth_parts)
    problems = placement.problems + [
        Problem("looks like a mask, and would be left out", name, remedy="Save it as REGION/mask.tif, or remove it.")
        for name in placement.lost_masks
    ]
    if absent := [region for region in items.ids if region not in regions]:
        example = f"{absent[0]}/{adapter.truth_parts[0].name}{adapter.truth_parts[0].suffixes[0]}"
        problems.append(Problem(f"there is no truth for {some(absent)}", remedy=f"Add files such as {example}."))
    with progress("Checking the truth", len(regions)) as advance:
        for region in regions.values():
            try:
                with enough_memory(region.id):
                    adapter.read_truth(region, rules)
            except RegionFailure as failure:
                problems += _problems_of(failure, placement.origins[region.id])
            advance(1)
    if problems:
        raise BadInput(problems)
    return _settled(tree, placement, [])


def settle_region_predictions(tree: Tree, rules: Rules, items: Items) -> Settled:
    """Raises `BadInput` for an unknown region, or for none at all. Regions that will fail are told in the notes."""
    adapter = _task(rules).adapter()
    placement = place_files(tree, items, adapter.prediction_parts)
    if not placement.files:
        remedy = f"With REGION such as {items.ids[0]}, give {_task(rules).layout.splitlines()[0]}"
        placement.problems.append(Problem("no file is the prediction of a region", remedy=remedy))
    if placement.problems:
        raise BadInput(placement.problems)
    regions = regions_in(_OnDisk(placement.files), items, adapter.prediction_parts)
    notes = [f"Left out {name}, which looks like a mask." for name in placement.lost_masks]
    if absent := [region for region in items.ids if region not in regions]:
        notes.append(f"There is no prediction for {some(absent)}. A missing region bars ranking.")
    has_failures = bool(absent)
    with progress("Checking the predictions", len(regions)) as advance:
        for region in regions.values():
            try:
                with enough_memory(region.id):
                    if warning := adapter.inspect(region, rules):
                        notes.append(f"Region {region.id}: {warning}.")
            except RegionFailure as failure:
                has_failures = True
                causes = "; ".join(map(str, _problems_of(failure, placement.origins[region.id])[:NAMES_SHOWN]))
                notes.append(f"Region {region.id} will fail, which bars ranking. {causes}.")
            except Unsupported as error:
                notes.append(f"Region {region.id} was not checked: {error}.")
            advance(1)
    return replace(_settled(tree, placement, notes), has_failures=has_failures)


def _task(rules: Rules) -> RegionTask:
    return _task_named(task_of(rules).name)


def _task_named(name: str) -> RegionTask:
    task = task_named(name)
    assert isinstance(task, RegionTask)
    return task


class _OnDisk(Mapping[str, bytes]):
    def __init__(self, locations: dict[str, str]) -> None:
        self._locations = locations

    def __getitem__(self, path: str) -> bytes:
        return Path(self._locations[path]).read_bytes()

    def __iter__(self) -> Iterator[str]:
        return iter(self._locations)

    def __len__(self) -> int:
        return len(self._locations)


def _settled(tree: Tree, placement: Placement, notes: list[str]) -> Settled:
    strays = [f"Left out what is no region's file: {some(placement.strays)}."] if placement.strays else []
    files: dict[str, bytes | Path] = {path: Path(location) for path, location in placement.files.items()}
    return Settled(files, tree.source, tree.notes + strays + notes)


def _problems_of(failure: RegionFailure, names: list[str]) -> list[Problem]:
    item = posixpath.commonpath(names) or ", ".join(names)
    causes = [cause._replace(message=f"{failure.reason}: {cause.message}", file=item) for cause in failure.problems]
    return causes or [Problem(failure.reason, item)]
