from itertools import combinations

import numpy as np
import pytest

from evalledger.schemas.report import Bootstrap, Measurement
from evalledger.verify.stats.v1.paired import compare, simultaneous
from support.metric_oracles import close, resampled_rows
from support.scored_tables import measure_v1 as measure

pytestmark = pytest.mark.filterwarnings("error")


def measured(estimate, replicates, seed="0"):
    listed = None if replicates is None else [None if np.isnan(value) else float(value) for value in replicates]
    return Measurement("m", estimate, None, 1, [], {}, Bootstrap("", 0, seed, 0), replicates=listed)


def test_pairing_separates_what_overlap_cannot():
    source = np.random.default_rng(0)
    errors = source.exponential(size=200)
    worse = errors + source.uniform(0, 0.05, 200)
    a, b = (measure({"value": np.zeros(200)}, {"value": p}, "mae", comparison="paired") for p in (errors, worse))
    differences = [(errors - worse)[rows].mean() for rows in resampled_rows(200, 2000)]
    assert a.ci95[1] > b.ci95[0]
    assert compare(a, b).estimate == close((errors - worse).mean())
    assert compare(a, b).ci95 == close(tuple(np.quantile(differences, [0.025, 0.975])))
    assert simultaneous([a, b, a]).tolist() == [[False, True, False], [True, False, True], [False, True, False]]


@pytest.mark.parametrize("undefined", [0, 0.1])
def test_simultaneous_intervals_follow_the_definition(undefined):
    source = np.random.default_rng(1)
    estimates = source.normal(size=80) * 4
    deviations = source.normal(size=(80, 2000)) * source.uniform(0.5, 2, (80, 1))
    deviations[source.random(deviations.shape) < undefined] = np.nan
    pairs = list(combinations(range(80), 2))
    strays = np.array([abs(deviations[a] - deviations[b]) for a, b in pairs])
    spreads = np.sqrt(np.nanmean(strays**2, axis=1))
    critical = np.quantile(np.nanmax(strays / spreads[:, None], axis=0), 0.95)
    expected = [abs(estimates[a] - estimates[b]) > critical * s for (a, b), s in zip(pairs, spreads, strict=True)]
    found = simultaneous([measured(e, e + d) for e, d in zip(estimates, deviations, strict=True)])
    assert [found[pair] for pair in pairs] == expected
    assert 0 < sum(expected) < len(pairs)


def test_equal_models_are_seldom_separated():
    source, n = np.random.default_rng(2), 150
    weights = np.array([np.bincount(rows, minlength=n) for rows in resampled_rows(n, 300)]) / n
    fields = (source.normal(size=(8, n)) for _ in range(300))
    alarms = [simultaneous([measured(row.mean(), weights @ row) for row in field]).any() for field in fields]
    assert 0.02 <= np.mean(alarms) <= 0.1


def test_rounding_errors_separate_nothing():
    replicates = np.random.default_rng(3).normal(size=100)
    assert not simultaneous([measured(0.3, replicates), measured(0.1 + 0.2, replicates + 5e-17)]).any()
    assert simultaneous([measured(0.0, replicates), measured(1e-6, replicates + 1e-6)])[0, 1]


def test_absent_and_foreign_replicates():
    whole, bare = measured(1.0, [1, 2]), measured(50.0, None)
    assert compare(whole, bare) == (-49, None, None)
    assert compare(whole, measured(None, None)) == (None, None, None)
    assert not simultaneous([whole, bare, measured(None, None)]).any()
    assert simultaneous([]).shape == (0, 0)
    with pytest.raises(ValueError, match="same resamples"):
        compare(whole, measured(1.0, [1, 2], seed="1"))
