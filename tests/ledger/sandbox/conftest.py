import json
import textwrap
from pathlib import Path

import pytest

from evalledger.ledger.sandbox.bubblewrap import find_bubblewrap
from evalledger.ledger.sandbox.hidden_files import Secrets
from evalledger.ledger.sandbox.limits import Limits
from evalledger.ledger.sandbox.model import staged
from evalledger.ledger.sandbox.runtime import survey_runtime
from evalledger.schemas.errors import Refused

PRELUDE = """
import json, os, sys, time
from pathlib import Path
inputs, output, checkpoint = (Path(os.environ["LEDGER_" + name]) for name in ("INPUTS", "OUTPUT", "CHECKPOINT"))
def answer(value): (output / "answer.json").write_text(json.dumps(value))
def attempt(action):
    try:
        return action()
    except OSError:
        return None
def readable(root):
    paths = [Path(folder, name) for folder, _, names in os.walk(root) for name in names]
    return {str(p.relative_to(root)): text for p in paths if (text := attempt(p.read_text)) is not None}
"""


@pytest.fixture(scope="session")
def bubblewrap():
    try:
        return find_bubblewrap()
    except Refused as refusal:
        pytest.skip(str(refusal))


@pytest.fixture(scope="session")
def runtime(bubblewrap):
    return survey_runtime(None, Secrets())


class Bench:
    """A model's folders, and a way to run a few lines in place of its script."""

    def __init__(self, folder, bubblewrap, runtime):
        self.bubblewrap, self.runtime, self.secrets = bubblewrap, runtime, Secrets()
        self.code, self.inputs, self.checkpoint = folder / "code", folder / "inputs", folder / "weights.bin"
        self.code.mkdir()
        self.inputs.mkdir()
        (self.inputs / "x.txt").write_text("features")
        self.checkpoint.write_text("weights")

    def stage(self, lines):
        (self.code / "main.py").write_text(PRELUDE + textwrap.dedent(lines))
        return staged(self.code, "main.py", self.checkpoint, self.inputs, self.secrets)

    def run(self, lines, **limits):
        with self.stage(lines) as self.model:
            outcome = self.model.run(self.bubblewrap, self.runtime, Limits(**limits), config=b'{"k": 3}', seed=7)
            paths = [path for path in Path(self.model.scratch, "output").rglob("*") if not path.is_dir()]
            self.files = {str(path.relative_to(outcome.output)): path.read_bytes() for path in paths}
            return outcome

    def ask(self, lines, **limits):
        outcome = self.run(lines, **limits)
        assert outcome.failure is None, outcome.log
        return json.loads(self.files["answer.json"])


@pytest.fixture
def bench(tmp_path, bubblewrap, runtime):
    return Bench(tmp_path, bubblewrap, runtime)
