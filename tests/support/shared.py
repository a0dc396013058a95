"""Public data sets and vectors. They are kept outside the repository, and tests that need them skip without."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("EVALLEDGER_TEST_DATA", REPOSITORY.parent / "shared"))


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"{relative} is not available")
    return path
