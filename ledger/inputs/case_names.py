"""Which case each of a user's files is, for a task that takes one file a case."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evalledger.ledger.inputs.folders import Tree
from evalledger.schemas.errors import Problem

_ROLE = (
    r"(?:seg|segmentation|mask|label|annotation|gt|ground[ _-]?truth|truth|ref|reference|pred|prediction|predicted)s?"
)
_ONLY_ROLE = re.compile(rf"(?i){_ROLE}(?:Tr|Ts|(?:[ ._-]{_ROLE})*)")
_AFFIXED = re.compile(rf"(?i)(?:{_ROLE}(?:[ ._-]|(?=[0-9])))*(.+?)(?:[ ._-]{_ROLE})*")
_BREAK = re.compile(r"[ ._-]")


@dataclass(kw_only=True)
class Cases:
    files: dict[str, str] = field(default_factory=dict)
    """The user's name for each case's file."""
    strays: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class _File(NamedTuple):
    name: str
    folders: list[str]
    stem: str

    @property
    def is_marked(self) -> bool:
        """Whether its name, or its folder's, says that it is a mask."""
        names = [self.stem, *self.folders[-1:]]
        return _bare(self.stem) != self.stem or any(map(_ONLY_ROLE.fullmatch, names))

    @property
    def folder(self) -> str | None:
        return next((each for each in reversed(self.folders) if not _ONLY_ROLE.fullmatch(each)), None)


def find_cases(tree: Tree, suffixes: Sequence[str], ids: Sequence[str] | None, *, truth: bool) -> Cases:
    """Without `ids`, the files give the cases their names. The images beside a truth's masks are left out."""
    files = [file for name in sorted(tree.files) if (file := _parsed(name, suffixes))]
    files = _without_images(files) if truth else files
    cases = Cases(strays=sorted(tree.files.keys() - {file.name for file in files}))
    for file, case in zip(files, _own_names(files) if ids is None else _known_names(files, ids), strict=True):
        if case is None:
            remedy = f"Rename or remove it. The cases have ids such as {(ids or [''])[0]}."
            cases.problems.append(Problem("is not named for one of the cases", file.name, remedy=remedy))
        elif (other := cases.files.setdefault(case, file.name)) != file.name:
            remedy = "Keep one, or give each case a name of its own."
            cases.problems.append(Problem(f"is case {case}, as is {other}", file.name, remedy=remedy))
    return cases


def _parsed(name: str, suffixes: Sequence[str]) -> _File | None:
    *folders, last = name.split("/")
    suffix = next((each for each in suffixes if last.lower().endswith(each)), None)
    return _File(name, folders, last[: -len(suffix)]) if suffix and "/." not in f"/{name}" else None


def _bare(stem: str) -> str:
    """Without words such as `_seg` or `mask_`."""
    found = _AFFIXED.fullmatch(stem)
    return found[1] if found else stem


def _own_names(files: list[_File]) -> list[str]:
    """A file is named for its case, unless it only has a role, or all have one name. Then its folder is."""
    all_alike = len(files) > 1 and len({file.stem for file in files}) == 1
    return [
        (file.folder if all_alike or _ONLY_ROLE.fullmatch(file.stem) else None) or _bare(file.stem) for file in files
    ]


def _known_names(files: list[_File], ids: Sequence[str]) -> Iterable[str | None]:
    exact, loose = set(ids), defaultdict[str, list[str]](list)
    for case in ids:
        loose[_bare(case).casefold()].append(case)

    def known(text: str | None) -> str | None:
        if text is None or text in exact:
            return text
        if _bare(text) in exact:
            return _bare(text)
        alike = loose.get(_bare(text).casefold(), ())
        return alike[0] if len(alike) == 1 else None

    # A lone pair needs no names, but `case_2` is never taken for `case_1`.
    if len(files) == len(ids) == 1 and not all(re.search("[0-9]", text) for text in (files[0].stem, ids[0])):
        return ids
    return (known(file.stem) or known(file.folder) for file in files)


def _without_images(files: list[_File]) -> list[_File]:
    """`c1.png`, `c1_t2.nii` and `c1/scan.nii` are images if another file is marked as the mask of `c1`."""
    masked = set(_own_names([file for file in files if file.is_marked]))

    def is_image(file: _File) -> bool:
        starts = (file.stem[: gap.start()] for gap in _BREAK.finditer(file.stem))
        return not file.is_marked and any(text in masked for text in (file.stem, file.folder, *starts))

    return [file for file in files if not is_image(file)]
