"""The quantile scorer, against scoringrules."""

import numpy as np
import pytest
import scoringrules
from hypothesis import given
from hypothesis import strategies as st

from evalledger.schemas.errors import BadInput, Malformed
from evalledger.schemas.primitives import Digest
from evalledger.verify.lifecycle.manifest import Manifest, resolve
from evalledger.verify.tasks.arrays import FLAGS, VALUES, encode_array
from evalledger.verify.tasks.interface import Candidate
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.quantiles.arrays import encode_quantiles
from evalledger.verify.tasks.registry import task_of


def benchmark(n, levels, **settings):
    manifest = Manifest(id="b", task="quantiles", levels=levels, **settings)
    return resolve(manifest, items=Digest("0" * 64, 1), item_count=n), Items.of(f"t{row:05}" for row in range(n))


def measure(observed, quantiles, levels, *, missing=None, weights=None, private=None, final=True):
    rules, items = benchmark(len(observed), levels, weight_column=None if weights is None else "w")
    arrays = {"value": (observed, VALUES), "weight": (weights, VALUES), "private": (private, FLAGS)}
    truth = {f"{name}.npy": encode_array(np.array(a), kind) for name, (a, kind) in arrays.items() if a is not None}
    files = encode_quantiles(np.array(quantiles), np.zeros(len(observed), bool) if missing is None else missing)
    return task_of(rules).scorer(rules, items, truth).score(Candidate(files, final)).measurement


@given(
    st.integers(0, 2**32),
    st.integers(1, 80),
    st.sets(st.integers(1, 999), min_size=1, max_size=25),
    st.sampled_from([1e-9, 1, 1e12]),
    st.booleans(),
    st.booleans(),
)
def test_losses_agree_with_scoringrules(seed, n, steps, scale, weighted, partial):
    random, levels = np.random.default_rng(seed), [step / 1000 for step in sorted(steps)]
    observed = random.normal(size=n).round(1) * scale
    quantiles = np.sort(random.normal(size=(n, len(levels))).round(1), axis=1) * scale
    weights = random.uniform(0.1, 9, n) if weighted else None
    missing = (random.random(n) < 0.3) & partial & (np.arange(n) > 0)
    found = measure(observed, quantiles, levels, missing=missing, weights=weights)

    losses = scoringrules.quantile_score(observed[:, None], quantiles, np.array(levels))
    expected = np.average(losses[~missing], axis=0, weights=weights[~missing] if weighted else None)
    assert found.estimate == pytest.approx(2 * expected.mean(), rel=1e-12, abs=0)
    assert found.metrics["pinball"] == pytest.approx(expected.mean(), rel=1e-12, abs=0)
    assert [each["pinball"] for each in found.metrics["by_level"]] == pytest.approx(expected, rel=1e-12, abs=0)
    assert (found.n, len(found.failures)) == (np.sum(~missing), np.sum(missing))


def test_wis_is_the_weighted_sum_of_interval_scores():
    random = np.random.default_rng(1)
    observed, quantiles = random.normal(size=60), np.sort(random.normal(size=(60, 5)), axis=1)
    outer, inner = (
        alpha / 2 * scoringrules.interval_score(observed, quantiles[:, low], quantiles[:, -1 - low], alpha)
        for low, alpha in enumerate([0.1, 0.5])
    )
    expected = np.mean(np.abs(observed - quantiles[:, 2]) / 2 + outer + inner) / 2.5
    found = measure(observed, quantiles, [0.05, 0.25, 0.5, 0.75, 0.95])
    assert found.estimate == pytest.approx(expected, rel=1e-12)
    assert found.ci95[0] < expected < found.ci95[1]


def test_coverage_counts_the_bounds_as_inside():
    found = measure([0, 1, 3, 4.5], [[1, 2, 3]] * 4, [0.1, 0.5, 0.9]).metrics
    assert (found["interval_coverage_80"], found["ae_median"]) == (0.5, 1.625)
    assert [each["coverage"] for each in found["by_level"]] == [0.5, 0.5, 0.75]


def test_only_the_scored_targets_count_as_left_out():
    given = {"missing": np.array([True, False, True]), "private": [False, False, True]}
    early, final = (measure([1, 2, 3], [[0]] * 3, [0.5], **given, final=final) for final in (False, True))
    assert (early.estimate, early.n, [each.id for each in early.failures]) == (2, 1, ["t00000"])
    assert (final.estimate, final.n, [each.id for each in final.failures]) == (None, 0, ["t00002"])


@pytest.mark.parametrize("values", [[[2, 1]], [[1, np.nan]], [[1, np.inf]], [[1, 2, 3]]])
def test_arrays_that_no_reader_makes_are_malformed(values):
    rules, items = benchmark(1, [0.1, 0.9])
    with pytest.raises(Malformed):
        task_of(rules).check_predictions(rules, items, {"value.npy": encode_array(np.array(values), VALUES)})


@pytest.mark.parametrize("levels", [None, [0.0, 0.5], [5.0, 95.0], [0.9, 0.1], [0.5, 0.5], [0.1234567]])
def test_unusable_levels_are_refused(levels):
    with pytest.raises(BadInput, match="level"):
        benchmark(1, levels)
