"""The draws of docs/metrics.md, written again from that page on the raw output of PCG64."""

import math
from bisect import bisect_right
from collections import Counter
from itertools import accumulate

import numpy as np
import pytest

from evalledger.schemas.errors import Unsupported
from evalledger.verify.stats import draws
from support.metric_oracles import close
from support.scored_tables import measure, noisy_classifier


def words(seed):
    raw = np.random.PCG64(seed)
    while True:
        output = int(raw.random_raw())
        yield output % 2**32
        yield output >> 32


def below(stream, n):
    while n > 1:
        product = next(stream) * n
        if product % 2**32 >= 2**32 % n:
            return product >> 32
    return 0


def permutation(stream, n):
    order = list(range(n))
    for i in range(n - 1, 0, -1):
        j = next(masked for word in stream if (masked := word % 2 ** i.bit_length()) <= i)
        order[i], order[j] = order[j], order[i]
    return order


def poisson(mean):
    reach, weights = 8 * math.isqrt(mean) + 16, {mean: 1.0}
    for k in range(mean + 1, mean + reach + 1):
        weights[k] = weights[k - 1] * (mean / k)
    for k in range(mean - 1, max(0, mean - reach) - 1, -1):
        weights[k] = weights[k + 1] * ((k + 1) / mean)
    totals = list(accumulate(weights[k] for k in sorted(weights)))
    limits, least = [math.floor(total / totals[-1] * 2**32) for total in totals], min(weights)
    return lambda word: least + bisect_right(limits, word)


def test_the_documented_vectors():
    stream = words(0)
    assert [next(stream) for _ in range(4)] == [3653403231, 2735729615, 2195314465, 1158725112]
    stream = words(0)
    assert [below(stream, 10) for _ in range(8)] == [8, 6, 5, 2, 3, 0, 0, 0]
    assert permutation(words(0), 8) == [2, 4, 3, 6, 5, 0, 1, 7]
    stream, count = words(0), poisson(100)
    assert [count(next(stream)) for _ in range(4)] == [110, 103, 100, 94]


@pytest.mark.parametrize("seed", [0, 20260912, 10**38 + 1])
@pytest.mark.parametrize("n", [1, 2, 7, 1000, 3 * 10**9, 2**32])
def test_integers_and_permutations_follow_the_definition(seed, n):
    stream, source = words(seed), draws.generator(str(seed))
    for _ in range(3):
        assert source.integers(0, n, 33).tolist() == [below(stream, n) for _ in range(33)]
        assert source.permutation(37).tolist() == permutation(stream, 37)


@pytest.mark.parametrize(("n", "samples"), [(1, 5), (7, 50_001), (333, 1_001), (200_001, 3)])
def test_blocks_equal_one_call(n, samples):
    blocks = list(draws.resampled_indices("5", n, samples))
    assert max(block.size for block in blocks) <= max(n, draws.BLOCK)
    assert np.array_equal(np.concatenate(blocks), np.random.default_rng(5).integers(0, n, size=(samples, n)))


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "macro_f1"])
def test_the_interval_from_cells_follows_the_definition(metric):
    labels, p = noisy_classifier(np.random.default_rng(0), 10_000, 3)
    missing = np.arange(10_000) < 40
    pairs = Counter(zip(labels.tolist(), np.where(missing, 3, p.argmax(axis=1)).tolist(), strict=True))
    if metric != "macro_f1":
        merged = Counter()
        for (true, said), count in pairs.items():
            true, right = (0 if metric == "accuracy" else true), true == said
            merged[true, true if right else 3] += count
        pairs = merged
    cells, stream, replicates = {cell: poisson(pairs[cell]) for cell in sorted(pairs)}, words(9), []
    for _ in range(200):
        matrix = np.zeros((4, 4))
        for cell, count in cells.items():
            matrix[cell] = count(next(stream))
        right, support, said = (each[:3] for each in (matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)))
        terms = 2 * right / (support + said) if metric == "macro_f1" else right[support > 0] / support[support > 0]
        replicates.append(terms.mean())
    predictions = {"label": np.where(missing, 0, p.argmax(axis=1)), "missing": missing}
    found = measure({"label": labels}, predictions, metric, 3, bootstrap_samples=200, bootstrap_seed=9, version=1)
    assert found.ci95 == close(tuple(np.quantile(replicates, [0.025, 0.975])))


def test_undefined_replicates_are_counted_and_left_out():
    assert draws.percentile_interval(np.array([np.nan, 0, 40, np.nan])) == ((1, 39), 2)
    assert draws.percentile_interval(np.array([np.nan] * 3)) == (None, 3)


def test_another_stream_is_unsupported(monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", lambda seed: np.random.Generator(np.random.PCG64DXSM(seed)))
    monkeypatch.setattr(draws, "_stream_is_known", draws._stream_is_known.__wrapped__)
    with pytest.raises(Unsupported):
        measure({"value": [1, 2]}, {"value": [2, 1]}, version=1)
