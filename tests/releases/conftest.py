"""Release 0.1.0, taken from the history and run in a process of its own."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from support.shared import REPOSITORY

COMMIT = "8b4a0c8"
PARTS = ["commitments", "ledger", "schemas", "verify", "tests/support", "docs/quickstart.md", "docs/python.md"]


class Release:
    def __init__(self, root):
        self.root, self.source = root, root / "evalledger"

    def run(self, job, *arguments, home, folder="."):
        """Calls a function of old_process.py, and returns its result."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("LEDGER_")}
        environment |= {"PYTHONPATH": f"{self.root}{os.pathsep}{self.source / 'tests'}", "LEDGER_HOME": str(home)}
        command = [sys.executable, "-P", Path(__file__).with_name("old_process.py"), self.source, job]
        done = subprocess.run(
            command, input=json.dumps(arguments), cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    if not shutil.which("git"):
        pytest.skip("needs git")
    archive = subprocess.run(["git", "-C", REPOSITORY, "archive", COMMIT, *PARTS], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {COMMIT}")
    release = Release(tmp_path_factory.mktemp("release"))
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(release.source)
    return release
