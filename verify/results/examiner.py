"""Open a benchmark's commitments and score its submissions. The writer and the audit share this code."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec

from evalledger.commitments.canonical import as_record, parse_json
from evalledger.schemas.entries import OPERATOR, Score, Summary
from evalledger.schemas.errors import BadInput, Malformed
from evalledger.schemas.models import Declaration, ModelCard
from evalledger.schemas.opening import Role
from evalledger.schemas.report import Preflight, Report
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.common.json_input import MAX_CONTRACT_BYTES
from evalledger.verify.lifecycle.state import BenchmarkState, SubmissionState
from evalledger.verify.record.artifacts import (
    CARD,
    DECLARATION,
    MAX_SCORED_FILE_BYTES,
    REPORT,
    Committed,
    Material,
    read_artifact,
)
from evalledger.verify.results.preflight import parse_card, preflight, provenance
from evalledger.verify.tasks.interface import Candidate, Files, RunnerFor, Scorer, Task
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import task_label, task_of

REGION_RESULTS = "region_results.json"
MAX_DECLARATION_BYTES = 1 << 16


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """A submission's committed files, with its declaration and model card parsed."""

    files: Committed
    declaration: Declaration
    card_bytes: bytes | None
    card: ModelCard | None


class FullReport(NamedTuple):
    report: Report
    attachments: Files


class Examiner:
    """Reads and scores one benchmark's committed files.

    Raises `Refused` for a file that is missing or altered, and `Malformed` for one that no honest writer makes.
    """

    def __init__(self, state: BenchmarkState, material: Material, runners: RunnerFor | None = None) -> None:
        self.state, self.rules, self.material, self._runners = state, state.rules, material, runners
        self._scorers: dict[int, Scorer] = {}
        self._lock = threading.Lock()

    @cached_property
    def task(self) -> Task:
        return task_of(self.rules).with_runners(self._runners)

    @cached_property
    def items(self) -> Items:
        return Items(read_artifact(self.material, self.rules.items, "the list of items") if self.rules.items else b"")

    @cached_property
    def manifest_bytes(self) -> bytes | None:
        digest = self.state.publication.body.manifest
        return None if digest is None else read_artifact(self.material, digest, "the manifest")

    def truth(self, version: int) -> Committed:
        files = self.open(self.state.truths[version - 1].body.commitment, "truth", OPERATOR)
        files.require_only(DECLARATION)
        declaration = _decode(files, DECLARATION, Declaration, MAX_DECLARATION_BYTES)
        if declaration.observed or declaration.run:
            raise Malformed("a truth declares no model")
        return files

    def scorer(self, version: int) -> Scorer:
        """The scorer for a version of the truth, which is read once however many submissions are scored."""
        with self._lock:
            if version not in self._scorers:
                truth = self.truth(version)
                scorer = self.task.scorer(self.rules, self.items, truth.data)
                truth.check_unread()
                self._scorers[version] = scorer
            return self._scorers[version]

    def check_truth(self, version: int) -> None:
        if not self.task.is_scored:
            self.truth(version).check_unread()
        else:
            self.scorer(version)

    def predictions(self, submission: SubmissionState) -> Predictions:
        files = self.open(submission.commitment, "predictions", submission.author)
        files.require_only(DECLARATION, CARD)
        declaration = _decode(files, DECLARATION, Declaration, MAX_DECLARATION_BYTES)
        card_bytes = files.document(CARD, MAX_CONTRACT_BYTES) if CARD in files else None
        try:
            card = None if card_bytes is None else parse_card(card_bytes)
        except BadInput as error:
            raise Malformed(f"the model card is not valid: {error}") from error
        _check_declaration(declaration, card_bytes)
        return Predictions(files=files, declaration=declaration, card_bytes=card_bytes, card=card)

    def check_predictions(self, submission: SubmissionState) -> None:
        """Validate a submission's files as far as that is possible without the truth."""
        files = self.predictions(submission).files
        if submission.failure is not None:
            if files.data:
                raise Malformed("a failed submission holds predictions")
        elif self.task.is_scored:
            self.task.check_predictions(self.rules, self.items, files.data)
        files.check_unread()

    def versions_unscored(self, submission: SubmissionState, time: str) -> list[int]:
        """The versions of the truth under which a final score is due and not recorded."""
        if not self.task.is_scored or not (submission.scorable and self.state.scores_are_final(time)):
            return []
        return [version for version in range(1, len(self.state.truths) + 1) if not submission.score_for(version, True)]

    def report_files(self, score: Score) -> Committed:
        files = self.open(score.commitment, "report", OPERATOR)
        files.require_only(REPORT)
        return files

    def recorded_report(self, score: Score) -> FullReport:
        files = self.report_files(score)
        return FullReport(decode_report(files), dict(files.data))

    def compute_report(
        self,
        submission: SubmissionState,
        truth_version: int,
        *,
        final: bool,
        attachments: Files | None = None,
        tell: Callable[[list[str]], None] | None = None,
    ) -> FullReport:
        """`tell` is given the scorer's notes, which may quote the truth."""
        attachments = attachments or {}
        given = self.predictions(submission)
        origin = provenance(
            card_bytes=given.card_bytes,
            manifest_bytes=self.manifest_bytes,
            observed=given.declaration.observed,
            region_results=attachments.get(REGION_RESULTS),
        )
        scored = self.scorer(truth_version).score(Candidate(given.files.data, final, attachments, given.card, origin))
        given.files.check_unread()
        if tell:
            tell(scored.notes)
        checks = preflight_of(self.rules, given.card, given.declaration)
        reasons = [*model_reasons(self.rules, checks), *scored.reasons]
        if scored.measurement.failures and not task_of(self.rules).ranks_partial:
            reasons.append("failures")
        report = Report(
            **msgspec.structs.asdict(scored.measurement),
            rank_eligible=not reasons,
            reasons=reasons,
            preflight=checks,
            provenance=origin,
        )
        return FullReport(report, scored.attachments)

    def open(self, commitment: str, role: Role, author: str) -> Committed:
        return Committed(self.material, commitment, role=role, publication=self.state.publication_hash, author=author)


def summary_of(report: Report) -> Summary:
    return Summary(report.estimate, report.ci95, report.n, len(report.failures), report.rank_eligible)


def encode_document(document: Report | Declaration) -> bytes:
    return msgspec.json.encode(document)


def preflight_of(rules: Rules, card: ModelCard | None, declaration: Declaration) -> Preflight | None:
    if card is None or declaration.observed is None:
        return None
    return preflight(
        card,
        declaration.observed,
        task=task_label(rules),
        evaluation_data=rules.evaluation_data or (),
        development_truth=rules.development_truth,
    )


def model_reasons(rules: Rules, checks: Preflight | None) -> list[str]:
    """The reasons for which a model card, or the lack of one, bars a submission from ranking."""
    if checks is not None:
        return [f"preflight:{check.name}" for check in checks.checks if not check.ok]
    return ["no-model-card"] if rules.evaluation_data is not None or rules.development_truth else []


def _check_declaration(declaration: Declaration, card_bytes: bytes | None) -> None:
    if (card_bytes is None) != (declaration.observed is None):
        raise Malformed("a model card and its observed hashes go together")
    if (run := declaration.run) is not None:
        known = provenance(
            card_bytes=card_bytes, manifest_bytes=None, observed=declaration.observed, region_results=None
        )
        hashes = ("checkpoint_sha256", "inference_script_sha256", "inference_config_sha256")
        if any(getattr(run, name) != getattr(known, name) for name in hashes):
            raise Malformed("the run receipt is for another model than the card")


def decode_report(files: Committed, limit: int = MAX_SCORED_FILE_BYTES) -> Report:
    return _decode(files, REPORT, Report, limit)


def _decode[T](files: Committed, path: str, record: type[T], limit: int) -> T:
    return as_record(parse_json(files.document(path, limit), utf8_only=True), record, f"{path} is not valid: ")
