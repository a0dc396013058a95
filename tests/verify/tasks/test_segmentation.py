import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from evalledger.verify.tasks.regions import nearest
from evalledger.verify.tasks.segmentation import surfaces
from support.regions import benchmark, measure, sheet, tiff, tifxyz

TRUTH = tifxyz("r1", sheet())


def score(files, region="r1", **settings):
    return measure(benchmark("segmentation", [region], tolerance_voxels=1.5, **settings), TRUTH, files)


@pytest.mark.parametrize("sweep_from", [10, 10**9])
@pytest.mark.parametrize(("scale", "channels", "dtype"), [(1, 0, "f4"), (3, 0, "f8"), (2, 3, "i4")])
def test_coverage_agrees_with_brute_force(scale, channels, dtype, sweep_from, monkeypatch):
    monkeypatch.setattr(nearest, "_SWEEP_FROM", sweep_from)
    draw, files, points = np.random.default_rng(scale), [], []
    for seed, (rows, columns) in enumerate([(35, 41), (40, 33)]):
        planes = sheet(rows, columns, offset=0.8 * seed, seed=seed).astype(dtype)
        planes[:, draw.random((rows, columns)) < 0.1] = -1
        planes[2, 0, :5] = 0
        mask = np.where(draw.random((rows * scale, columns * scale)) < 0.02, 254, 255).astype(np.uint8)
        kept = [
            planes[:, row, column]
            for row, column in np.ndindex(rows, columns)
            if planes[2, row, column] > 0
            and mask[row * scale : (row + 1) * scale, column * scale : (column + 1) * scale].min() == 255
        ]
        points.append(np.array(kept, float))
        files.append(tifxyz("r1", planes, np.dstack([mask, mask * 0, mask * 0]) if channels else mask))
    found = measure(benchmark("segmentation", tolerance_voxels=1.5), *files).regions[0]["metrics"]

    distances = cdist(*points)
    for side, other, closest in (("truth", "prediction", distances.min(1)), ("prediction", "truth", distances.min(0))):
        assert 0.2 < found[f"{side}_coverage"] == np.mean(closest <= 1.5) < 1
        assert found[f"{side}_vertices"] == len(closest)
        reported = [found[f"{side}_to_{other}_{name}_voxels"] for name in ("p50", "p95", "max")]
        assert reported == pytest.approx(np.quantile(closest, [0.5, 0.95, 1]), abs=1e-13)
    assert found["bidirectional_coverage"] == min(found["truth_coverage"], found["prediction_coverage"])


def clouds():
    draw = np.random.default_rng(0)
    cloud, other = draw.random((2, 3, 8000)) * 100 - 50
    lattice = np.mgrid[:20, :20, :20].reshape(3, -1).astype(float)
    heap = np.concatenate([other, 1e-3 * draw.random((3, 3000))], axis=1)
    flat, bent = (sheet(90, 90, seed=seed).reshape(3, -1).astype(float) for seed in (0, 1))
    bent[1, :600] += np.linspace(12, 0, 600)  # out of reach of each wider sweep in turn
    return {
        "stragglers": (flat, bent),
        "overlapping": (cloud, other),
        "identical": (cloud, cloud),
        "apart": (cloud, other + 500),
        "half apart": (cloud, other + np.array([[50], [0], [0]])),
        "lattice": (lattice, lattice + 0.5),
        "far from the origin": (cloud + 9e11, other + 9e11),
        "tiny": (cloud * 1e-120, other * 1e-120),
        "collapsed": (cloud, np.ones((3, 8000))),
        "crowded": (np.concatenate([cloud, heap[:, 8000:] / 2], axis=1), heap),
    }


@pytest.mark.parametrize("case", clouds())
def test_distances_agree_with_scipy_whatever_the_shape(case):
    first, second = clouds()[case]
    forward, backward = nearest.nearest_distances(first, second, 1.0)
    np.testing.assert_allclose(forward, np.sort(cKDTree(second.T).query(first.T)[0]), rtol=1e-14)
    np.testing.assert_allclose(backward, np.sort(cKDTree(first.T).query(second.T)[0]), rtol=1e-14)


def test_the_sweep_finds_every_close_pair_in_a_small_table():
    # With few slots, runs often cross the table's end.
    draw = np.random.default_rng(0)
    for _ in range(200):
        first, second = draw.random((2, 3, 6)) * 4 - 2
        squared = cdist(first.T, second.T, "sqeuclidean")
        squared[squared > 1] = np.inf
        forward, backward = nearest._sweep(first, second, 1.0)
        np.testing.assert_allclose(np.append(forward, backward), np.append(squared.min(1), squared.min(0)))


def test_a_vertex_on_the_tolerance_is_covered():
    flat = np.stack([*np.mgrid[:4, :4] * 10.0, np.ones((4, 4))])
    lifted = flat + np.array([3, 0, 4])[:, None, None]
    for tolerance, coverage in ((5, 1), (np.nextafter(5, 0).item(), 0)):
        rules = benchmark("segmentation", tolerance_voxels=tolerance)
        assert measure(rules, tifxyz("r1", flat), tifxyz("r1", lifted)).estimate == coverage


def test_gates_count_4_connected_components():
    planes = sheet(4, 4)
    planes[2] *= np.array([[1, 1, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    for gate, fails in [
        ({"max_prediction_components": 2, "min_largest_component_fraction": 0.75}, False),
        ({"max_prediction_components": 1}, True),
        ({"min_largest_component_fraction": 0.76}, True),
    ]:
        row = score(tifxyz("r1", planes), {"id": "r1"} | gate).regions[0]
        assert row["metrics"]["prediction_components"] == 2
        assert (row["kind"] == "failed" and next(iter(gate)) in row["reason"]) == fails


def spoilt(axis, value):
    planes = sheet()
    planes[axis, 3, 3] = value
    return planes


FAILURES = {
    "no valid vertex": tifxyz("r1", -sheet()),
    "not finite": tifxyz("r1", spoilt(2, np.nan)),
    "is not finite": tifxyz("r1", spoilt(0, np.inf)),
    "max_vertices_per_surface": tifxyz("r1", sheet(21, 30)),
    "not equal grids": TRUTH | {"r1/y.tif": tiff(sheet(5, 5)[1])},
    "whole multiple": tifxyz("r1", sheet(), np.full((30, 45), 255, np.uint8)),
    "there is no z.tif": {name: data for name, data in TRUTH.items() if name != "r1/z.tif"},
    "neither floats nor integers": tifxyz("r1", sheet() > 0),
    "more than the limit": tifxyz("r1", sheet(40, 40)),
}


@pytest.mark.parametrize("words", FAILURES)
def test_a_broken_surface_fails_its_region(words, monkeypatch):
    monkeypatch.setattr(surfaces, "MAX_GRID_CELLS", 1000)
    assert words in score(FAILURES[words], max_vertices_per_surface=600).failures[0].reason


def test_an_invalid_vertex_may_hold_anything():
    planes = spoilt(0, np.nan)
    planes[2, 3, 3] = -1
    assert score(tifxyz("r1", planes)).regions[0]["metrics"]["prediction_coverage"] == 1
