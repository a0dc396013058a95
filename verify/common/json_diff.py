"""Compare recorded JSON with recomputed JSON: floats within 1e-12, absolute or relative, and all else exactly."""

import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

TOLERANCE = 1e-12
ABSENT = object()
"""Stands for the value of a key that one side lacks."""
_UNDERFLOW = 1e-300


class Difference(NamedTuple):
    path: str
    expected: Any
    found: Any

    @property
    def is_of_length(self) -> bool:
        return isinstance(self.expected, (list, tuple)) and isinstance(self.found, (list, tuple))

    def brief(self) -> Difference:
        """The same for a finding, in which a missing key or a list's length is named without the contents."""
        if self.expected is ABSENT or self.found is ABSENT:
            return Difference(self.path, *("absent" if side is ABSENT else "present" for side in self[1:]))
        return Difference(f"{self.path}.length", len(self.expected), len(self.found)) if self.is_of_length else self


def differences(
    expected: Any, found: Any, path: str = "$", *, relative: Collection[str] = (), extra_keys: bool = False
) -> Iterator[Difference]:
    """Compare plain JSON values. The type of `expected`, the recomputed one, decides how.

    Under the keys in `relative` there is no absolute tolerance, short of where floats lose digits.
    With `extra_keys`, `found` may have keys that are not expected. Lists of unequal length are one difference.
    """

    def walk(expected: Any, found: Any, path: str, floor: float) -> Iterator[Difference]:
        if isinstance(expected, dict) and isinstance(found, dict):
            for key in expected if extra_keys else expected | found:
                least = _UNDERFLOW if key in relative else floor
                yield from walk(expected.get(key, ABSENT), found.get(key, ABSENT), f"{path}.{key}", least)
        elif isinstance(expected, (list, tuple)) and isinstance(found, (list, tuple)):
            if len(expected) != len(found):
                yield Difference(path, expected, found)
            elif not (set(map(type, expected)) == set(map(type, found)) == {int} and expected == found):
                for position, (one, other) in enumerate(zip(expected, found, strict=True)):
                    yield from walk(one, other, f"{path}[{position}]", floor)
        elif not _same(expected, found, floor):
            yield Difference(path, expected, found)

    return walk(expected, found, path, TOLERANCE)


def _same(expected: Any, found: Any, floor: float) -> bool:
    if isinstance(expected, float) and type(found) in (int, float) and abs(found) < 2**1023:
        return math.isclose(expected, found, rel_tol=TOLERANCE, abs_tol=floor)
    return type(expected) is type(found) and bool(expected == found)
