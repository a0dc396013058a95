"""The Python API, on arrays and data frames, and with a clock of the test's own."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyrage
import pytest

from evalledger.ledger import BadInput, Ledger, Manifest, Refused, TableOptions, evaluate, verify

IDS = [f"i{n}" for n in range(12)]
LABELS = ["ab"[n % 2] for n in range(12)]


def test_frames_mappings_and_arrays_give_the_same_score():
    guesses = ["a"] * 3 + LABELS[3:]
    models = {
        "pandas": pd.DataFrame({"id": IDS, "prediction": guesses}).iloc[::-1],
        "polars": pl.DataFrame({"id": IDS, "prediction": guesses}),
        "mapping": {"id": IDS, "prediction": guesses},
        # Rows follow the truth, in which i10 comes after i2, though the benchmark sorts it before.
        "array": np.array([[0.9, 0.1] if guess == "a" else [0.2, 0.8] for guess in guesses]),
    }
    result = evaluate(pd.DataFrame({"id": IDS, "label": LABELS}), models, table=TableOptions(by_position=True))
    assert {(row.estimate, row.rank) for row in result.rows} == {(11 / 12, 1)}
    assert len(result.rows) == 4


def test_evaluate_again_adds_a_model_and_repeats_nothing(tables):
    first = evaluate("truth.csv", "wrong2.csv")
    second = evaluate("truth.csv", ["wrong1.csv", "wrong2.csv"], out="b.zip")
    assert second.benchmark == first.benchmark
    assert [(row.name, row.rank) for row in verify("b.zip", key=second.key).rows] == [("wrong1", 1), ("wrong2", 2)]
    assert evaluate("truth.csv", "wrong2.csv", rules={"primary_metric": {"name": "mcc"}}).benchmark != first.benchmark
    with pytest.raises(Refused, match="other rules or another truth"):
        evaluate("truth.csv", "wrong2.csv", benchmark=first.benchmark, rules={"bootstrap_seed": 5})


def test_evaluate_writes_nothing_until_every_file_is_read(tables):
    Path("bad.csv").write_text("id,prediction\ni0,zebra\n")
    with pytest.raises(BadInput) as raised:
        evaluate("truth.csv", ["wrong1.csv", "bad.csv", "absent.csv"], out="b.zip")
    assert {problem.file for problem in raised.value.problems} == {"bad.csv", "absent.csv"}
    assert not Path(".ledger").exists()


def test_regression_is_recognised():
    result = evaluate({"id": IDS, "value": np.arange(12.0)}, {"m": {"id": IDS, "prediction": np.arange(12.0) + 2}})
    assert (result.metric.name, result.rows[0].estimate) == ("rmse", 2)


def test_a_forecast_takes_its_truth_after_the_deadline(tables):
    now = [datetime(2030, 1, 1, tzinfo=UTC)]
    with Ledger.init(clock=lambda: now[0]) as ledger:
        deadline = now[0] + timedelta(days=1)
        manifest = Manifest("b", "classification", items=IDS, classes=["a", "b"], prospective=True, closes_at=deadline)
        ledger.publish(manifest)
        assert ledger.commit_predictions("b", "wrong1.csv", name="early", late=True).order == "blind"
        with pytest.raises(Refused, match="after the close"):
            ledger.commit_truth("b", "truth.csv")
        ledger.extend("b", deadline + timedelta(days=1), reason="an outage")
        now[0] = deadline
        ledger.commit_predictions("b", "wrong2.csv", name="extended")
        now[0] = deadline + timedelta(days=1)
        with pytest.raises(Refused, match="closed"):
            ledger.commit_predictions("b", "wrong0.csv", name="on-the-dot")
        ledger.commit_truth("b", "truth.csv")
        ledger.reveal("b")
    verdict = verify()
    assert (verdict.status, [(row.name, row.rank) for row in verdict.rows]) == ("pass", [("early", 1), ("extended", 2)])


def test_an_auditor_checks_a_benchmark_that_stays_private(cli, publish):
    publish()
    cli("commit", "predictions", "b", "wrong1.csv", "--name", "m")
    cli("close", "b")
    cli("score", "b")
    identity = pyrage.x25519.Identity.generate()
    Path("auditor.key").write_text(f"# a comment\n{identity}\n")
    Path("other.key").write_text(str(pyrage.x25519.Identity.generate()))
    cli("export", "b", "--out", "b.zip.age", "--auditor", identity.to_public())
    assert b"declaration.json" not in Path("b.zip.age").read_bytes()
    cli("verify", "b.zip.age", expect=2)
    cli("verify", "b.zip.age", "--identity", "other.key", expect=2)
    verdict = cli("verify", "b.zip.age", "--identity", "auditor.key", "--json").json
    assert (verdict["phase"], verdict["rows"][0]["recomputed"]) == ("closed", "full")
    cli("export", "b", "--out", "public.zip")
    assert str(identity.to_public()) in cli("verify", "public.zip", expect=3).out


def test_a_report_on_very_many_classes_leaves_the_matrix_out():
    labels = [f"species-{n}" for n in range(2_001)]
    result = evaluate(
        {"id": range(len(labels)), "label": labels}, {"m": {"id": range(len(labels)), "prediction": labels}}
    )
    with Ledger() as ledger:
        metrics = ledger.report(result.benchmark, "m").metrics
    assert (metrics["confusion_matrix"], metrics["macro_f1"], verify().status) == (None, 1, "pass")


def test_booleans_series_and_columns_as_r_names_them():
    truth = pd.DataFrame({"id": IDS, "label": [n % 2 for n in range(12)]})
    models = {
        "booleans": pd.DataFrame({"id": IDS, "prediction": truth.label == 1}),
        "series": truth.set_index("id").label.rename(None).iloc[::-1],
        "r": pd.DataFrame({"id": IDS, "X0": 0.9 - 0.8 * truth.label, "X1": 0.1 + 0.8 * truth.label}),
    }
    assert [row.estimate for row in evaluate(truth, models).rows] == [1, 1, 1]
