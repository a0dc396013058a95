import numpy as np
import pytest

from evalledger.schemas.errors import Malformed
from evalledger.verify.tasks.arrays import CODES, decode_array, encode_array
from evalledger.verify.tasks.classification import review
from evalledger.verify.tasks.classification.probabilities import Probabilities
from evalledger.verify.tasks.classification.settings import Review
from evalledger.verify.tasks.interface import Candidate
from support import cellreview
from support.metric_oracles import close
from support.scored_tables import files, measure, scorer

QUICK = Review(budgets=[0.1], repeats=10)


@pytest.mark.parametrize("kept_positions", [0, review._KEPT_POSITIONS])
def test_the_published_cellreview_results(kept_positions, monkeypatch):
    monkeypatch.setattr(review, "_KEPT_POSITIONS", kept_positions)
    _, classes, labels, p = cellreview.rows()
    found, published = (
        measure({"label": labels}, {"probabilities": p}, None, classes, review=Review()),
        cellreview.published(),
    )
    free_text = {"status": "", "quantiles_interpretation": ""}
    assert found.review | free_text == close(published["review"] | free_text)
    for name in ("accuracy", "macro_f1", "recall_per_class", "support_per_class", "f1_per_class", "confusion_matrix"):
        assert found.metrics[name] == close(published["classification"][name])


def test_the_uncertainty_of_real_scores():
    rows = cellreview.published()["real_scores"]
    found = review.uncertainties(Probabilities(np.array([row["scores"] for row in rows]), np.ones(len(rows))))
    assert found.tolist() == pytest.approx([row["uncertainty"] for row in rows], rel=1e-12, abs=0)


def test_budgets_are_exact_decimals_in_the_order_given():
    asked = Review(budgets=[1, 0.07, 1e-9, 0.07], repeats=5, seed=2**53)
    found = measure({"label": [0] * 100}, {"probabilities": [[1, 0]] * 100}, None, 2, review=asked).review
    assert [budget["n_reviewed"] for budget in found["budgets"]] == [100, 7, 1, 7]
    first = found["budgets"][0]
    assert (
        first["lift_vs_random_mean"] is first["random"]["error_recall"] is first["uncertainty"]["error_recall"] is None
    )
    assert found["random_seed"] == str(2**53)


SCORES = [[0.7, 0.3], [0.3 + 1e-14, 0.7 - 1e-14], [0.7, 0.3], [0.9, 0.1], [0, 1], [1, 0], [0.5, 0.5]]


def score_with(queue):
    judge = scorer({"label": [0] * 7, "excluded": [0] * 6 + [1]}, None, 2, review=QUICK)
    attachments = {} if queue is None else {"queue.npy": encode_array(np.array(queue), CODES)}
    return judge.score(Candidate(files(probabilities=SCORES), attachments=attachments))


@pytest.mark.parametrize(("given", "found"), [(None, 1), ([0, 1, 2, 3, 4, 5], 0), ([0, 2, 1, 3, 4, 5], 0)])
def test_a_recorded_queue_is_used_if_only_last_bits_differ(given, found):
    scored = score_with(given)
    assert decode_array(scored.attachments["queue.npy"], CODES, (6,), "").tolist() == (given or [1, 0, 2, 3, 4, 5])
    assert scored.measurement.review["budgets"][0]["uncertainty"]["errors_found"] == found


@pytest.mark.parametrize(
    "queue",
    [
        pytest.param([1, 0, 3, 2, 4, 5], id="less uncertain first"),
        pytest.param([1, 2, 0, 3, 4, 5], id="equal scores"),
        pytest.param([2, 1, 0, 3, 4, 5], id="equal scores, not adjacent"),
        pytest.param([1, 0, 2, 3, 5, 4], id="certain rows"),
        pytest.param([1, 0, 0, 3, 4, 5], id="repeated"),
        pytest.param([6, 1, 0, 2, 3, 4], id="excluded"),
        pytest.param([1, 0, 2, 3, 4, -1], id="negative"),
        pytest.param([1, 0, 2, 3, 4], id="short"),
    ],
)
def test_any_other_queue_is_malformed(queue):
    with pytest.raises(Malformed, match=r"queue\.npy"):
        score_with(queue)


def test_small_steps_do_not_add_up_to_a_large_one():
    p = 0.1 + np.arange(10) * 7e-14
    probabilities = Probabilities(np.stack((p, 1 - p), axis=1), np.ones(10))
    assert review.first_misplaced(np.arange(10), review.uncertainties(probabilities), probabilities) == 3
