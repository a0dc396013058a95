import json
import os
from typing import NamedTuple

import pytest
from hypothesis import settings

from evalledger.ledger.cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """Each test has its own working folder and its own pins."""
    for name in [name for name in os.environ if name.startswith("LEDGER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LEDGER_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.pop("LEDGER_DIR", None)


@pytest.fixture
def cli(capsys):
    """Runs `ledger` in this process and asserts its exit status. `expect=None` accepts any."""

    def run(*arguments, expect=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code or 0, *capsys.readouterr())
        assert expect in (None, outcome.status), f"exit {outcome.status}\n{outcome.out}\n{outcome.err}"
        return outcome

    return run
