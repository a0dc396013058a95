"""Label metrics that are functions of per-row sums: those of the positive class, and the quadratic kappa."""

import numpy as np

from evalledger.verify.stats.numeric import Floats, Integers, ratio
from evalledger.verify.tasks.tables.item_sums import ItemSums


def of_positive(truth: Integers, predicted: Integers, classes: int, positive: int) -> ItemSums:
    """The terms are the true positives, the positives and the flagged rows. A missing row is flagged wrongly."""
    is_positive = truth == positive
    flagged = np.where(predicted == classes, ~is_positive, predicted == positive)
    return ItemSums(
        terms=[flags.astype(np.float64) for flags in (is_positive & flagged, is_positive, flagged)],
        metrics={
            "f1": lambda sums: np.nan_to_num(ratio(2 * sums[0], sums[1] + sums[2])),
            "precision": lambda sums: np.nan_to_num(ratio(sums[0], sums[2])),
            "recall": lambda sums: ratio(sums[0], sums[1]),
        },
    )


def of_distances(truth: Integers, predicted: Integers, classes: int) -> ItemSums:
    """Classes lie one apart, in their declared order. A missing row is predicted as the class furthest from its own."""
    if (missing := predicted == classes).any():
        predicted = np.where(missing, np.where(2 * truth >= classes - 1, 0, classes - 1), predicted)
    centre = float(np.rint(truth.mean()))  # whole, so that sums stay exact, and near, so that little cancels
    x, y = truth - centre, predicted - centre

    def kappa(sums: Floats) -> Floats:
        rows, sum_x, sum_y, squares, distances = sums
        by_chance = squares - 2 * sum_x * ratio(sum_y, rows)
        return 1 - ratio(distances, np.where(by_chance > 1e-9 * squares, by_chance, 0))

    return ItemSums(terms=[np.ones(len(x)), x, y, x * x + y * y, np.square(x - y)], metrics={"quadratic_kappa": kappa})
