"""A truth that its public ids, their order or its classes give away is refused, unless that is accepted on record."""

import json
import random
from pathlib import Path

import pytest

from evalledger.ledger import Ledger
from evalledger.schemas.errors import BadInput

LABELS = ["cat"] * 50 + ["dog"] * 50
OPAQUE = [f"x{number:08x}" for number in random.Random(1).sample(range(1 << 32), 100)]
SPELLED = [f"{id}-{label}" for id, label in zip(OPAQUE, LABELS, strict=True)]
TRUTHS = {
    "ids": ([OPAQUE[0], *SPELLED[1:]], LABELS),
    "order": ([f"img{n}" for n in range(100)], LABELS),
    "classes": (OPAQUE, [f"answer {id}" for id in reversed(OPAQUE)]),
}
PUBLISH = ("publish", "--id", "b", "--task", "classification", "--yes")


@pytest.fixture(autouse=True)
def ledger(cli):
    cli("init")


def write(name, **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(",".join(row) + "\n" for row in [columns, *zip(*columns.values(), strict=True)]))
    return name


def refused(cli, *command):
    before = cli("log", "--json").out
    error = cli(*command, expect=2).err
    assert cli("log", "--json").out == before
    return error


def body(cli, recorded):
    return cli("show", recorded.json["entry"], "--json").json["body"]


@pytest.mark.parametrize("kind", TRUTHS)
def test_publish_refuses_until_the_leak_is_accepted(cli, kind):
    ids, labels = TRUTHS[kind]
    command = (*PUBLISH, "--items", write("truth.csv", id=ids, label=labels))
    error = refused(cli, *command)
    assert f"--accept-leak {kind}" in error
    assert not any(word in error for word in {*ids, *labels})
    refused(cli, *command, *(f"--accept-leak={other}" for other in TRUTHS if other != kind))
    assert cli(*command, "--accept-leak", kind, "--json").json["rules"]["accepted_leaks"] == [kind]
    cli("commit", "truth", "b", "truth.csv")


@pytest.mark.parametrize("kind", ["order", "classes"])
def test_sealing_refuses_what_publish_could_not_see(cli, kind):
    ids, labels = TRUTHS[kind]
    cli(*PUBLISH, "--items", write("ids.csv", id=ids), "--classes", ",".join(sorted(set(labels))))
    command = ("commit", "truth", "b", write("truth.csv", id=ids, label=labels))
    assert "under a new id" in refused(cli, *command)
    assert body(cli, cli(*command, "--accept-leak", kind, "--json"))["accepted_leaks"] == [kind]
    cli("amend", "b", write("v2.csv", id=ids, label=[labels[-1], *labels[1:]]), "--reason", "a slip")
    cli("export", "b", "--out", "b.zip")
    assert cli("verify", "b.zip", expect=None).status != 1


def test_a_correction_is_checked_too(cli):
    ids, labels = TRUTHS["order"]
    cli(*PUBLISH, "--items", write("truth.csv", id=ids, label=random.Random(2).sample(labels, 100)))
    assert "accepted_leaks" not in body(cli, cli("commit", "truth", "b", "truth.csv", "--json"))
    command = ("amend", "b", write("v2.csv", id=ids, label=labels), "--reason", "rows were shuffled")
    assert "--accept-leak order" in refused(cli, *command)
    assert body(cli, cli(*command, "--accept-leak", "order", "--json"))["accepted_leaks"] == ["order"]


def test_ids_listed_in_a_manifest(cli):
    manifest = {"id": "b", "task": "classification", "classes": ["cat", "dog"]}
    Path("spelled.json").write_text(json.dumps(manifest | {"items": TRUTHS["ids"][0], "accepted_leaks": ["classes"]}))
    assert "--accept-leak ids" in refused(cli, "publish", "spelled.json", "--yes")
    rules = cli("publish", "spelled.json", "--accept-leak", "ids", "--yes", "--json").json["rules"]
    assert rules["accepted_leaks"] == ["classes", "ids"]
    Path("listed.json").write_text(json.dumps(manifest | {"id": "c", "items": OPAQUE}))
    cli("publish", "listed.json", "--yes")
    assert "as the manifest lists" in refused(cli, "commit", "truth", "c", write("t.csv", id=OPAQUE, label=LABELS))


def test_the_order_of_a_frozen_table_counts_and_that_of_the_truth_does_not(cli):
    write("truth.csv", id=OPAQUE, label=LABELS)
    write("data/test.csv", length=["3"] * 100, clip=OPAQUE)
    Path("data/notes.json").write_text("{")
    assert "data/test.csv" in refused(cli, *PUBLISH, "--items", "truth.csv", "--freeze", "data")
    cli(*PUBLISH, "--items", write("ids.csv", id=OPAQUE), "--classes", "cat,dog", "--freeze", "data")
    assert "data/test.csv" in refused(cli, "commit", "truth", "b", "truth.csv")
    cli("publish", "--id", "c", "--task", "classification", "--items", "truth.csv", "--yes")
    cli("commit", "truth", "c", "truth.csv")


def test_frozen_folders_that_stand_for_classes(cli):
    for id, label in zip(OPAQUE, LABELS, strict=True):
        write(f"data/{'n01' if label == 'cat' else 'n02'}/{id}.png", pixels=[id])
    truth = write("truth.csv", id=OPAQUE, label=LABELS)
    assert "paths" in refused(cli, *PUBLISH, "--items", truth, "--freeze", "data")


@pytest.mark.parametrize("rules", [("--visibility", "public"), ("--prospective", "--closes-at", "2999-01-01T00:00Z")])
def test_a_truth_that_is_no_secret_is_not_refused(cli, rules):
    cli(*PUBLISH, "--items", write("truth.csv", id=SPELLED, label=LABELS), *rules)
    if "--prospective" in rules:
        cli("close", "b")
    cli("commit", "truth", "b", "truth.csv")


def test_the_python_api():
    truth = {"id": [f"s{n}" for n in range(100)], "value": [n * n + 0.123 for n in range(100)]}
    with Ledger() as ledger:
        ledger.publish({"id": "b", "task": "regression", "items": truth["id"]})
        with pytest.raises(BadInput, match="rank the values"):
            ledger.commit_truth("b", truth)
        with pytest.raises(BadInput, match="ids, order, classes"):
            ledger.commit_truth("b", truth, accept_leaks="order")
        ledger.commit_truth("b", truth, accept_leaks=["order"])
        assert ledger.store.state("b").truths[0].body.accepted_leaks == ["order"]
