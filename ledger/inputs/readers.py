"""Truth and predictions of any task, as the files that a commitment will list."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from evalledger.ledger.inputs.cards import LoadedCard, read_contract
from evalledger.ledger.inputs.folders import unpacked
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.scorers.runners import writer_runner
from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.schemas.models import Declaration, RunReceipt
from evalledger.schemas.report import Preflight
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.record.artifacts import CARD, DATA, DECLARATION
from evalledger.verify.results.examiner import encode_document, model_reasons, preflight_of
from evalledger.verify.tasks.interface import Files, RunnerFor
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import columns_of, table_task_of, task_label, task_of
lazy from evalledger.ledger.inputs.forecasts.observations import settle_observations
lazy from evalledger.ledger.inputs.forecasts.predictions import settle_forecasts
lazy from evalledger.ledger.inputs.records.settle import settle_record_predictions, settle_record_truth
lazy from evalledger.ledger.inputs.regions import settled_regions
lazy from evalledger.ledger.inputs.tables import settle_predictions, settle_truth


@dataclass
class Prepared:
    """`files` is everything to commit, by its path in the commitment. `bars` is what will keep it from ranking."""

    files: dict[str, bytes | Path]
    notes: list[str] = field(default_factory=list)
    preflight: Preflight | None = None
    bars: list[str] = field(default_factory=list)


@contextmanager
def settled_truth(
    source: TableSource, rules: Rules, items: Items, table: TableOptions | None = None, *, correction: bool = False
) -> Iterator[Settled]:
    """Raises `BadInput` with every problem. Files unpacked from a zip last as long as the block."""
    if takes_records(rules):
        yield settle_record_truth(source, rules, items, table or TableOptions(), correction=correction)
    elif task := table_task_of(rules):
        settle = settle_observations if task.columns(rules).levels else settle_truth
        yield settle(source, rules, items, table or TableOptions(), correction=correction)
    else:
        with _settled_files(source, rules, items, truth=True) as settled:
            yield settled


@contextmanager
def settled_predictions(
    source: TableSource, rules: Rules, items: Items, table: TableOptions | None = None, *, allow_missing: bool = False
) -> Iterator[Settled]:
    """As `settled_truth`."""
    if not table_task_of(rules):
        with _settled_files(source, rules, items, truth=False) as settled:
            yield settled
        return
    if columns_of(rules).levels:
        yield settle_forecasts(source, rules, items, table or TableOptions())
    else:
        settle = settle_record_predictions if takes_records(rules) else settle_predictions
        yield settle(source, rules, items, table or TableOptions(), allow_missing=allow_missing)


def takes_records(rules: Rules) -> bool:
    task = table_task_of(rules)
    return task is not None and task.columns(rules).records


def prepare(
    settled: Settled, rules: Rules | None = None, model: LoadedCard | None = None, run: RunReceipt | None = None
) -> Prepared:
    """Add the declaration and the card. Give `rules` for predictions, to learn what bars them from ranking."""
    declaration = Declaration(settled.source, model.observed if model else None, run)
    prepared = Prepared({DATA + path: content for path, content in settled.files.items()}, list(settled.notes))
    prepared.files[DECLARATION] = encode_document(declaration)
    if model:
        prepared.files[CARD] = model.data
        prepared.notes += model.notes
    if rules:
        prepared.preflight = preflight_of(rules, model.card if model else None, declaration)
        prepared.bars = model_reasons(rules, prepared.preflight)
        if settled.has_failures:
            prepared.bars.append("failures")
    return prepared


def require_scorable(
    rules: Rules, items: Items, data: Files, *, truth: bool, runners: RunnerFor = writer_runner
) -> None:
    """Put the auditor's own check before the commitment, since a FAIL on the record is for ever."""
    if task_of(rules).is_scored:
        task = task_of(rules).with_runners(runners)
        try:
            (task.scorer if truth else task.check_predictions)(rules, items, data)
        except Malformed as error:
            raise BadInput(str(error)) from error


def looks_like_region_results(data: bytes) -> bool:
    return all(key in data for key in (b'"regions"', b'"dataset"', b'"model"'))


@contextmanager
def _settled_files(source: TableSource, rules: Rules, items: Items, *, truth: bool) -> Iterator[Settled]:
    if not isinstance(source, (str, os.PathLike)):
        raise BadInput(f"task {task_label(rules)} takes a file, a folder or a zip")
    with unpacked(Path(source)) as tree:
        if task_of(rules).shape == "files":
            yield Settled({name: Path(location) for name, location in tree.files.items()}, tree.source, tree.notes)
        else:
            if Path(source).suffix.lower() == ".json" and looks_like_region_results(read_contract(Path(source))):
                remedy = "Commit the predictions themselves, or publish a benchmark with --scorer external."
                message = f"holds region results, but {rules.id} is scored by the built-in scorer"
                raise BadInput(Problem(message, str(source), remedy=remedy))
            with settled_regions(tree, rules, items, truth=truth) as settled:
                yield settled
