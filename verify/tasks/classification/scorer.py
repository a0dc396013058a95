"""The scorer of task `classification`."""

from typing import NamedTuple

import numpy as np

from evalledger.schemas.errors import Malformed
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.stats.numeric import Flags, Floats, Integers
from evalledger.verify.tasks.arrays import CODES, VALUES, decode_array, encode_array
from evalledger.verify.tasks.classification.classified import Classified
from evalledger.verify.tasks.classification.probabilities import Probabilities
from evalledger.verify.tasks.classification.review import Reviewer, first_misplaced, review_queue, uncertainties
from evalledger.verify.tasks.classification.settings import (
    METRICS,
    OF_LABELS,
    OF_POSITIVE,
    OF_RANKS,
    V1_METRICS,
    Settings,
    columns_of,
    top_k,
)
from evalledger.verify.tasks.classification.v1 import ClassifiedAsGiven
from evalledger.verify.tasks.interface import (
    Candidate,
    Files,
    Scored,
    settings_of,
)
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.tables.rows import ScoredRows, phases, primary_metric
from evalledger.verify.tasks.tables.scored_label import ScoredLabel, with_worst
from evalledger.verify.tasks.tables.settled import SettledTable, read_truth, refuse_unknown

QUEUE = "queue.npy"


class RawScores(NamedTuple):
    """Of the positive class of two. Only their order means anything."""

    values: Floats


type Answers = Integers | Probabilities | RawScores


class ClassificationScorer:
    def __init__(self, rules: Rules, items: Items, truth: Files) -> None:
        settings = settings_of(rules, Settings)
        self._rules, self._items, self._classes = rules, items, settings.classes or []
        self._positive = None if settings.positive_class is None else self._classes.index(settings.positive_class)
        table, layout = read_truth(rules, columns_of(rules), truth, len(items))
        labels = table.codes("label.npy", len(self._classes))
        self._rows = phases(rules, METRICS, items, layout)
        self._labels = {rows: rows.pick(labels) for rows in self._rows.values()}
        self._reviewers = {
            rows: Reviewer(settings.review, rows.n) for rows in self._labels if settings.review and rows.n
        }

    def score(self, candidate: Candidate) -> Scored:
        rows = self._rows[candidate.final]
        reviewer = self._reviewers.get(rows)
        refuse_unknown(candidate.attachments, [QUEUE] if reviewer else [])
        answers, missing = read_predictions(self._rules, self._items, candidate.predictions)
        names = self._metrics_of(answers)
        if not rows.n:
            return Scored(rows.measure(None, missing, names))
        if isinstance(answers, RawScores):
            return Scored(rows.measure(self._scored_label(rows, answers, missing), missing, names))

        classified = rows.weighted(self._classified(rows, answers, missing))
        measurement = rows.measure_weighted(classified, missing, names)
        measurement.metrics |= classified.matrix.by_class(self._classes)
        if classified.probabilities is None:
            return Scored(measurement)
        measurement.rescaled_rows = int(np.count_nonzero(classified.probabilities.divisors != 1))
        if reviewer is None:
            return Scored(measurement)
        queue = _queue(rows, classified.probabilities, candidate.attachments.get(QUEUE))
        measurement.review = reviewer.summary(queue, classified.truth != classified.predicted)
        return Scored(
            measurement, {QUEUE: encode_array(queue if rows.positions is None else rows.positions[queue], CODES)}
        )

    def _metrics_of(self, answers: Answers) -> list[str]:
        if isinstance(answers, RawScores):
            return list(OF_RANKS)
        listed = V1_METRICS if self._rules.rules_version == 1 else METRICS
        return [
            name
            for name in dict.fromkeys([*listed, primary_metric(self._rules, METRICS).name])
            if (name in OF_LABELS or isinstance(answers, Probabilities))
            and (name not in OF_POSITIVE or self._positive is not None)
            and (top_k(name) or 0) < len(self._classes)
        ]

    def _scored_label(self, rows: ScoredRows, answers: RawScores, missing: Flags | None) -> ScoredLabel:
        truth = self._labels[rows] == self._positive
        scores = with_worst(rows.pick(answers.values), truth, None if missing is None else rows.pick(missing))
        return ScoredLabel(truth=truth, scores=scores, missing_is_wrong=rows.missing_is_wrong)

    def _classified(self, rows: ScoredRows, answers: Integers | Probabilities, missing: Flags | None) -> Classified:
        if isinstance(answers, Probabilities):
            probabilities = answers if rows.positions is None else answers.subset(rows.positions)
            predicted = probabilities.most_likely()
        else:
            probabilities, predicted = None, rows.pick(answers)
        if missing is not None:
            predicted = np.where(rows.pick(missing), len(self._classes), predicted)
        kind = ClassifiedAsGiven if self._rules.rules_version == 1 else Classified
        return kind(
            truth=self._labels[rows],
            predicted=predicted,
            classes=len(self._classes),
            probabilities=probabilities,
            positive=self._positive,
            missing_is_wrong=rows.missing_is_wrong,
        )


def read_predictions(rules: Rules, items: Items, files: Files) -> tuple[Answers, Flags | None]:
    columns = columns_of(rules)
    classes = len(columns.classes or ())
    if "probabilities.npy" in files:
        table = SettledTable(files, len(items), ["probabilities.npy"], absent="missing.npy")
        given = table.array("probabilities.npy", VALUES, classes)
        return Probabilities.checked(given, columns.probability_tolerance, table.absent), table.absent
    if "scores.npy" in files and columns.takes_scores:
        table = SettledTable(files, len(items), ["scores.npy"], absent="missing.npy")
        return RawScores(table.values("scores.npy")), table.absent
    if columns.probabilities_needed_by:
        raise Malformed("probabilities.npy is missing, and these rules need a probability for each class")
    table = SettledTable(files, len(items), ["label.npy"], absent="missing.npy")
    return table.codes("label.npy", classes), table.absent


def _queue(rows: ScoredRows, probabilities: Probabilities, recorded: bytes | None) -> Integers:
    """Indices into the scored rows. A recorded queue holds positions among all items, and is kept if it is right."""
    uncertainty = uncertainties(probabilities)
    if recorded is None:
        return review_queue(uncertainty)
    listed = decode_array(recorded, CODES, (rows.n,), QUEUE)
    if not np.array_equal(np.sort(listed), np.arange(rows.n) if rows.positions is None else rows.positions):
        raise Malformed(f"{QUEUE} does not list each scored item once")
    queue = listed if rows.positions is None else np.searchsorted(rows.positions, listed)
    if (place := first_misplaced(queue, uncertainty, probabilities)) is not None:
        raise Malformed(f"{QUEUE} is out of order at place {place + 1}")
    return queue
