"""Whether recorded values are the recomputed ones: floats within 1e-12, absolute or relative, and all else exactly."""

import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

TOLERANCE = 1e-12
_UNDERFLOW = 1e-300


class Difference(NamedTuple):
    path: str
    expected: Any
    found: Any


def differences(
    expected: Any, found: Any, path: str = "$", *, relative: Collection[str] = (), floor: float = TOLERANCE
) -> Iterator[Difference]:
    """Compare plain JSON values. The type of `expected`, the recomputed one, decides how.

    Under the keys in `relative` there is no absolute tolerance, short of where floats lose digits.
    """
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in expected | found:
            if key in expected and key in found:
                least = _UNDERFLOW if key in relative else floor
                yield from differences(expected[key], found[key], f"{path}.{key}", relative=relative, floor=least)
            else:
                yield Difference(
                    f"{path}.{key}", *("present" if key in side else "absent" for side in (expected, found))
                )
    elif isinstance(expected, (list, tuple)) and isinstance(found, (list, tuple)):
        if len(expected) != len(found):
            yield Difference(f"{path}.length", len(expected), len(found))
        elif not (set(map(type, expected)) == set(map(type, found)) == {int} and expected == found):
            for position, pair in enumerate(zip(expected, found, strict=True)):
                yield from differences(*pair, f"{path}[{position}]", relative=relative, floor=floor)
    elif not _same(expected, found, floor):
        yield Difference(path, expected, found)


def _same(expected: Any, found: Any, floor: float) -> bool:
    if isinstance(expected, float) and type(found) in (int, float) and abs(found) < 2**1023:
        return math.isclose(expected, found, rel_tol=TOLERANCE, abs_tol=floor)
    return type(expected) is type(found) and bool(expected == found)
