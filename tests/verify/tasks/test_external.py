import numpy as np
import pytest

from evalledger.schemas.errors import Malformed
from evalledger.schemas.models import Observed
from evalledger.verify.results.preflight import parse_card, provenance
from evalledger.verify.tasks.interface import Candidate
from evalledger.verify.tasks.registry import task_of
from support.regions import SCRIPT, WEIGHTS, as_json, benchmark, model_card, region_results, sha256


def score(attachments, *, card=None, **settings):
    rules, items = benchmark("ink", ("r1", "r2", "r3"), scorer="external", **settings)
    data = card and as_json(card)
    observed = Observed(sha256(WEIGHTS), sha256(SCRIPT))
    hashes = provenance(card_bytes=data, manifest_bytes=None, observed=observed, region_results=None)
    candidate = Candidate({"any": b""}, attachments=attachments, card=data and parse_card(data), provenance=hashes)
    return task_of(rules).scorer(rules, items, {"any": b""}).score(candidate)


def attached(*arguments, **changes):
    return {"region_results.json": as_json(region_results(*arguments, **changes))}


def test_the_attachment_comes_back_unchanged():
    scored = score(attached(), card=model_card())
    assert (scored.attachments, scored.reasons, scored.measurement.estimate) == (attached(), [], 0.75)
    assert scored.measurement.replicates is None


def test_provenance_is_held_against_the_card_if_there_is_one():
    assert score(attached(), card=model_card(inference_config={"overlap": 0.5})).reasons == ["stale-provenance"]
    assert score(attached(provenance=None, model="anyone")).reasons == []


@pytest.mark.parametrize(
    "attachments",
    [{}, attached() | {"more": b""}, attached(model="other"), attached({"r9": 1}), {"region_results.json": b"{"}],
)
def test_a_broken_contract_is_malformed(attachments):
    with pytest.raises(Malformed):
        score(attachments, card=model_card())


def test_a_paired_comparison_keeps_each_regions_part_and_the_bootstrap():
    found = score(attached(), comparison="paired", bootstrap_samples=100, bootstrap_seed=3).measurement
    scores, rows = np.array([0.9, 0.6, 0.75]), np.random.default_rng(3).integers(0, 3, size=(100, 3))
    assert (found.replicates, found.pairing.parts) == (None, (scores / 3).tolist())
    assert found.ci95 == pytest.approx(tuple(np.quantile(scores[rows].mean(axis=1), [0.025, 0.975])))


def test_a_mean_that_overflows_is_null():
    found = score(attached({"r1": 1e308, "r2": 1e308, "r3": 1e308})).measurement
    assert (found.estimate, found.ci95) == (None, None)
