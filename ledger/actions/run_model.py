"""Run a model card's script in the sandbox, and commit its output or its failure with a run receipt."""

import json
import os
import sys
from pathlib import Path

import msgspec

from evalledger.commitments.digests import sha256_hex
from evalledger.ledger.actions.submission import Submitted
from evalledger.ledger.actions.submit import commit_failure, commit_predictions, would_accept
from evalledger.ledger.inputs.cards import LoadedCard, read_card
from evalledger.ledger.inputs.folders import hash_path
from evalledger.ledger.sandbox.bubblewrap import find_bubblewrap
from evalledger.ledger.sandbox.hidden_files import Secrets
from evalledger.ledger.sandbox.limits import Failure, Limits
from evalledger.ledger.sandbox.model import StagedModel, staged
from evalledger.ledger.sandbox.runtime import survey_runtime
from evalledger.ledger.store.identity import identity_path
from evalledger.ledger.store.layout import SOURCES, VAULT
from evalledger.ledger.store.store import HasStore, Store
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.errors import BadInput, Problem, Refused
from evalledger.schemas.models import Declaration, RunLimits, RunReceipt
from evalledger.schemas.primitives import Digest
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.record.artifacts import DATA, DECLARATION
from evalledger.verify.results.examiner import Examiner, preflight_of


class Ran(Submitted, kw_only=True):
    """A submission made by a run. `log` and `problems` hold the script's own text, and are on no record."""

    run: RunReceipt
    log: str
    problems: list[str]


def run_model(
    ledger: HasStore,
    benchmark: str,
    *,
    model: PathLike,
    inputs: PathLike,
    name: str,
    checkpoint: PathLike | None = None,
    root: PathLike | None = None,
    python: PathLike | None = None,
    author: str | None = None,
    late: bool = False,
    limits: Limits | None = None,
) -> Ran:
    """Run a model and commit the result. The script's own faults are recorded as `failure`; others raise."""
    store, limits = ledger.store, limits or Limits()
    bubblewrap = find_bubblewrap()
    rules = would_accept(store, benchmark, name, author=author, late=late).rules
    card = read_card(Path(model), checkpoint=_path(checkpoint), root=_path(root))
    _require_preflight(rules, card)
    assert card.checkpoint is not None
    # A wrong passphrase or a rolled-back ledger should show now, and not after an hour's run.
    store.check_head()

    secrets = _secrets_of(store)
    config = json.dumps(card.card.inference_config, sort_keys=True, separators=(",", ":")).encode()
    with staged(card.root, card.card.inference_script, card.checkpoint, Path(inputs), secrets) as prepared:
        script_sha256 = _require_as_checked(prepared, card, Path(inputs))
        runtime = survey_runtime(_path(python), secrets)
        outcome = prepared.run(bubblewrap, runtime, limits, config=config, seed=card.card.random_seed)
        receipt = RunReceipt(
            sandbox=bubblewrap.version,
            checkpoint_sha256=prepared.checkpoint.sha256,
            inference_script_sha256=script_sha256,
            inference_config_sha256=sha256_hex(config),
            code_sha256=prepared.code.sha256,
            inputs_sha256=prepared.inputs.sha256,
            output_sha256=None,
            limits=RunLimits(limits.seconds, limits.memory_bytes, limits.output_bytes),
            exit_status=outcome.exit_status,
            milliseconds=outcome.milliseconds,
        )
        submitted, problems = None, []
        if outcome.output is not None:
            try:
                receipt.output_sha256 = hash_path(outcome.output)
                submitted = commit_predictions(
                    store, benchmark, outcome.output, name=name, model=card, run=receipt, author=author, late=late
                )
            except BadInput as error:
                problems = [str(each).replace(str(outcome.output), "output") for each in error.problems]
    if submitted is None:
        reason = (outcome.failure or Failure.INVALID_OUTPUT).value
        submitted = commit_failure(
            store, benchmark, name=name, reason=reason, model=card, run=receipt, author=author, late=late
        )
    submitted.notes = list(dict.fromkeys([*prepared.notes, *submitted.notes]))
    if sys.platform == "linux" and os.getuid() == 0:
        submitted.notes.append(
            "Run strangers' code from an ordinary account: the kernel does not cap root's processes."
        )
    return Ran(**msgspec.structs.asdict(submitted), run=receipt, log=outcome.log, problems=problems)


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _require_preflight(rules: Rules, card: LoadedCard) -> None:
    preflight = preflight_of(rules, card.card, Declaration(None, card.observed, None))
    assert preflight is not None
    if failed := [f"  {check.name}: {check.detail}" for check in preflight.checks if not check.ok]:
        message = "\n".join(["the model card fails its preflight:", *failed])
        raise Refused("preflight-failed", message, " ".join([*card.notes, "Nothing was run or recorded."]))


def _secrets_of(store: Store) -> Secrets:
    """What the sandbox must hide: the ledger, the keys, and each sealed truth by its path and by its digests."""
    paths, digests = [store.folder, store.home, identity_path(store.home)], []
    for state in (state for state in store.states() if not state.is_public):
        for version, truth in enumerate(state.truths, 1):
            files = Examiner(state, store.material).truth(version)
            if source := msgspec.json.decode(files[DECLARATION], type=Declaration).source:
                digests.append(source)
            digests += [Digest(file.sha256, file.size) for file in files.opening.files if file.path.startswith(DATA)]
            if (note := store.folder / VAULT / SOURCES / truth.body.commitment).exists():
                origin, *originals = note.read_bytes().split(b"\0")
                paths.append(Path(os.fsdecode(origin)))
                digests += [msgspec.json.decode(each, type=Digest) for each in originals]
    return Secrets(paths, digests)


def _require_as_checked(prepared: StagedModel, card: LoadedCard, inputs: Path) -> str:
    """Refuse files that have changed since the preflight. Returns the script's hash."""
    remedy = " ".join([*prepared.notes, "Nothing was run or recorded."])
    if prepared.script_sha256 is None or prepared.script_sha256 != card.observed.inference_script_sha256:
        raise Refused("files-changed", "the script has changed since the preflight, or lies in a hidden folder", remedy)
    if prepared.checkpoint.sha256 != card.observed.checkpoint_sha256:
        raise Refused("files-changed", "the checkpoint has changed since the preflight, or holds a secret", remedy)
    if not prepared.inputs.hashes:
        raise BadInput(Problem("holds no file that the script may see", str(inputs), remedy=remedy))
    return prepared.script_sha256
