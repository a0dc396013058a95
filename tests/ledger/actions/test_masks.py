"""Task `masks` through the commands, so that the audit recomputes it from a bundle."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from evalledger.ledger import Ledger
from evalledger.ledger.actions.run_model import _secrets_of
from evalledger.ledger.store.store import Store
from support import regions
from support.masks import blobs, nifti, png
from support.regions import write_files
from support.server import Team, serving
from support.shared import shared

CASES = {f"case_{number:03}": blobs(number, (12, 10, 6)) for number in range(8)}
SPACING = (0.5, 0.5, 2)
PUBLISH = ("publish", "--id", "b", "--task", "masks", "--items", "truth", "--yes")


def folder(name, shift=0, pattern="{}.nii.gz"):
    return write_files(name, {pattern.format(c): nifti(np.roll(m, shift, 0), SPACING) for c, m in CASES.items()})


@pytest.fixture
def truth():
    return folder("truth", pattern="labels/{}_seg.nii.gz")


def audited(cli, expect=0):
    return {row["name"]: row for row in cli("verify", "b.zip", "--json", expect=expect).json["rows"]}


def test_evaluate_takes_folders_and_zips_and_tells_models_apart(cli, truth, monkeypatch):
    shutil.make_archive("near", "zip", ".", folder("near", 1))
    result = cli("evaluate", truth, "near.zip", folder("far", 4), "--metric", "hd95", "--out", "b.zip", "--json").json
    rows = audited(cli)
    assert [(rows[name]["rank"], rows[name]["band"]) for name in ("near", "far")] == [(1, 1), (2, 2)]
    assert rows["near"]["ci95"][0] < rows["near"]["estimate"] < rows["near"]["ci95"][1]
    again = cli("evaluate", truth, folder("same"), "--metric", "hd95", "--json").json
    assert (again["benchmark"], again["rows"][0]["estimate"]) == (result["benchmark"], 0)
    monkeypatch.setitem(sys.modules, "scipy.spatial", None)
    assert cli("verify", "b.zip", "--json", expect=None).json["status"] == "incomplete"


def test_bad_files_are_named_and_nothing_is_written(cli, truth):
    write_files(folder("model"), {"case_001.nii.gz": nifti(CASES["case_001"] / 4), "case_99.png": b""})
    error = " ".join(cli("evaluate", truth, "model", "--task", "masks", expect=2).err.split())
    assert "model/case_001.nii.gz: it holds a value that is not a whole number" in error
    assert "model/case_99.png: is not named for one of the cases" in error
    assert "--task" in cli("evaluate", truth, "model", "--metric", "iou", expect=2).err
    assert "choose from dice" in cli("evaluate", truth, "model", "--task", "masks", "--metric", "f1", expect=2).err
    assert not Path(".ledger").exists()


def test_a_blind_benchmark_takes_its_cases_from_the_folder(cli, truth):
    cli("init")
    cli(*PUBLISH)
    cli("commit", "truth", "b", truth)
    cli("sample", "b", "--out", "sample")
    assert "case_007" in Path("sample/README.txt").read_text()
    (folder("partial") / "case_003.nii.gz").unlink()
    assert cli("check", "b", "partial", "--json", expect=None).json["bars"] == ["failures"]
    cli("commit", "predictions", "b", "partial", "--name", "partial")
    with Ledger(".ledger") as ledger, serving(ledger) as url:
        with Team(ledger, "team", "b").at(url) as remote:
            remote.commit_predictions("b", folder("near", 1), name="team")
        cli("close", "b")
        cli("score", "b", "--yes")
        cli("reveal", "b", "--yes")
    cli("export", "b", "--out", "b.zip")
    rows = audited(cli)
    assert (rows["team"]["rank"], rows["partial"]["rank"], rows["partial"]["estimate"]) == (1, None, 7 / 8)
    cli("site", "--out", "site")
    pages = "".join(path.read_text() for path in Path("site").rglob("*.html"))
    assert "case_003" in pages
    assert "8 cases" in pages
    assert "Scores by case and label" in pages


def test_names_that_tell_which_cases_are_empty_are_refused(cli):
    square = np.pad(np.full((2, 2), 255, np.uint8), 2)
    write_files(
        "truth",
        {f"{kind}_{n}.png": png(square * (kind == "tumour")) for kind in ("normal", "tumour") for n in range(30)},
    )
    cli("init")
    assert "--accept-leak order" in " ".join(cli(*PUBLISH, expect=2).err.split())
    names = ",".join(path.stem for path in Path("truth").iterdir())
    cli("publish", "--id", "b", "--task", "masks", "--regions", names, "--yes")
    cli("commit", "truth", "b", "truth", expect=2)
    cli("commit", "truth", "b", "truth", "--accept-leak", "order")


def test_a_true_mask_among_the_frozen_files_is_refused(cli, truth):
    cli("init")
    assert "frozen" in cli(*PUBLISH, "--freeze", truth, expect=2).err
    cli("publish", "--id", "b", "--task", "masks", "--regions", ",".join(CASES), "--freeze", truth, "--yes")
    assert "frozen" in cli("commit", "truth", "b", truth, expect=2).err


def test_the_sandbox_knows_the_true_masks_as_they_were_given(cli, truth):
    cli("init")
    cli(*PUBLISH)
    cli("commit", "truth", "b", truth)
    with Store(Path(".ledger")) as store:
        secrets = _secrets_of(store)
    copy = shutil.copy(truth / "labels/case_000_seg.nii.gz", Path("copy.bin"))
    assert secrets.encloses(str(truth.resolve()))
    assert secrets.is_copy(str(copy), copy.stat().st_size)


def test_evaluate_takes_the_other_region_tasks(cli):
    labels = np.eye(8, dtype=np.uint8)
    write_files("truth", {f"{region}_inklabels.tif": regions.tiff(labels) for region in ("r1", "r2")})
    write_files("model", {f"{region}.npy": regions.npy(labels * 0.9) for region in ("r1", "r2")})
    cli("evaluate", "truth", "model", "--task", "ink", "--out", "b.zip")
    assert (audited(cli)["model"]["estimate"], audited(cli)["model"]["n"]) == (1, 2)


def test_the_panoptica_spine_gives_its_published_dice(cli):
    data = shared("data/panoptica-spine")
    expected = json.loads((data / "expected.json").read_text())
    files = [data / "matched_instance" / name for name in ("ref.nii.gz", "pred.nii.gz")]
    cli("evaluate", *files, "--metric", "dice", "--merge-labels", "--out", "b.zip")
    assert audited(cli)["pred"]["estimate"] == pytest.approx(expected["published"]["binary_dice"], abs=1e-12)
    cli("evaluate", *files, "--task", "masks", "--id", "labels")
    found = cli("report", "labels", "pred", "--json").json["regions"][0]["labels"]
    assert found.keys() == expected["tasks"].keys()
    for label, theirs in expected["tasks"].items():
        ours = [found[label][name] for name in ("dice", "hd95", "nsd")]
        assert ours == pytest.approx([theirs[name] for name in ("dice", "hd95_medpy", "nsd_1mm")], abs=1e-12)


def test_a_foreground_of_another_value_is_pointed_out(cli):
    square = np.pad(np.ones((2, 2), np.uint8), 2)
    for folder, label in (("truth", 255), ("one", 1), ("other", 7)):
        write_files(folder, {"a.npy": regions.npy(label * square)})
    said = cli("evaluate", "truth", "one", "other", "--metric", "dice").err
    assert (said.count("--merge-labels"), "No true mask has label 7." in said) == (1, True)
