from pathlib import Path

import pytest

from evalledger.schemas.errors import BadInput


@pytest.fixture
def file():
    """Writes text or bytes, untouched, to a file in the test's folder."""

    def write(content, name="table.csv"):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def refused():
    """Calls a function that must refuse, and gives the error."""

    def call(function, *arguments, **keywords):
        with pytest.raises(BadInput) as caught:
            function(*arguments, **keywords)
        return caught.value

    return call
