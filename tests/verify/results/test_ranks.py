import msgspec
import numpy as np
import pytest
from scipy import stats

from evalledger.verify.common.json_diff import differences
from evalledger.verify.results import ranks as ranking
from evalledger.verify.results.tolerance import relative_keys
from support.scored_tables import benchmark, measure, noisy_classifier

pytestmark = pytest.mark.filterwarnings("error")


def contest(truth, predictions, metric, classes=None, *, paired=True, **settings):
    """The places, and the comparison of the first two. `predictions` are given best first."""
    rules = benchmark(1, metric, classes, **settings)[0]
    field = [measure(truth, each, metric, classes, **settings) for each in predictions]
    places = ranking.places(rules, [(each.estimate, each.ci95) for each in field], field if paired else ())
    return places, ranking.compare(rules, *field[:2])


def duel(n, wins, losses, metric="accuracy", **settings):
    truth, row = np.arange(n) % 2, np.arange(n)
    both_wrong = row >= max(wins + losses, 0.8 * n)
    wrong = [both_wrong | ((wins <= row) & (row < wins + losses)), both_wrong | (row < wins)]
    return contest({"label": truth}, [{"label": truth ^ each} for each in wrong], metric, 2, **settings)


def bands(places):
    return [place.band for place in places]


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "balanced_accuracy"])
@pytest.mark.parametrize(
    ("n", "wins", "clear"), [(4, 4, False), (100, 1, False), (5000, 3, False), (5000, 60, True), (100_000, 60, True)]
)
def test_a_lead_is_clear_when_the_wins_are_many(metric, n, wins, clear):
    places, difference = duel(n, wins, 0, metric)
    assert bands(places) == [1, 1 + clear]
    assert places[0].rank_range == (1, 2 - clear)
    assert (difference.ci95[0] > 0) == (difference.p_value < 0.05) == clear
    assert difference.ci95[0] <= difference.estimate <= difference.ci95[1]


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_four_items_give_no_lead_before_the_reveal_either(metric):
    assert bands(duel(4, 4, 0, metric, paired=False)[0]) == [1, 1]


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (6, 0), (9, 2), (12, 3), (7, 7), (60, 40), (61, 39), (900, 800)])
def test_accuracy_gets_mcnemars_exact_test(wins, losses):
    places, difference = duel(3000, wins, losses)
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert difference.p_value == pytest.approx(expected, rel=1e-11)
    assert (bands(places) == [1, 2]) == (difference.ci95[0] > 0) == (expected < 0.05)


def test_a_mean_gets_about_the_paired_t_interval():
    source = np.random.default_rng(0)
    errors = 1 + source.exponential(size=200)
    worse = errors + source.normal(0.05, 0.2, 200)
    places, difference = contest({"value": np.zeros(200)}, [{"value": errors}, {"value": worse}], "mae")
    expected = stats.ttest_rel(errors, worse).confidence_interval()
    assert bands(places) == [1, 2]
    assert difference.ci95 == pytest.approx(tuple(expected), abs=0.05 * (expected.high - expected.low))


@pytest.mark.parametrize("metric", ["rmse", "mae", "r2"])
def test_one_wild_answer_in_last_place_does_not_join_the_bands(metric):
    y, noise = np.random.default_rng(0).normal(size=(2, 300))
    field = [{"value": y + noise / 10}, {"value": y + noise}, {"value": np.r_[1e50, (y + 2 * noise)[1:]]}]
    assert bands(contest({"value": y}, field, metric)[0]) == [1, 2, 3]


def test_a_band_ends_only_where_every_pair_across_is_separated():
    assert ranking.runs(5, lambda *pair: pair not in {(0, 2), (3, 4)}) == [1, 1, 1, 2, 2]


def test_a_paired_report_stays_small():
    for n in (32_768, 100_000):
        labels = np.arange(n) % 2
        assert len(msgspec.json.encode(measure({"label": labels}, {"label": labels}, "accuracy", 2))) < 7_000


@pytest.mark.parametrize("metric", ["log_loss", "brier", "ece"])
@pytest.mark.parametrize("doubt", [1, 1e-7])
def test_scaling_probabilities_gains_nothing(metric, doubt):
    labels, p = noisy_classifier(np.random.default_rng(0), 300, 3)
    p = doubt * p + (1 - doubt) * np.eye(3)[labels]
    field = [{"probabilities": p * factor} for factor in (1 + 9e-9, 1, 1 - 9e-9)]
    for order in (field, field[::-1]):
        assert [place[:2] for place in contest({"label": labels}, order, metric, 3)[0]] == [(1, 1)] * 3


@pytest.mark.parametrize(("version", "ranks"), [(1, [1, 1]), (2, [1, 2])])
def test_tiny_errors_tie_only_under_version_1(version, ranks):
    field = [{"value": np.full(8, error)} for error in (9e-14, 2e-12)]
    places, _ = contest({"value": np.zeros(8)}, field, "rmse", version=version)
    assert [place.rank for place in places] == ranks


def test_rounding_errors_near_zero_tie_on_a_fixed_scale():
    places = ranking.places(benchmark(1, "r2")[0], [(2e-16, None), (-1e-16, None)])
    assert [place.rank for place in places] == [1, 1]


@pytest.mark.parametrize(("metric", "version", "caught"), [("rmse", 2, 3), ("rmse", 1, 0), ("r2", 2, 1)])
def test_an_audit_holds_a_tiny_loss_to_its_own_size(metric, version, caught):
    true, forged = ({"estimate": x, "ci95": [0.0, x], "metrics": {"mae": x, "r2": x}} for x in (9e-13, 9e-14))
    relative = relative_keys(benchmark(1, metric, version=version)[0])
    assert len(list(differences(true, forged, relative=relative))) == caught
