"""Evaluate predictions in one step: publish, commit and score against a truth that is public from the start."""

import os
import re
import tempfile
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from evalledger.commitments.canonical import canonical_json
from evalledger.commitments.digests import sha256_hex
from evalledger.ledger.actions.export import export
from evalledger.ledger.actions.init import init
from evalledger.ledger.actions.publish import publish_draft
from evalledger.ledger.actions.results import leaderboard
from evalledger.ledger.actions.score import score
from evalledger.ledger.actions.submit import commit_prepared, would_accept
from evalledger.ledger.actions.truth import digests_of, seal_settled_truth
from evalledger.ledger.actions.twins import answers_in, check_twins, data_digests
from evalledger.ledger.inputs.drafts import Draft
from evalledger.ledger.inputs.names import require_name
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.readers import prepare
from evalledger.ledger.inputs.region_evaluation import read_regions, region_task_of
from evalledger.ledger.inputs.settled import Settled
from evalledger.ledger.store.keyring import AskPassphrase, passphrase_from_environment
from evalledger.ledger.store.location import find_ledger
from evalledger.ledger.store.served import is_served
from evalledger.ledger.store.store import Store
from evalledger.ledger.system.files import PathLike, require_new
from evalledger.ledger.system.progress import progress
from evalledger.schemas.errors import BadInput, Problem, Refused, Unconfirmed
from evalledger.schemas.v2.rules import Metric
from evalledger.verify.record.codec import subject_of
from evalledger.verify.results.standings import Leaderboard, Row
from evalledger.verify.tasks.registry import offered_tasks, with_implied_task
from evalledger.verify.tasks.scorer.records import RecordTask
lazy from evalledger.ledger.inputs import tables
lazy from evalledger.ledger.inputs.evaluation import read_tables
lazy from evalledger.ledger.inputs.records.evaluation import read_records


class Evaluation(msgspec.Struct, kw_only=True):
    benchmark: str
    metric: Metric | None
    rows: list[Row]
    """Every model evaluated against this truth so far."""
    leaderboard: Leaderboard
    ledger: str
    key: str
    out: str | None
    notes: list[str]


def evaluate(
    truth: TableSource,
    predictions: Mapping[str, TableSource] | Iterable[PathLike] | PathLike,
    *,
    out: PathLike | None = None,
    benchmark: str | None = None,
    rules: Mapping[str, Any] | None = None,
    table: TableOptions | None = None,
    allow_missing: bool = False,
    folder: PathLike | None = None,
    passphrase: AskPassphrase = passphrase_from_environment,
    yes: bool = False,
) -> Evaluation:
    """Score predictions, given by name or as files, and record it all in the nearest ledger or a new one.

    The same truth and `rules` (manifest keys) give the same benchmark, so a second call adds models to the first.
    Nothing is written until every input has been read. A ledger that others read needs `yes`: the truth becomes public.
    """
    options, sources = table or TableOptions(), _by_name(predictions)
    if out is not None:
        require_new(Path(out))
    doubt = None
    with tempfile.TemporaryDirectory(prefix="evalledger-") as scratch:
        settings = with_implied_task(dict(rules or {}))
        if any(each.name == settings.get("task") and isinstance(each, RecordTask) for each in offered_tasks()):
            with progress("Scoring", 1 + len(sources)) as advance:
                drafted, settled_truth, settled = read_records(
                    truth, sources, settings, options, allow_missing, advance
                )
        elif task := region_task_of(settings):
            drafted, settled_truth, settled = read_regions(task, truth, sources, settings, Path(scratch))
        else:
            with progress("Reading tables", 1 + len(sources)) as advance:
                truth_table = tables.load_table(truth, options)
                advance(1)
                drafted, settled_truth, settled = read_tables(
                    truth_table, sources, settings, options, allow_missing, Path(scratch), advance
                )
                doubt = truth_table.doubt
                del truth_table
        digests = digests_of(settled_truth.files)
        drafted.rules.id = benchmark or _benchmark_id(truth, drafted, digests)
        require_name(drafted.rules.id)
        found = find_ledger(folder)
        with Store(found, passphrase=passphrase) if found else init(folder) as store:
            notes = [] if found else [f"Created a ledger in {store.folder}."]
            answers = answers_in(drafted.rules, drafted.items, settled_truth, digests)
            check_twins(store, drafted.rules, answers, public=True)
            if not yes:
                _require_private(store)
            notes += drafted.notes
            notes += _publish_once(store, drafted, settled_truth, digests)
            notes += [doubt] if doubt else []  # it bears on models that are added later too
            notes += _submit(store, drafted, settled)
            board = leaderboard(store, drafted.rules.id)
            if out is not None:
                export(store, board.benchmark, out)
            out, notes = None if out is None else str(out), list(dict.fromkeys(notes))
            return Evaluation(
                benchmark=board.benchmark,
                metric=board.metric,
                rows=board.rows,
                leaderboard=board,
                ledger=str(store.folder),
                key=store.key,
                out=out,
                notes=notes,
            )


def _require_private(store: Store) -> None:
    blind = [rules.id for entry in store.database.publications() if (rules := entry.body.rules).visibility != "public"]
    if blind or is_served(store.folder):
        why = f"holds the blind benchmark {blind[0]}" if blind else "is served to others"
        raise Unconfirmed(
            f"this makes the truth and the predictions public in {store.folder}, which {why}",
            "Make them public there? It cannot be undone.",
            "Use a ledger of its own, with --ledger DIR.",
        )


def _publish_once(store: Store, drafted: Draft, truth: Settled, digests: dict[str, str]) -> list[str]:
    benchmark, notes = drafted.rules.id, []
    if store.database.state_for(subject_of(benchmark)) is None:
        notes += publish_draft(store, drafted).notes
    state = store.state_for(benchmark)
    same_truth = not state.truths or data_digests(store, state.truths[-1].body.commitment) == digests
    if state.rules != drafted.rules or not same_truth:
        raise Refused("duplicate-publication", f"{benchmark} has other rules or another truth", "Choose another --id.")
    if not state.truths:
        notes += seal_settled_truth(store, state, drafted.items, truth, None).notes
    return notes


def _submit(store: Store, drafted: Draft, settled: dict[str, Settled]) -> list[str]:
    benchmark, notes = drafted.rules.id, []
    for name in settled:
        current = store.state_for(benchmark, name).current.get(name)
        if not current or data_digests(store, current.commitment) != digests_of(settled[name].files):
            would_accept(store, benchmark, name)
            prepared = prepare(settled[name], drafted.rules)
            submitted = commit_prepared(store, store.state_for(benchmark), drafted.items, prepared, name)
            notes += [f"{name}: {note}" for note in submitted.notes]
            if current:
                notes.append(f"{name} replaces the earlier model of that name. To keep both ranked, give --name.")
    settled.clear()
    return notes + score(store, benchmark).notes


def _by_name(predictions: Mapping[str, TableSource] | Iterable[PathLike] | PathLike) -> dict[str, TableSource]:
    if isinstance(predictions, Mapping):
        named = dict(predictions)
    else:
        alone = isinstance(predictions, (str, os.PathLike)) or hasattr(predictions, "shape")
        given: list[Any] = [predictions] if alone or not isinstance(predictions, Iterable) else list(predictions)
        if not all(isinstance(each, (str, os.PathLike)) for each in given):
            raise BadInput(Problem("predictions in memory need a name", remedy='Pass them as {"my-model": table}.'))
        paths = [Path(each).absolute() for each in given]
        stems = [_as_name(path.stem.removesuffix(".nii")) for path in paths]
        names = [
            stem if stems.count(stem) == 1 else _as_name(f"{path.parent.name}-{path.stem}")
            for stem, path in zip(stems, paths, strict=True)
        ]
        named = dict(zip(names, given, strict=True))
        if len(named) != len(paths):
            raise BadInput(Problem("two files would get the same name", remedy="Name each with --name."))
    if not named:
        raise BadInput("there are no predictions")
    for name in named:
        require_name(name)
    return named


def _as_name(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", plain).strip("._-")[:100]
    return name or f"model-{sha256_hex(os.fsencode(text))[:6]}"


def _benchmark_id(truth: TableSource, drafted: Draft, digests: dict[str, str]) -> str:
    stem = _as_name(Path(truth).stem) if isinstance(truth, (str, os.PathLike)) else "truth"
    return f"{stem}-{sha256_hex(canonical_json([drafted.rules, digests]))[:10]}"
