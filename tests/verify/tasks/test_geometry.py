import pytest

from evalledger.schemas.errors import Malformed
from support.regions import as_json, benchmark, measure

TARGETS = [{"id": name, "xyz": [10 * index, 1, 2]} for index, name in enumerate("abcde")]
POINTS = [
    {"id": "c", "status": "ok", "xyz": [20, 13, 7]},  # 13 away
    {"id": "a", "status": "ok", "xyz": [3, 5, 2]},  # 5 away, on the tolerance
    {"id": "b", "status": "ok", "xyz": [10, 1, 3]},
    {"id": "d", "status": "failed", "reason": "outside the fit"},
]


def score(prediction=None, truth=None, **settings):
    targets = {"targets": TARGETS, "fit_ids": ["f"], "volume_root": "scroll.zarr", "note": "free"} | (truth or {})
    points = {"schema_version": 1, "predictions": POINTS, "used_fit_ids": ["f"]} | (prediction or {})
    rules = benchmark("geometry", tolerance_voxels=5, **settings)
    return measure(rules, {"r1/targets.json": as_json(targets)}, {"r1/predictions.json": as_json(points)})


def test_the_rate_divides_by_all_targets_and_the_errors_cover_the_predicted():
    assert score().metrics == {
        "within_tolerance_rate": 0.4,
        "predicted_only_median_error_voxels": 5.0,
        "predicted_only_max_error_voxels": 13.0,
    }


def test_no_prediction_has_no_error():
    found = score({"predictions": []})
    assert (found.estimate, found.metrics["predicted_only_max_error_voxels"], found.failures) == (0.0, None, [])


def test_leaving_out_hard_targets_cannot_improve_an_error_that_ranks():
    found = score(primary_metric={"name": "predicted_only_max_error_voxels", "failure_value": 1000})
    assert (found.estimate, len(found.failures)) == (1000, 1)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"used_fit_ids": ["e"]}, "a target is among"),
        ({"used_fit_ids": ["g"]}, "not among the truth's fit_ids"),
        ({"volume_root": "rescan.zarr"}, "another volume_root"),
        ({"predictions": [POINTS[0] | {"id": "z"}]}, "not a target"),
        ({"predictions": POINTS + POINTS[:1]}, "geometry format"),
        ({"predictions": [POINTS[0] | {"xyz": [1, 2]}]}, "geometry format"),
        ({"predictions": [POINTS[0] | {"xyz": [1, 2, 1e200]}]}, "geometry format"),
        ({"predictions": [POINTS[3] | {"status": "ok"}]}, "geometry format"),
        ({"predictions": [POINTS[3] | {"xyz": [1, 2, 3]}]}, "geometry format"),
    ],
)
def test_a_broken_prediction_fails_its_region(changes, words):
    assert words in score(changes).failures[0].reason


@pytest.mark.parametrize(
    "changes", [{"targets": []}, {"targets": TARGETS * 2}, {"fit_ids": ["a"]}, {"tolerance_voxels": 4}]
)
def test_a_broken_truth_is_malformed(changes):
    with pytest.raises(Malformed):
        score(truth=changes)
