import json
import sys
from functools import reduce
from operator import getitem

import pytest

from evalledger.verify.audit.cellreview import check_collection
from support.cellreview import SOURCES, collection, leaves, package_files, write_package


@pytest.fixture(scope="module")
def text():
    return json.dumps(collection())


def change(document, path):
    parent = reduce(getitem, path[:-1], document)
    value = parent[path[-1]]
    steps = {str: "x", int: 1, float: 1e-9 * max(1, abs(value)) if type(value) is float else 0}
    parent[path[-1]] = not value if type(value) is bool else value + steps[type(value)]


def spelled(path):
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)[1:]


def named(files):
    return {each.path for each in check_collection(files.__getitem__, "final_test").discrepancies}


def test_the_published_lines(cli, tmp_path, text):
    write_package(tmp_path, package_files(final_test=json.loads(text), validation=collection("validation")))
    lines = cli("cellreview", "--package", tmp_path).out.splitlines()
    assert lines[0] == "PASS final_test: 3414 images, accuracy=0.8406561219, macro-F1=0.8335172779, disagreements=544"
    assert lines[2] == "  10%: 342 reviewed; uncertainty=194; random mean=54.281, 2.5-97.5% quantiles=[42.000, 67.000]"
    assert len(lines) == 5
    both = cli("cellreview", "--package", tmp_path, "--collection", "both", "--json").json
    assert [(each["collection"], each["status"]) for each in both["collections"]] == [
        ("final_test", "pass"),
        ("validation", "pass"),
    ]


def test_every_derived_value_is_compared_and_named(text):
    data = json.loads(text)
    paths = [
        path
        for path in leaves(data)
        if path[0] in ("version", "collection_id", "evaluated_split", "classification", "review")
        or path == ("counts", "test")
        or (path[0] == "cases" and path[2] not in ("id", "reference", "scores"))
    ]
    for path in paths:
        change(data, path)
    assert named(package_files(final_test=data)) == set(map(spelled, paths)) - {
        "review.status",
        "review.quantiles_interpretation",
    }


@pytest.mark.parametrize(
    ("edit", "field"),
    [
        (lambda d: d["cases"][9]["scores"].__setitem__(0, 0.0), "cases[9].scores"),
        (lambda d: d["cases"][9]["scores"].__setitem__(1, "0.1"), "cases[9].scores[1]"),
        (lambda d: d["cases"][9]["scores"].__setitem__(1, -0.1), "cases[9].scores[1]"),
        (lambda d: d["cases"][9]["scores"].pop(), "cases[9].scores"),
        (lambda d: d["cases"][9].update(reference="other"), "cases[9].reference"),
        (lambda d: d["cases"][0].update(reference=d["cases"][0]["prediction"]), "cases[0].error"),
        (lambda d: d["cases"][9].update(id=d["cases"][0]["id"]), "cases[9].id"),
        (lambda d: d["cases"][0].update(rank=True), "cases[0].rank"),
        (lambda d: d["cases"][0].update(score=10**400), "cases[0].score"),
        (lambda d: d["cases"].insert(0, d["cases"].pop(5)), "cases[1]"),
        (lambda d: d["classes"].append(d["classes"][0]), "classes"),
        (lambda d: d.update(cases=[]), "cases"),
        (lambda d: d.pop("review"), "review"),
        (lambda d: d["review"]["budgets"].pop(), "review.budgets"),
        (lambda d: d["classification"].update(mcc=1), "classification.mcc"),
        (lambda d: d.update(fingerprint="0"), "provenance.collections.final_test.predictions_sha256"),
    ],
)
def test_a_changed_input_fails_under_a_matching_hash(text, edit, field):
    data = json.loads(text)
    edit(data)
    assert field in named(package_files(final_test=data))


def test_every_checked_value_of_the_manifest_is_named(text):
    files = package_files(final_test=json.loads(text))
    manifest = json.loads(files["manifest.json"])
    paths = [path for path in leaves(manifest) if "images/absent.jpg" not in path]
    for path in paths:
        change(manifest, path)
    manifest["files"] |= {"../up": {}, "C:/drive": {}}
    expected = {*map(spelled, paths), "files.../up", "files.C:/drive"}
    assert named(files | {"manifest.json": json.dumps(manifest).encode()}) == expected


def test_a_stale_hash_does_not_hide_the_field(cli, tmp_path, text):
    files = package_files(final_test=json.loads(text))
    files["data/final_test.json"] = files["data/final_test.json"].replace(b"54.281", b"54.282")
    out = cli("cellreview", "--package", write_package(tmp_path, files), expect=1).out
    assert out.startswith("FAIL final_test: 2 discrepancies")
    assert "data/final_test.json: review.budgets[1].random.errors_found.mean: found 54.282, expected 54.281" in out


@pytest.mark.parametrize("data", [None, b"{", b"[]", b'{"a": NaN}'])
@pytest.mark.parametrize("file", ["manifest.json", "data/final_test.json", SOURCES[0]])
def test_a_missing_or_damaged_file_fails(cli, tmp_path, text, file, data):
    small = json.loads(text)
    files = package_files(final_test=small | {"cases": small["cases"][:3]}) | {file: data}
    write_package(tmp_path, {path: content for path, content in files.items() if content is not None})
    found = cli("cellreview", "--package", tmp_path, "--json", expect=1).json["collections"][0]["discrepancies"]
    assert any(file == each["file"] or file in each["path"] for each in found[:2])


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_link_may_not_leave_the_package(cli, tmp_path, text):
    package = write_package(tmp_path / "package", package_files(final_test=json.loads(text)))
    (package / "science").rename(tmp_path / "science")
    (package / "science").symlink_to(tmp_path / "science")
    assert "leads out of the package" in cli("cellreview", "--package", package, expect=1).out


def test_no_such_folder_is_bad_input(cli):
    assert "is not a folder" in cli("cellreview", "--package", "nowhere", expect=2).err
