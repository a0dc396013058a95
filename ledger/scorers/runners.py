"""Chooses the runner for a scorer. Importing this loads neither wasmtime nor the sandbox."""

from functools import partial

from evalledger.schemas.errors import Refused
from evalledger.verify.tasks.interface import Runner, RunnerFor
from evalledger.verify.tasks.scorer.program import dependencies
lazy from evalledger.ledger.sandbox.hidden_files import Secrets
lazy from evalledger.ledger.scorers.native import NativeRunner
lazy from evalledger.ledger.scorers.wasm import GuestRunner

# Builds differ a little in the fuel and memory that they use. With this much more, what ran for the writer of a ledger
# runs for every reader.
AUDIT_MARGIN = 2


def writer_runner(source: str, secrets: Secrets | None = None) -> Runner:
    """The runner for the organiser's own scorer. A native one is not shown `secrets`. Keep it: it is slow to make."""
    requirements = dependencies(source)
    return NativeRunner(requirements, secrets=secrets) if requirements else GuestRunner()


def audit_runner(source: str, *, run_native: bool = False) -> Runner:
    """The runner for a stranger's scorer. Raises `Refused` if it must run natively, and may not or cannot."""
    if not (requirements := dependencies(source)):
        return GuestRunner(margin=AUDIT_MARGIN)
    if not run_native:
        message = "the scorer declares dependencies, so it can only run natively"
        raise Refused("native-scorer", message, "Pass --run-scorer to run it in the sandbox.")
    return NativeRunner(requirements, margin=AUDIT_MARGIN)


def reader_runners(*, run_native: bool | None = False) -> RunnerFor:
    """`audit_runner` with the reader's choice made."""
    return partial(audit_runner, run_native=bool(run_native))
