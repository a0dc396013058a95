"""Which region, and which part of it, each of a user's files is, going by its name."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evalledger.ledger.inputs.folders import Tree
from evalledger.schemas.errors import Problem
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regions.adapter import Part

MAX_FILE_BYTES = 8 << 30
NAMES_SHOWN = 5

# The names that a part goes by. A main part can also be named for its region alone.
_ALIASES = {
    "labels": ("ink_labels", "inklabels", "labels", "label"),
    "mask": ("validation_mask", "masks", "mask"),
    "prediction": ("predictions", "prediction", "pred"),
    "predictions": ("predictions", "prediction", "pred"),
    "targets": ("targets", "truth", "spec"),
}
_MAIN_PARTS = {"labels", "prediction", "predictions", "targets"}
_TIFXYZ = r"(?i)[._]tifxyz\Z"
_IMAGE_SUFFIXES = (".tif", ".tiff", ".npy", ".png", ".bmp", ".jpg", ".jpeg")


@dataclass
class Placement:
    files: dict[str, str] = field(default_factory=dict)
    """Locations on disk, by committed path."""
    origins: dict[str, list[str]] = field(default_factory=dict)
    """The user's names for each region's files."""
    strays: list[str] = field(default_factory=list)
    lost_masks: list[str] = field(default_factory=list)
    """Strays that were probably meant to mask a region that now has no mask."""
    problems: list[Problem] = field(default_factory=list)


def place_files(tree: Tree, items: Items, parts: Sequence[Part]) -> Placement:
    names = _Names(items.ids, parts)
    wrapper = _wrapper(tree, names)
    placement = Placement()
    given_as: dict[tuple[str, str], str] = {}
    unknown: set[str] = set()
    for name, location in sorted(tree.files.items()):
        guess = names.guess(name.removeprefix(wrapper), at_top=not wrapper) if name.startswith(wrapper) else None
        if guess is None or (guess[0] not in names.ids and not _looks_like_item(name, location, guess[1])):
            placement.strays.append(name)
            continue
        region, part, suffix = guess
        if region not in names.ids:
            if region not in unknown:
                remedy = f"Rename or remove it. The regions have ids such as {items.ids[0]}."
                placement.problems.append(Problem(f"the benchmark has no region {region}", name, remedy=remedy))
            unknown.add(region)
        elif (other := given_as.setdefault((region, part), name)) != name:
            placement.problems.append(Problem(f"is the {part} of {region}, as is {other}", name, remedy="Keep one."))
        elif os.path.getsize(location) > MAX_FILE_BYTES:
            placement.problems.append(Problem(f"is larger than the limit of {MAX_FILE_BYTES >> 30} GiB", name))
        else:
            placement.files[f"{region}/{part}{suffix}"] = location
            placement.origins.setdefault(region, []).append(name)
    if any(part.name == "mask" for part in parts):
        masked = {region for region, part in given_as if part == "mask"}
        placement.lost_masks = [
            name
            for name in placement.strays
            if "mask" in name.removeprefix(wrapper).lower()
            and name.lower().endswith(_IMAGE_SUFFIXES)
            and len(masked) < len(items)
            and names.region(name.removeprefix(wrapper).partition("/")[0]) not in masked
            and "/." not in f"/{name}"
        ]
    return placement


def regions_named(tree: Tree, parts: Sequence[Part]) -> list[str]:
    """The regions that a truth's files are named for, sorted. They may lie in one wrapping folder."""
    names = _Names([], parts)
    tops = {name.partition("/")[0] + "/" for name in tree.files}
    for wrapper in ("", *(tops if len(tops) == 1 else ())):
        guesses = (names.guess(name.removeprefix(wrapper), at_top=False) for name in tree.files)
        if found := {re.sub(_TIFXYZ, "", guess[0]) for guess in guesses if guess}:
            return sorted(found)
    return []


def some(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more


class _Names:
    def __init__(self, ids: list[str], parts: Sequence[Part]) -> None:
        self.ids = set(ids)
        self._only = ids[0] if len(ids) == 1 else None
        folded = Counter(region.lower() for region in ids)
        self._by_lower_case = {region.lower(): region for region in ids if folded[region.lower()] == 1}
        self._parts = parts

    def region(self, text: str) -> str:
        """The id that `text` stands for, or else `text`."""
        for spelling in (text, re.sub(_TIFXYZ, "", text)):
            if found := spelling if spelling in self.ids else self._by_lower_case.get(spelling.lower()):
                return found
        return text

    def finds_region(self, name: str, *, at_top: bool) -> bool:
        guess = self.guess(name, at_top=at_top)
        return guess is not None and guess[0] in self.ids

    def guess(self, name: str, *, at_top: bool) -> tuple[str, str, str] | None:
        """Region, part and committed suffix. The region is unknown only if no reading of the name gives a known one."""
        folder, _, file = name.rpartition("/")
        stem, suffix = posixpath.splitext(file)
        suffix = suffix.lower().replace(".tiff", ".tif")
        if "/" in folder or file.startswith(".") or folder.startswith("."):
            return None
        readings = sorted(
            (doubt, self.region(text), part.name)
            for part in self._parts
            if suffix in part.suffixes
            for doubt, text in self._readings(folder, stem, part.name, at_top)
        )
        known = [reading for reading in readings if reading[1] in self.ids]
        return next(((region, part, suffix) for _, region, part in known or readings), None)

    def _readings(self, folder: str, stem: str, part: str, at_top: bool) -> Iterator[tuple[int, str]]:
        """The texts that would name the region if this file were that part, each with how doubtful that is."""
        aliases = _ALIASES.get(part, (part,))
        prefix = re.fullmatch(rf"(?i)(.+?)[._-](?:{'|'.join(aliases)})", stem)
        # A lone region's parts may lie at the top, but `other/x.tif` is another region, not a wrapping folder.
        if stem.lower() in aliases and (folder or (self._only and at_top)):
            yield 1, folder or str(self._only)
        if not folder:
            if prefix and part in _ALIASES:
                yield 2, prefix[1]
            if part in _MAIN_PARTS:
                yield 0 if self.region(stem) in self.ids else 3, stem
        elif folder.lower() in _ALIASES.get(part, ()):
            yield 2, stem
        elif (prefix and prefix[1].lower() == folder.lower()) or (part in _MAIN_PARTS and stem == folder):
            yield 2, folder


def _wrapper(tree: Tree, names: _Names) -> str:
    """The one folder, with its slash, in which more files find a region than do from the top. Else empty."""
    found: Counter[str] = Counter()
    for name in tree.files:
        top, slash, rest = name.partition("/")
        found[""] += names.finds_region(name, at_top=True)
        if slash:
            found[top + slash] += names.finds_region(rest, at_top=False)
    better = [wrapper for wrapper, count in found.items() if count > found[""]]
    return better[0] if len(better) == 1 else ""


def _looks_like_item(name: str, location: str, part: str) -> bool:
    """JSON is too common a neighbour of predictions, as a card or a log, to be taken for a region by name alone."""
    if not name.lower().endswith(".json"):
        return True
    with open(location, "rb") as stream:
        return part != "meta" and re.search(rb'"%b"\s*:\s*\[' % part.encode(), stream.read(1 << 20)) is not None
