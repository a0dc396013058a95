"""Each region task through the whole cycle, so that the audit recomputes it from a bundle."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from support import regions
from support.regions import as_json, dataset_manifest, region_results, write_files, write_model

REGIONS = ("r1", "r2", "r3")


def ink_files():
    labels = np.eye(8, dtype=np.uint8)
    truth = {f"{region}/labels.tif": regions.tiff(labels) for region in REGIONS}
    return truth, {f"{region}.npy": regions.npy(labels * 0.9) for region in REGIONS}


def geometry_files():
    truth = as_json({"targets": [{"id": "t", "xyz": [1, 2, 3]}]})
    guess = as_json({"predictions": [{"id": "t", "status": "ok", "xyz": [1, 2, 4]}]})
    return tuple({f"{region}.json": content for region in REGIONS} for content in (truth, guess))


def segmentation_files():
    def surfaces(offset):
        return {k: v for region in REGIONS for k, v in regions.tifxyz(region, regions.sheet(offset=offset)).items()}

    return surfaces(0.0), surfaces(0.5)


def start(cli, manifest, truth, *flags):
    Path("dataset.json").write_bytes(as_json(manifest))
    cli("init")
    cli("publish", "dataset.json", "--yes", *flags)
    cli("commit", "truth", "scroll", write_files("truth", truth))


def audited_rows(cli, expect=0):
    cli("reveal", "scroll", "--yes")
    cli("export", "scroll", "--out", "b.zip")
    return {row["name"]: row for row in cli("verify", "b.zip", "--json", expect=expect).json["rows"]}


@pytest.mark.parametrize(
    ("task", "metric", "files", "flags"),
    [
        ("ink", "roc_auc", ink_files, []),
        ("geometry", "within_tolerance_rate", geometry_files, ["--tolerance-voxels", 2]),
        ("segmentation", "bidirectional_coverage", segmentation_files, ["--tolerance-voxels", 2]),
    ],
)
def test_a_scroliq_manifest_is_scored_and_recomputed(cli, task, metric, files, flags):
    truth, predictions = files()
    start(cli, dataset_manifest(task, metric), truth, *flags)
    whole = write_files("whole", predictions)
    partial = write_files("partial", {name: data for name, data in predictions.items() if not name.startswith("r3")})
    card, leaky = write_model("model"), write_model("leaky", training_data=["scroll/test"])
    cli("check", "scroll", whole, "--model", card)
    assert "missing or failed" in cli("check", "scroll", partial, "--model", card, expect=1).out
    assert "training_overlap" in cli("check", "scroll", whole, "--model", leaky, expect=1).out
    cli(
        "commit",
        "predictions",
        "scroll",
        shutil.make_archive("whole", "zip", ".", "whole"),
        "--name",
        "good",
        "--model",
        card,
    )
    cli("commit", "predictions", "scroll", partial, "--name", "partial", "--model", card)
    cli("commit", "predictions", "scroll", whole, "--name", "leaky", "--model", leaky)
    cli("commit", "predictions", "scroll", whole, "--name", "cardless")
    cli("close", "scroll")
    cli("score", "scroll")
    rows = audited_rows(cli)
    assert {name: (row["estimate"], row["n"], row["rank"], row["reasons"]) for name, row in rows.items()} == {
        "good": (1, 3, 1, []),
        "partial": (2 / 3, 3, None, ["failures"]),
        "leaky": (1, 3, None, ["model-card"]),
        "cardless": (1, 3, None, ["model-card"]),
    }
    assert {row["recomputed"] for row in rows.values()} == {"full"}
    assert cli("report", "scroll", "good", "--json").json["provenance"]["checkpoint_sha256"] == regions.sha256(
        regions.WEIGHTS
    )
    assert "r3" in cli("report", "scroll", "partial").out
    cli("sample", "scroll", "--out", "template")
    assert list(Path("template").iterdir())


def test_an_external_scorers_results_are_recomputed_in_aggregate(cli):
    start(cli, dataset_manifest(metric="legibility"), {"notes.txt": b"what the scroll says"})
    card, output = write_model("model"), write_files("output", {"render.png": b"pixels"})
    stale = region_results(metric="legibility")
    stale["provenance"]["checkpoint_sha256"] = "0" * 64
    write_files(".", {"results.json": as_json(region_results(metric="legibility")), "stale.json": as_json(stale)})
    write_files(".", {"broken.json": as_json(region_results({"r9": 0.5}, metric="legibility"))})
    for name in ("given", "stale", "forgotten"):
        cli("commit", "predictions", "scroll", output, "--name", name, "--model", card)
    cli("commit", "predictions", "scroll", "results.json", "--name", "own", "--model", card)
    cli("commit", "predictions", "scroll", "broken.json", "--name", "broken", "--model", card, expect=2)
    cli("close", "scroll")
    assert "$.regions[0]" in cli("score", "scroll", "--results", "given=broken.json", expect=2).err
    both = ["score", "scroll", "--results", "given=results.json", "--results", "stale=stale.json"]
    assert "stale.json:$.provenance" in cli(*both, expect=2).err
    scored = cli(*both, "--allow-stale")
    assert "--results forgotten=FILE" in scored.err
    assert cli("report", "scroll", "stale", "--json").json["reasons"] == ["stale-provenance"]
    rows = audited_rows(cli, expect=3)
    assert {name: (row["estimate"], row["rank"], row["recomputed"]) for name, row in rows.items()} == {
        "given": (0.75, 1, "aggregate"),
        "own": (0.75, 1, "aggregate"),
        "stale": (0.75, None, "aggregate"),
        "forgotten": (None, None, "none"),
    }
    cli("score", "scroll", "--results", "forgotten=results.json")
    assert "the operator's word" in cli("verify").out


def test_region_results_need_an_external_scorer(cli):
    start(cli, dataset_manifest(), ink_files()[0])
    write_files(".", {"results.json": as_json(region_results())})
    assert "--scorer external" in cli("commit", "predictions", "scroll", "results.json", "--name", "m", expect=2).err


def test_development_truth_is_declared_and_is_never_the_sealed_truth(cli):
    truth, predictions = ink_files()
    write_files("practice", {"labels.npy": regions.npy(np.eye(3))})
    start(cli, dataset_manifest(development_truth=[{"id": "practice", "path": "practice"}]), truth)
    write_files("output", predictions)
    for name, used in (("declares", ["practice"]), ("silent", None), ("sealed", ["r1"])):
        card = write_model(name, development_truth=used)
        cli("commit", "predictions", "scroll", "output", "--name", name, "--model", card)
    assert {name: row["rank"] for name, row in audited_rows(cli).items()} == {
        "declares": 1,
        "silent": None,
        "sealed": None,
    }
    cli("publish", "--id", "c", "--task", "ink", "--regions", "r1,r2,r3", "--development-truth", "all=truth", "--yes")
    assert cli("commit", "truth", "c", "truth", "--json", expect=1).json["error"]["code"] == "truth-exposed"
