"""Task `classification`: one label an item, predicted outright or as a probability for each class."""

import numpy as np

from evalledger.schemas.errors import Malformed
from evalledger.schemas.manifest import Rules
from evalledger.verify.items import Items
from evalledger.verify.scoring.arrays import CODES, VALUES, decode_array, encode_array
from evalledger.verify.scoring.numeric import Flags, Integers
from evalledger.verify.scoring.tables import confusion
from evalledger.verify.scoring.tables.classified import Classified
from evalledger.verify.scoring.tables.measuring import ScoredRows, phases, primary_metric
from evalledger.verify.scoring.tables.probabilities import Probabilities
from evalledger.verify.scoring.tables.review import Reviewer, first_misplaced, review_queue, uncertainties
from evalledger.verify.scoring.tables.settled import SettledTable, read_truth, refuse_unknown
from evalledger.verify.scoring.task import CORRELATION, LOSS, SHARE, Candidate, Files, MetricTraits, Scored, Task
from evalledger.verify.scoring.v1.classified import ClassifiedAsGiven

QUEUE = "queue.npy"

METRICS = {
    "accuracy": MetricTraits(higher_is_better=True, failure_value=0.0, span=SHARE),
    "macro_f1": MetricTraits(higher_is_better=True, failure_value=0.0, span=SHARE),
    "balanced_accuracy": MetricTraits(higher_is_better=True, failure_value=0.0, span=SHARE),
    "mcc": MetricTraits(higher_is_better=True, failure_value=-1.0, span=CORRELATION),
    "log_loss": MetricTraits(higher_is_better=False, failure_value=36.04365338911715, span=LOSS),  # at the clip
    "brier": MetricTraits(higher_is_better=False, failure_value=2.0, span=LOSS),
    "roc_auc": MetricTraits(higher_is_better=True, failure_value=0.0, span=SHARE),
    "average_precision": MetricTraits(higher_is_better=True, failure_value=0.0, span=SHARE),
    "ece": MetricTraits(higher_is_better=False, failure_value=1.0, span=SHARE),
}


def needs_probabilities(rules: Rules) -> bool:
    return rules.review is not None or primary_metric(rules, METRICS).name not in confusion.METRICS


class ClassificationScorer:
    def __init__(self, rules: Rules, items: Items, truth: Files) -> None:
        self._rules, self._items, self._classes = rules, items, _classes(rules)
        table, layout = read_truth(rules, truth, len(items), "label.npy")
        labels = table.codes("label.npy", len(self._classes))
        self._rows = phases(rules, METRICS, items, layout)
        self._labels = {rows: rows.pick(labels) for rows in self._rows.values()}
        self._reviewers = {rows: Reviewer(rules.review, rows.n) for rows in self._labels if rules.review and rows.n}

    def score(self, candidate: Candidate) -> Scored:
        rows = self._rows[candidate.final]
        reviewer = self._reviewers.get(rows)
        refuse_unknown(candidate.attachments, [QUEUE] if reviewer else [])
        answers, missing = _read_predictions(self._rules, self._items, candidate.predictions)
        names = list(METRICS if isinstance(answers, Probabilities) else confusion.METRICS)
        if not rows.n:
            return Scored(rows.measure(None, missing, names))

        classified = self._classified(rows, answers, missing)
        measurement = rows.measure(classified, missing, names)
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

    def _classified(self, rows: ScoredRows, answers: Integers | Probabilities, missing: Flags | None) -> Classified:
        if isinstance(answers, Probabilities):
            probabilities = answers if rows.positions is None else answers.subset(rows.positions)
            predicted = probabilities.most_likely()
        else:
            probabilities, predicted = None, rows.pick(answers)
        if missing is not None:
            predicted = np.where(rows.pick(missing), len(self._classes), predicted)
        kind = ClassifiedAsGiven if self._rules.scorer_version == 1 else Classified
        return kind(self._labels[rows], predicted, len(self._classes), probabilities)


def _classes(rules: Rules) -> list[str]:
    if not rules.classes:
        raise Malformed("the rules list no classes")
    return rules.classes


def _read_predictions(rules: Rules, items: Items, files: Files) -> tuple[Integers | Probabilities, Flags | None]:
    classes = len(_classes(rules))
    if "probabilities.npy" in files:
        table = SettledTable(files, len(items), ["probabilities.npy"], absent="missing.npy")
        given = table.array("probabilities.npy", VALUES, classes)
        return Probabilities.checked(given, rules.probability_tolerance or 0.0, table.absent), table.absent
    if needs_probabilities(rules):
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


def _check_predictions(rules: Rules, items: Items, files: Files) -> None:
    _read_predictions(rules, items, files)


TASK = Task("table", METRICS, ClassificationScorer, _check_predictions)
