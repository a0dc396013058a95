"""Truths as competitions write them. `evaluate` and a blind benchmark must give the same score."""

from pathlib import Path

import polars as pl
import pytest

from evalledger.ledger.inputs.tables.keys import key_cells, key_column
from evalledger.ledger.inputs.tables.table import Column

GUESSES = "id,guess\na,1\nb,0\nc,0\nd,0\n"
KEYED = ["--id-column", "site,week"]
# The truth, the predictions, the task, the flags for the rules, and the score worked out by hand.
COMPETITIONS = {
    "a target under any name": ("ticket,Renewed\na,1\nb,0\nc,1\nd,0\n", GUESSES, "classification", [], 3 / 4),
    "a named target": (
        "id,label,Renewed\na,0,1\nb,0,0\nc,0,1\nd,1,0\n",
        GUESSES.replace("guess", "Renewed"),
        "classification",
        ["--label-column", "Renewed"],
        3 / 4,
    ),
    "no header": ("# gold\na\t1\nb\t0\nc\t1\nd\t0\n", GUESSES, "classification", [], 3 / 4),
    "json": ('{"a": 1, "b": 0, "c": 1, "d": 0}', GUESSES, "classification", [], 3 / 4),
    "one-hot": ("id,x,y\na,True,False\nb,False,True\n", "a,x\nb,x\n", "classification", [], 1 / 2),
    "weights": ("id,y,w\na,1,1\nb,0,2\nc,1,4\nd,0,1\n", GUESSES, "classification", ["--weight-column", "w"], 1 / 2),
    "unscored": ("id,y\na,1\nb,0\nc,1\nd,-1\n", GUESSES, "classification", ["--unscored-label", "-1"], 2 / 3),
    "usage": (
        "id,y,Usage\na,1,PublicTest\nb,0,PrivateTest\nc,1,Private\nd,,Ignored\n",
        GUESSES,
        "classification",
        [],
        0.5,
    ),
    "all public": ("id,y,Usage\na,1,Public\nb,0,Public\nc,1,Public\nd,0,Public\n", GUESSES, "classification", [], 0.75),
    "missing is wrong": ("id,y\na,1\nb,0\n", "a,1\n", "classification", ["--missing", "wrong"], 1 / 2),
    "a key": (
        "site,week,n\nx,1,1.5\nx,2,7\ny,1,3\n",
        "week,site,n\n1,y,6\n2,x,7\n1,x,1.5\n",
        None,
        [*KEYED, "--metric", "mae"],
        1,
    ),
    "wide": ("id,F1,F2\na,10,20\nb,30,5\n", "id,F2,F1\nb,5,33\na,18,11\n", None, ["--metric", "mae"], 1.5),
    "several labels": (
        "id,rude,long\na,1,1\nb,0,1\nc,0,0\n",
        "id,rude,long\na,.9,.8\nb,.1,.2\nc,.3,.4\n",
        "multilabel",
        ["--metric", "roc_auc"],
        3 / 4,
    ),
}


def write(**texts):
    for name, text in texts.items():
        Path(f"{name}.csv").write_text(text)


def seal(cli, *flags):
    cli("init")
    cli("publish", "--id", "b", "--items", "truth.csv", "--yes", *flags)
    return cli("commit", "truth", "b", "truth.csv")


def final_row(cli):
    cli("close", "b")
    cli("score", "b")
    return cli("leaderboard", "b", "--json").json["standings"][0]["rows"][0]


@pytest.mark.parametrize("name", COMPETITIONS)
def test_evaluate_and_a_blind_benchmark_agree(cli, name):
    truth, model, task, flags, score = COMPETITIONS[name]
    write(truth=truth, model=model)
    [row] = cli("evaluate", "truth.csv", "model.csv", *flags, "--ledger", "own", "--json").json["rows"]
    seal(cli, *flags, *(["--task", task] if task else []))
    cli("commit", "predictions", "b", "model.csv", "--name", "m")
    for each in (row, final_row(cli)):
        assert (each["estimate"], each["rank"]) == (pytest.approx(score, abs=1e-4), 1)
    cli("reveal", "b", "--yes")
    cli("export", "b", "--out", "b.zip")
    cli("verify", "b.zip", "--extract", "rows")


def test_one_line_says_what_was_understood(cli):
    write(truth="id,y,weight\na,1,1\nb,0,2\nc,1,4\nd,0,1\n", model=GUESSES)
    line = "Read ids from 'id', labels from 'y'; classes '0', '1'; 4 of 4 rows count; not used: 'weight'."
    assert f"truth.csv: {line}" in cli("evaluate", "truth.csv", "model.csv", "--json").json["notes"]


def test_the_order_of_the_models_does_not_decide_the_classes(cli):
    write(truth="id,label\na,x\nb,y\n", labels="id,pred\na,x\nb,z\n", shares="id,x,y,z\na,.8,.1,.1\nb,.1,.8,.1\n")
    runs = [["labels.csv", "shares.csv"], ["shares.csv", "labels.csv"]]
    first, second = (cli("evaluate", "truth.csv", *run, "--metric", "macro_f1", "--json").json for run in runs)
    assert (first["benchmark"], first["rows"]) == (second["benchmark"], second["rows"])


def test_rows_never_pair_by_position_in_an_order_that_is_in_doubt(cli):
    write(truth="id,label\npear,1\napple,0\n", model="1\n0\n")
    seal(cli, "--task", "classification")
    assert "cannot pair" in cli("check", "b", "model.csv", "--by-position", expect=2).err
    write(truth="site,value\nx,1\ny,2\nx,3\n", model="site,prediction\ny,2\nx,1\nx,3\n")
    assert "model.csv:2: 'site' is 'y'" in cli("evaluate", "truth.csv", "model.csv", "--by-position", expect=2).err


def test_a_forecast_with_no_outcome_is_not_scored(cli):
    write(items="id\na\nb\nc\n", truth="id,value\na,1\nb,\nc,NA\n", model="a,3\nb,5\nc,7\n")
    cli("init")
    cli(
        "publish",
        "--id",
        "b",
        "--metric",
        "mae",
        "--items",
        "items.csv",
        "--prospective",
        "--closes-at",
        "2999-01-01T00:00Z",
        "--yes",
    )
    cli("commit", "predictions", "b", "model.csv", "--name", "m")
    cli("close", "b")
    assert "1 of 3 rows count" in cli("commit", "truth", "b", "truth.csv").err
    cli("score", "b")
    [row] = cli("leaderboard", "b", "--json").json["standings"][0]["rows"]
    assert (row["estimate"], row["n"]) == (2, 1)


def test_a_drawn_split_leaves_out_the_unscored_rows(cli):
    write(truth="id,y\n" + "".join(f"i{n:02},{n % 2 if n < 10 else -1}\n" for n in range(28)))
    sealed = seal(cli, "--task", "classification", "--unscored-label", "-1", "--feedback", "scores")
    assert "3 public rows for feedback, 7 private" in sealed.err


def test_a_correction_keeps_the_weights(cli):
    write(truth="id,y,w\na,1,1\nb,0,2\n", other="id,y,w\na,1,5\nb,0,2\n")
    seal(cli, "--task", "classification", "--weight-column", "w")
    assert "weight" in cli("amend", "b", "other.csv", "--reason", "r", "--yes", expect=2).err


def test_the_template_has_the_key_and_the_targets(cli):
    write(truth="site,week,low,high\nx|y,1,1.5,2\nz,2,7,9\n")
    seal(cli, "--task", "regression", *KEYED)
    cli("sample", "b", "--out", "sample.csv")
    assert Path("sample.csv").read_text() == "site,week,low,high\nx|y,1,,\nz,2,,\n"


def test_different_keys_never_share_an_id():
    cells = pl.DataFrame({"a": ["x|y", "x", "x\\", "x\\|"], "b": ["z", "y|z", "|z", "z"]})
    ids = key_column([Column(each.name, each) for each in cells]).text()
    assert ids.n_unique() == 4
    assert key_cells(ids, ["a", "b"]).equals(cells)


def test_a_file_added_to_a_frozen_folder_is_named(cli):
    Path("data").mkdir()
    write(truth="id,y\na,1\nb,0\n", **{"data/old": "one"})
    seal(cli, "--task", "classification", "--freeze", "data")
    assert "not frozen" not in cli("check", "b").err
    write(**{"data/new": "two"})
    assert "not frozen: data/new.csv" in cli("check", "b").err
