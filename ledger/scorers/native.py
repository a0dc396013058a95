"""Runs a scorer that declares dependencies: in the sandbox, on this environment's interpreter and packages."""

import importlib.metadata
import os
import platform
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from evalledger.ledger.sandbox.bubblewrap import CODE, OUTPUT, find_bubblewrap
from evalledger.ledger.sandbox.hidden_files import Secrets
from evalledger.ledger.sandbox.limits import Failure, Limits
from evalledger.ledger.sandbox.runner import Job, run_job
from evalledger.ledger.sandbox.runtime import Mounts, survey_runtime
from evalledger.schemas.errors import Refused
from evalledger.verify.tasks.scorer.program import Fault, ScorerError, Stopped

LIMITS = Limits(seconds=300)
"""For a whole call, with a second more for every `BYTES_A_SECOND` of input."""
BYTES_A_SECOND = 20_000

_ENVIRONMENT = {
    "LEDGER_OUTPUT": OUTPUT,
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "PYTHONHASHSEED": "0",
    # The order of a parallel sum, and so its last bits, depends on the number of cores.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
}
_FAULTS = {Failure.TIME: Fault.LOOPED, Failure.MEMORY: Fault.MEMORY, Failure.CRASH: Fault.RAISED}


class NativeRunner:
    """A `Runner`. Raises `Refused` if a requirement is not met, or there is no sandbox. It installs nothing."""

    version = f"native {sys.implementation.name}-{platform.python_version()}"

    def __init__(
        self, requirements: Iterable[str], limits: Limits = LIMITS, *, margin: int = 1, secrets: Secrets | None = None
    ) -> None:
        self.packages: Mapping[str, str] = resolve(requirements)
        self._limits, self._margin = limits, margin
        self._bubblewrap = find_bubblewrap()
        self._runtime = survey_runtime(None, secrets or Secrets())

    def run(self, requests: Sequence[str]) -> list[str]:
        seconds = self._margin * (self._limits.seconds + sum(map(len, requests)) // BYTES_A_SECOND)
        limits = replace(self._limits, seconds=seconds, memory_bytes=self._margin * self._limits.memory_bytes)
        with tempfile.TemporaryDirectory(prefix="evalledger-scorer-") as name:
            scratch = Path(os.path.realpath(name))
            (code := scratch / "code").mkdir()
            (code / "main.py").write_bytes((files("evalledger.ledger.scorers") / "native_main.py").read_bytes())
            (code / "driver.py").write_bytes((files("evalledger.verify.tasks.scorer") / "driver.py").read_bytes())
            (code / "requests").write_text("\n".join(requests))
            mounts = [self._runtime.mounts, Mounts(binds={CODE: str(code)})]
            job = Job(
                python=self._runtime.python,
                script=f"{CODE}/main.py",
                environment=_ENVIRONMENT,
                mounts=mounts,
                limits=limits,
            )
            outcome = run_job(self._bubblewrap, job, scratch)
            if outcome.output and (outcome.output / "replies").is_file():
                return (outcome.output / "replies").read_text("ascii", "replace").splitlines()
        last = outcome.log.rpartition("\n")[2][:9]
        position = min(int(last), len(requests) - 1) if last.isdecimal() else 0
        failure = outcome.failure or Failure.NO_OUTPUT
        raise Stopped(_FAULTS.get(failure, Fault.OUTSIDE), failure.replace("the script", "it"), position)


def resolve(requirements: Iterable[str]) -> dict[str, str]:
    """The installed version of each requirement, and of all that it needs in turn."""
    try:
        pending = [(Requirement(text), "") for text in requirements]
    except InvalidRequirement as error:
        message = f"a dependency is not valid: {str(error).splitlines()[0]}"
        raise ScorerError(Fault.SHAPE, message, step="load") from None
    versions: dict[str, str] = {}
    followed: set[tuple[str, str]] = set()
    while pending:
        requirement, parent_extra = pending.pop()
        if requirement.marker and not requirement.marker.evaluate({"extra": parent_extra}):
            continue
        name = canonicalize_name(requirement.name)
        installed = next(iter(importlib.metadata.distributions(name=name)), None)
        if installed is None or not requirement.specifier.contains(installed.version, prereleases=True):
            found = f"{installed.version} is installed" if installed else "it is not installed"
            raise Refused(
                "missing-package",
                f"the scorer needs {name}{requirement.specifier}, and {found}",
                "If you trust that package, install it beside evalledger.",
            )
        versions[name] = installed.version
        for extra in ("", *requirement.extras):
            if (name, extra) not in followed:
                followed.add((name, extra))
                pending += ((Requirement(text), extra) for text in installed.requires or ())
    return dict(sorted(versions.items()))
