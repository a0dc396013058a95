"""A blind benchmark of labels, with weights and subtasks, from its flags to a verified bundle."""

import zipfile
from pathlib import Path

import numpy as np
from sklearn import metrics

from evalledger.ledger import Ledger, verify
from support.metric_oracles import close

SOURCE = np.random.default_rng(0)
TRUTH, WEIGHTS = SOURCE.integers(0, 2, (120, 2)), SOURCE.integers(1, 9, 120)
GIVEN = (0.2 * TRUTH + 0.8 * SOURCE.random((120, 2))).round(3)
SUBTASKS = np.array(["meadow", "forest", "forest"] * 40)


def table(name, header, *columns):
    rows = (",".join([f"clip{n:03}", *map(str, cells)]) for n, cells in enumerate(zip(*columns, strict=True)))
    Path(name).write_text("\n".join([header, *rows]) + "\n")
    return name


def test_figures_by_subtask_stay_sealed_until_the_reveal(cli):
    truth = table("truth.csv", "id,wren,finch,w,subtask", *TRUTH.T, WEIGHTS, SUBTASKS)
    flags = ["--task", "multilabel", "--weight-column", "w", "--average", "macro", "--missing", "wrong", "--yes"]
    cli("init")
    cli("publish", "--id", "birds", "--items", truth, *flags)
    cli("commit", "truth", "birds", truth)
    cli("commit", "predictions", "birds", table("model.csv", "id,wren,finch", *GIVEN.T), "--name", "model")
    for step in (["close"], ["score"], ["export", "--out", "sealed.zip"]):
        cli(*step, "birds")
    with zipfile.ZipFile("sealed.zip") as bundle:
        assert not any(b"meadow" in bundle.read(name) for name in bundle.namelist())

    cli("reveal", "birds", "--yes")
    cli("export", "birds", "--out", "open.zip")
    shown = cli("report", "birds", "model").out
    assert all(text in shown for text in ("meadow", "mean over subtasks", "Scores by target", "finch"))
    with Ledger() as ledger:
        verdict = verify("open.zip", key=ledger.key)
    parts = (name == SUBTASKS for name in ("meadow", "forest"))
    expected = np.mean([metrics.roc_auc_score(TRUTH[rows], GIVEN[rows], sample_weight=WEIGHTS[rows]) for rows in parts])
    assert (verdict.status, verdict.rows[0].estimate) == ("pass", close(expected))
