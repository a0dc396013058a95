"""The metrics against MedPy and surface-distance, and the rules for what those leave undefined."""

import math
import sys

import numpy as np
import pytest
import surface_distance
from hypothesis import given
from hypothesis import strategies as st
from medpy.metric import binary
from surface_distance import lookup_tables

from evalledger.schemas.errors import Malformed, Unsupported
from evalledger.schemas.manifest import PrimaryMetric
from evalledger.verify.tasks.masks import scorer, surfaces
from evalledger.verify.tasks.masks.cells import cell_areas
from evalledger.verify.tasks.regions.aggregate import bounded_mean_interval
from evalledger.verify.tasks.registry import task_of
from support.masks import blobs, measured, nifti, rules_for, settled

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

SQUARE = np.pad(np.ones((2, 2), np.uint8), ((2, 2), (3, 3)))
EMPTY = 0 * SQUARE
DIAGONAL = 10.0
HD95 = PrimaryMetric("hd95")


@given(
    seed=st.integers(0, 10**6),
    axes=st.lists(st.tuples(st.integers(2, 14), st.sampled_from([0.1, 0.3, 0.5859, 1, 2.5])), min_size=2, max_size=3),
    smooth=st.sampled_from([0, 1, 2.5]),
    tolerance=st.sampled_from([0, 0.25, 0.77, 1.03, 2.21, 6.1]),
)
def test_each_label_agrees_with_medpy_and_surface_distance(seed, axes, smooth, tolerance):
    shape, spacing = zip(*axes, strict=True)
    truth, predicted = blobs(seed, shape, smooth=smooth), blobs(seed + 1, shape, smooth=smooth)
    found = measured({"c": truth}, {"c": predicted}, spacing=list(spacing), nsd_tolerance=tolerance).regions[0]
    assert set(found["labels"]) == {str(label) for label in np.union1d(truth, predicted) if label}
    for label, ours in found["labels"].items():
        one, other = truth == int(label), predicted == int(label)
        assert (ours["dice"], ours["iou"]) == pytest.approx((binary.dc(other, one), binary.jc(other, one)), abs=1e-12)
        if one.any() and other.any():
            distances = surface_distance.compute_surface_distances(one, other, spacing)
            nsd = surface_distance.compute_surface_dice_at_tolerance(distances, tolerance)
            assert (ours["hd95"], ours["nsd"]) == pytest.approx((binary.hd95(other, one, spacing), nsd), abs=1e-12)


@pytest.mark.parametrize("tolerance", [1, 2, 3, 5])
def test_a_distance_equal_to_the_tolerance_is_within_it_in_any_chunk(tolerance, monkeypatch):
    monkeypatch.setattr(surfaces, "_CHUNK", 100)
    truth, predicted = blobs(1, (24, 20, 16), 1, 3), blobs(2, (24, 20, 16), 1, 3)
    distances = surface_distance.compute_surface_distances(truth > 0, predicted > 0, (1, 1, 1))
    found = measured({"c": truth}, {"c": predicted}, nsd_tolerance=tolerance).metrics
    assert found["nsd"] == pytest.approx(
        surface_distance.compute_surface_dice_at_tolerance(distances, tolerance), 1e-12
    )


def test_every_cell_has_the_area_that_surface_distance_gives_it():
    for spacing, table in (
        ((0.7, 1.9), lookup_tables.create_table_neighbour_code_to_contour_length),
        ((0.7, 1.9, 3.1), lookup_tables.create_table_neighbour_code_to_surface_area),
    ):
        bits = 2 ** len(spacing)
        their_codes = [int(f"{code:0{bits}b}"[::-1], 2) for code in range(2**bits)]
        assert cell_areas(spacing) == pytest.approx(table(spacing)[their_codes], abs=1e-12)


def test_a_missing_or_failed_case_counts_against_each_label_of_its_truth():
    found = measured({"a": SQUARE, "b": 255 * SQUARE, "c": SQUARE}, {"a": SQUARE, "b": SQUARE[1:]})
    assert [each.kind for each in found.failures] == ["failed", "missing"]
    assert (found.metrics["dice_per_label"], found.metrics["cases_per_label"]) == ({"1": 1 / 3}, {"1": 3})


def test_the_estimate_is_the_mean_over_cases_of_the_mean_over_labels():
    two = SQUARE.copy()
    two[0, 0] = 2
    found = measured({"a": two, "b": SQUARE}, {"a": SQUARE, "b": SQUARE})
    assert (found.estimate, found.metrics["hd95"]) == (0.75, DIAGONAL / 4)
    assert (found.metrics["dice_per_label"], found.metrics["cases_per_label"]) == ({"1": 1, "2": 0}, {"1": 2, "2": 1})
    assert measured({"a": two}, {"a": 7 * SQUARE}, merge_labels=True).estimate == 8 / 9


def test_a_report_shows_each_label_and_the_worst_of_a_case_first():
    two = SQUARE.copy()
    two[0, 0] = 2
    rules, _ = rules_for(["a"])
    labels, pairs = task_of(rules).sections(rules, measured({"a": two}, {"a": SQUARE}))
    assert labels.rows == [("1", 1, 1, 0, 1, 1), ("2", 0, 0, DIAGONAL, 0, 1)]
    assert pairs.rows == [("a", "2", 0, 0, DIAGONAL, 0, 1, 0), ("a", "1", 1, 1, 0, 1, 4, 4)]


def test_a_label_that_only_the_prediction_has_is_punished():
    invented = SQUARE.copy()
    invented[0, 0] = 9
    found = measured({"a": SQUARE}, {"a": invented}).metrics
    assert (found["dice"], found["nsd"], found["hd95"]) == (0.5, 0.5, DIAGONAL / 2)


@pytest.mark.parametrize(
    ("truth", "predicted", "settings", "dice", "hd95"),
    [
        (EMPTY, EMPTY, {}, 1, 0),
        (EMPTY, EMPTY, {"empty_score": 0.0}, 0, 0),
        (EMPTY, SQUARE, {}, 0, DIAGONAL),
        (SQUARE, EMPTY, {}, 0, DIAGONAL),
        (SQUARE, EMPTY, {"empty_distance": 374.0}, 0, 374),
        (SQUARE, np.roll(SQUARE, 3, 1), {"empty_distance": 0.5}, 0, 0.5),
    ],
)
def test_empty_masks_score_by_rule(truth, predicted, settings, dice, hd95):
    found = measured({"a": truth}, {"a": predicted}, **settings)
    assert (found.metrics["dice"], found.metrics["hd95"], found.failures) == (dice, hd95, [])


def test_255_is_1_only_if_the_whole_truth_is_binary():
    assert measured({"a": 255 * SQUARE, "b": SQUARE}, {"a": SQUARE, "b": 255 * SQUARE}).estimate == 1
    found = measured({"a": 255 * SQUARE, "b": 128 * SQUARE}, {"a": 255 * SQUARE, "b": 255 * SQUARE})
    assert found.metrics["dice_per_label"] == {"128": 0, "255": 0.5}


VOLUME = blobs(0, (6, 5, 4))


@pytest.mark.parametrize(
    ("predicted", "reason"),
    [
        (nifti(VOLUME[:5]), "its shape is 5 x 5 x 4, and the truth's is 6 x 5 x 4"),
        (nifti(VOLUME, (1, 1, 2.5)), "its spacing is 1 x 1 x 2.5, and the truth's is 1 x 1 x 1"),
        (nifti(VOLUME, (-1, 1, 1)), "its orientation differs from the truth's"),
        (nifti(VOLUME, affine=np.eye(4) + np.eye(4, k=3)), "its origin is more than half a voxel from the truth's"),
        (None, "no prediction was submitted for this case"),
    ],
    ids=["shape", "spacing", "orientation", "origin", "missing"],
)
def test_another_grid_fails_the_case_with_the_worst_score(predicted, reason):
    truth, given = {"a": nifti(VOLUME), "b": nifti(VOLUME)}, {"b": VOLUME} | ({"a": predicted} if predicted else {})
    found = measured(truth, given, primary_metric=HD95)
    assert [(each.id, each.reason) for each in found.failures] == [("a", reason)]
    assert (found.estimate, found.metrics["dice"]) == (math.sqrt(77) / 2, 0.5)
    assert measured(truth, given, primary_metric=PrimaryMetric("hd95", failure_value=100.0)).estimate == 50


def test_surfaces_past_the_limit_fail_a_prediction_and_are_no_truth(monkeypatch):
    monkeypatch.setattr(surfaces, "MAX_SURFACE_ELEMENTS", 20)
    monkeypatch.setattr(scorer, "MAX_SURFACE_ELEMENTS", 20)
    assert "limit" in measured({"a": SQUARE}, {"a": 1 - SQUARE}).failures[0].reason
    with pytest.raises(Malformed, match="limit"):
        measured({"a": 1 - SQUARE}, {})


def test_too_many_labels_fail_unless_they_are_merged():
    many = np.arange(1600).reshape(40, 40)
    assert "1,000 labels" in measured({"a": many > 0}, {"a": many}).failures[0].reason
    assert measured({"a": many > 0}, {"a": many}, merge_labels=True).estimate == 1


def runs(header, *words):
    return header + b"\n" + np.array(words, "<u4").tobytes()


@pytest.mark.parametrize(
    "data",
    [
        b"",
        runs(b'{"shape":[2,2]}'),
        runs(b'{"shape":[2,2]}', 3, 1),
        runs(b'{"shape":[2,2]}', 4, 1) + b"\0",
        runs(b'{"shape":[2,2]}', 2, 2, 1, 1),
        runs(b'{"shape":[2,2]}', 4, 0, 1, 2),
        runs(b'{"shape":[2,2]}', 4, 1 << 25),
        runs(b'{"shape":[4]}', 4, 1),
        runs(b'{"shape":[2,2],"spacing":[1,0]}', 4, 1),
        runs(b'{"shape":[2,2],"spacing":[1,1,1]}', 4, 1),
        runs(b'{"shape":[2,2],"pose":{"origin":[0,0,0],"directions":[]}}', 4, 1),
        runs(b'{"shape":[65535,65535]}', 65535**2, 1),
    ],
)
def test_what_settling_could_not_have_made_is_malformed(data):
    rules, items = rules_for(["a"])
    task_of(rules).check_predictions(rules, items, {"a/mask.rle": runs(b'{"shape":[2,2]}', 4, 1)})
    with pytest.raises(Malformed):
        task_of(rules).check_predictions(rules, items, {"a/mask.rle": data})
    with pytest.raises(Malformed):
        task_of(rules).scorer(rules, items, {"a/mask.rle": data})


@pytest.mark.parametrize("module", ["scipy.spatial", "nibabel"])
def test_a_missing_library_is_no_fault_of_the_masks(module, monkeypatch):
    files = {"a": nifti(SQUARE)}, {"a": np.roll(SQUARE, 3, 1)}
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(Unsupported, match="surfaces extra"):
        measured(*files)
    assert settled({"a": SQUARE})


@pytest.mark.parametrize("cases", [2, 5, 20])
@pytest.mark.parametrize("disasters", [0.03, 0.15, 0.5])
def test_the_interval_holds_with_few_cases_and_rare_disasters(cases, disasters):
    random = np.random.default_rng(cases)
    samples = random.beta(45, 5, (300, cases)) * (random.random((300, cases)) > disasters)
    intervals = [bounded_mean_interval(each, each.mean(), (0, 1)) for each in samples]
    assert np.mean([low <= 0.9 * (1 - disasters) <= high for low, high in intervals]) >= 0.95


def test_the_interval_of_all_or_nothing_scores_is_clopper_pearson():
    assert bounded_mean_interval(np.ones(4), 1.0, (0, 1)) == pytest.approx((0.025**0.25, 1))
    assert bounded_mean_interval(np.ones(1), 1.0, (0, 1)) is None
