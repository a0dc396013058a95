"""Stage a model's code, checkpoint and inputs, and run its script in the sandbox."""

import os
import posixpath
import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evalledger.ledger.sandbox.bubblewrap import CODE, OUTPUT, Bubblewrap
from evalledger.ledger.sandbox.hidden_files import Secrets, is_within
from evalledger.ledger.sandbox.limits import Limits
from evalledger.ledger.sandbox.runner import Job, Outcome, run_job
from evalledger.ledger.sandbox.runtime import Mounts, Runtime
from evalledger.ledger.sandbox.views import View, make_view
from evalledger.ledger.sandbox.visible_files import Policy

CONFIG = "/sandbox/config.json"
# A repository's history can hold the truth in a form that no search finds.
_HISTORY = (".git", ".hg", ".svn", ".dvc")


@dataclass(frozen=True, kw_only=True)
class StagedModel:
    """A model whose files are hashed and ready to mount. It runs once."""

    code: View
    checkpoint: View
    inputs: View
    script: str
    scratch: Path

    @property
    def script_sha256(self) -> str | None:
        """None if the script is not among the files of the code."""
        return self.code.hashes.get(unicodedata.normalize("NFC", self.script))

    @property
    def notes(self) -> list[str]:
        return [*self.code.notes, *self.checkpoint.notes, *self.inputs.notes]

    def run(
        self, bubblewrap: Bubblewrap, runtime: Runtime, limits: Limits, *, config: bytes, seed: int | None = None
    ) -> Outcome:
        """Raises `Refused` if the sandbox does not start, or if a file changed after it was hashed."""
        config_file = self.scratch / "config.json"
        config_file.write_bytes(config)
        environment = {
            "LEDGER_INPUTS": self.inputs.inside,
            "LEDGER_OUTPUT": OUTPUT,
            "LEDGER_CHECKPOINT": self.checkpoint.inside,
            "LEDGER_CONFIG": CONFIG,
            **({} if seed is None else {"LEDGER_SEED": str(seed)}),
            "PATH": f"{os.path.dirname(runtime.python)}:/usr/local/bin:/usr/bin:/bin",
            "HOME": "/tmp",
            "USER": "nobody",
            "LANG": "C.UTF-8",
            "PYTHONPATH": CODE,
            "PYTHONHASHSEED": "0",
            "PYTHONUNBUFFERED": "1",
        }
        views = (self.code, self.checkpoint, self.inputs)
        mounts = [runtime.mounts, *(view.mounts for view in views), Mounts(binds={CONFIG: str(config_file)})]
        job = Job(
            python=runtime.python, script=f"{CODE}/{self.script}", environment=environment, mounts=mounts, limits=limits
        )
        outcome = run_job(bubblewrap, job, self.scratch)
        for view in views:
            view.require_unchanged()
        return outcome


@contextmanager
def staged(root: Path, script: str, checkpoint: Path, inputs: Path, secrets: Secrets) -> Iterator[StagedModel]:
    """Stage a model, whose `script` is relative to `root`. Copies and the output last as long as the block."""
    script = posixpath.normpath(script)
    with tempfile.TemporaryDirectory(prefix="evalledger-run-") as name:
        scratch = Path(os.path.realpath(name))
        # The checkpoint and the inputs have hashes of their own, and are not part of the code that they lie beside.
        apart = [os.path.realpath(path) for path in (checkpoint, inputs, scratch)]
        apart = [path for path in apart if not is_within(os.path.realpath(root / script), path)]

        def view(role: str, path: Path, policy: Policy) -> View:
            # A single file keeps its name, which many loaders go by.
            inside = f"/sandbox/{role}" if path.is_dir() else f"/sandbox/{role}/{path.name}"
            return make_view(path, inside, scratch / role, secrets, policy)

        yield StagedModel(
            code=view("code", root, Policy(names=(*_HISTORY, "__pycache__"), paths=apart, foreign=True)),
            checkpoint=view("checkpoint", checkpoint, Policy(paths=[str(scratch)])),
            inputs=view("inputs", inputs, Policy(names=_HISTORY, paths=[str(scratch)])),
            script=script,
            scratch=scratch,
        )
