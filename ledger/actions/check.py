"""Check predictions without committing them, and make a submission template."""

from pathlib import Path

from evalledger.ledger.actions.score import frozen_roots
from evalledger.ledger.store.store import Store
from evalledger.ledger.system.files import PathLike
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.artifacts import Material
lazy from evalledger.ledger.inputs.cards import LoadedCard
lazy from evalledger.ledger.inputs.frozen import additions, frozen_changes
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource
lazy from evalledger.ledger.inputs.submission_check import Checked, check_submission, sample_submission
lazy from evalledger.verify.results.examiner import Examiner


def check(
    store: Store,
    benchmark: str,
    predictions: TableSource | None = None,
    *,
    model: PathLike | LoadedCard | None = None,
    allow_missing: bool = False,
    table: TableOptions | None = None,
    root: PathLike | None = None,
) -> Checked:
    """Raise `BadInput` with every problem that a commit would have. Needs no truth, and records nothing."""
    state, roots = store.state_for(benchmark), frozen_roots(store, root)
    return check_against(state, store.public, roots, predictions, model, table, allow_missing)


def sample(store: Store, benchmark: str, *, probabilities: bool = False) -> dict[str, bytes]:
    """A submission template, as files by name."""
    state = store.state_for(benchmark)
    return sample_submission(state.rules, store.items(state), probabilities=probabilities)


def check_against(
    state: BenchmarkState,
    public: Material,
    roots: list[Path],
    predictions: TableSource | None,
    model: PathLike | LoadedCard | None,
    table: TableOptions | None,
    allow_missing: bool,
) -> Checked:
    """Check predictions and frozen files against a benchmark's public files, on this machine or a server."""
    checked = check_submission(state.rules, Examiner(state, public).items, predictions, model, table, allow_missing)
    changes = frozen_changes(state.rules, public, roots)
    checked.add_frozen([change for change in changes if predictions is None or not change.missing])
    checked.notes += additions(state.rules, public, roots)
    return checked
