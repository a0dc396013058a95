"""The review queue: how many errors a reviewer finds by checking the least certain items first."""

import math
import threading
from fractions import Fraction
from typing import Any

import numpy as np

from evalledger.schemas.primitives import MAX_SAFE_INTEGER
from evalledger.verify.common.parallel import threaded
from evalledger.verify.stats.draws import generator, linear_quantile
from evalledger.verify.stats.numeric import Flags, Floats, Integers, row_blocks, stable_order
from evalledger.verify.tasks.classification.probabilities import Probabilities
from evalledger.verify.tasks.classification.settings import Review

_AGREEMENT = 1e-12
_KEPT_POSITIONS = 1 << 24
_QUANTILES = {"q025": 0.025, "q50": 0.5, "q975": 0.975}


def uncertainties(probabilities: Probabilities) -> Floats:
    def entropies(rows: slice) -> Floats:
        block = probabilities.block(rows)
        return np.asarray(-(block * np.log(block + (block == 0))).sum(axis=1))

    n, classes = len(probabilities), probabilities.classes
    entropy = np.concatenate(threaded(entropies, row_blocks(n, classes), size=n * classes))
    return np.asarray(np.clip(entropy / math.log(classes), 0, 1))


def review_queue(uncertainty: Floats) -> Integers:
    """Rows from the most uncertain down. Rows are in id order, and so are ties."""
    order = np.argsort(-uncertainty)
    descending = uncertainty[order]
    places = np.zeros(len(order), dtype=np.int32)
    places[order[1:]] = np.cumsum(descending[1:] != descending[:-1])
    return stable_order(places)


def first_misplaced(queue: Integers, uncertainty: Floats, probabilities: Probabilities) -> int | None:
    """The first place in `queue`, a permutation of the rows, that no CPU's logarithm could explain."""
    if np.array_equal(queue, review_queue(uncertainty)):
        return None
    listed = uncertainty[queue]
    # The term of a probability just above 1 cancels the others, and subnormal terms have few digits.
    excess = probabilities.of_class(probabilities.most_likely())[queue] - 1
    slack = _AGREEMENT * np.maximum(listed, excess) + 1e-300
    misplaced = listed - slack > np.minimum.accumulate(listed + slack * (excess > 0))

    by_value = review_queue(listed)
    tied = listed[by_value[1:]] == listed[by_value[:-1]]
    places = np.union1d(by_value[1:][tied], by_value[:-1][tied])
    if len(places):
        scores = probabilities.block(queue[places]) + 0.0
        scores[((scores == 0) | (scores == 1)).all(axis=1)] = 0  # these need no logarithm, so all of them tie
        _, kinds = np.unique(scores.view(f"V{8 * probabilities.classes}").ravel(), return_inverse=True)
        order = stable_order(kinds)
        kinds, places = kinds[order], places[order]
        misplaced[places[1:][(kinds[1:] == kinds[:-1]) & (queue[places[1:]] < queue[places[:-1]])]] = True
    return int(misplaced.argmax()) if misplaced.any() else None


class Reviewer:
    """Holds queues of `n` rows against random ones. Those are drawn once, if they are small enough to keep."""

    def __init__(self, rules: Review, n: int) -> None:
        self._rules, self._n = rules, n
        self._sizes = [math.ceil(Fraction(repr(fraction)) * n) for fraction in rules.budgets]
        self._ends = sorted(set(self._sizes))
        self._kept: Integers | None = None
        self._keeping = threading.Lock()

    def summary(self, queue: Integers, errors: Flags) -> dict[str, Any]:
        total, by_chance = int(errors.sum()), self._found_by_chance(errors)
        found = np.cumsum(errors[queue[: self._ends[-1]]])
        return {
            "status": "measured",
            "n_images": self._n,
            "total_errors": total,
            "priority": "normalized_entropy",
            "tie_breaker": "image_id_ascending_lexical",
            "priority_uses_reference_labels": False,
            "budget_rounding": "ceil",
            "random_repeats": self._rules.repeats,
            "random_seed": seed if (seed := int(self._rules.seed)) <= MAX_SAFE_INTEGER else self._rules.seed,
            "random_generator": "numpy.default_rng/PCG64",
            "random_sampling": "uniform_permutation_without_replacement_with_nested_budgets",
            "quantiles_interpretation": "The spread of random queues on this one collection, not confidence intervals.",
            "budgets": [
                self._budget(fraction, size, int(found[size - 1]), by_chance[:, self._ends.index(size)], total)
                for fraction, size in zip(self._rules.budgets, self._sizes, strict=True)
            ],
        }

    def _budget(self, fraction: float, size: int, found: int, by_chance: Integers, total: int) -> dict[str, Any]:
        ascending = np.sort(by_chance).astype(np.float64)
        spread = {"mean": float(ascending.mean()), "std": float(ascending.std())}
        spread |= {name: linear_quantile(ascending, share) for name, share in _QUANTILES.items()}
        counts, times = (values.tolist() for values in np.unique(by_chance, return_counts=True))
        frequency = dict(zip(map(str, counts), times, strict=True))
        return {
            "fraction": fraction,
            "n_reviewed": size,
            "actual_fraction": size / self._n,
            "uncertainty": {
                "errors_found": found,
                "error_recall": found / total if total else None,
                "error_precision": found / size,
            },
            "random": {
                "errors_found": {**spread, "min": counts[0], "max": counts[-1], "frequency": frequency},
                "error_recall": {name: value / total for name, value in spread.items()} if total else None,
                "expected_errors_theoretical": size * total / self._n,
            },
            "extra_errors_vs_random_mean": found - spread["mean"],
            "lift_vs_random_mean": found / spread["mean"] if spread["mean"] else None,
        }

    def _found_by_chance(self, errors: Flags) -> Integers:
        """One row a repeat, one column a distinct budget size."""
        repeats, longest, starts = self._rules.repeats, self._ends[-1], [0, *self._ends[:-1]]
        source = generator(str(self._rules.seed))
        if repeats * longest > _KEPT_POSITIONS:
            shuffled = (source.permutation(errors)[None, :longest] for _ in range(repeats))
        else:
            with self._keeping:
                if self._kept is None:
                    self._kept = np.stack(
                        [source.permutation(self._n)[:longest].astype(np.int32) for _ in range(repeats)]
                    )
            kept = self._kept
            shuffled = (errors.take(kept[rows]) for rows in row_blocks(repeats, longest))
        found = [np.add.reduceat(flags, starts, axis=1, dtype=np.int32) for flags in shuffled]
        return np.concatenate(found).cumsum(axis=1)
