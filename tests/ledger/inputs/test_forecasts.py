"""Forecast files as hubs and people write them."""

import csv
import shutil
from pathlib import Path

import polars as pl
import pytest

from evalledger.ledger import evaluate
from support.forecasts import KEY, LEVELS, day, forecasts, observations, saved, wis
from support.shared import shared

LEVEL = pl.col("output_type_id")


def scored(cli, model, *flags, truth=None):
    found = cli("evaluate", saved(observations() if truth is None else truth, "truth.csv"), model, "--json", *flags)
    (row,) = found.json["rows"]
    return row["estimate"], row["n"], " ".join(found.json["notes"])


def wide(*names):
    frame = forecasts().pivot("output_type_id", index=KEY, values="value")
    return frame.rename(dict(zip(map(str, LEVELS), names, strict=True)))


def rounds():
    first, second = forecasts().partition_by("reference_date")
    saved(first, "model/a.csv")
    saved(second.select(reversed(second.columns)).with_columns(LEVEL.cast(pl.Float32)), "model/b.parquet")
    Path("model/README.md").write_text("A model.")
    return "model"


def with_other_rows():
    others = forecasts().with_columns(output_type=pl.lit("pmf"), output_type_id=pl.lit("large"), value=pl.lit(None))
    return saved(pl.concat([forecasts(), others], how="vertical_relaxed"), "m.csv")


def from_a_spreadsheet():
    forecasts().write_csv("m.csv", separator=";", decimal_comma=True, include_bom=True, line_terminator="\r\n")
    return "m.csv"


FORMS = {
    "shuffled": lambda: saved(forecasts().sample(fraction=1, shuffle=True, seed=1), "m.csv"),
    "rounds": rounds,
    "zip": lambda: shutil.make_archive("m", "zip", ".", rounds()),
    "other output types": with_other_rows,
    "spreadsheet": from_a_spreadsheet,
    "older hub": lambda: saved(forecasts().rename({"output_type": "type", "output_type_id": "quantile"}), "m.csv"),
    "fractions": lambda: saved(wide("q0.1", "q0.5", "q0.9"), "m.csv"),
    "bare": lambda: saved(wide("0.1", "0.50", "0.9"), "m.csv"),
    "percentiles": lambda: saved(wide("P10", "P50", "P90"), "m.parquet"),
    "percent": lambda: saved(wide("10%", "50%", "90%"), "m.csv"),
    "thousandths": lambda: saved(wide("q100", "q500", "q900"), "m.csv"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_score(cli, form):
    assert scored(cli, FORMS[form](), "--task", "quantiles")[:2] == (pytest.approx(wis()), 12)


def test_targets_without_dates_are_the_rows_of_the_truth(cli):
    Path("m.csv").write_text("id,q0.25,q0.75\nb,0,4\na,1,1\nc,5,6\nelsewhere,0,0\n")
    truth = pl.DataFrame({"id": list("abcd"), "value": [3, 2, None, 7]})
    estimate, n, notes = scored(cli, "m.csv", truth=truth)
    assert (estimate, n) == (1.5, 2)
    assert "Covers 3 of 4 targets, without 'd'" in notes
    assert "does not have: 'elsewhere'" in notes


def test_data_frames_imply_the_task():
    assert evaluate(observations(), {"m": forecasts()}).rows[0].estimate == pytest.approx(wis())


def test_other_levels_and_output_types_are_noted(cli):
    estimate, _, notes = scored(cli, with_other_rows(), "--levels", "0.5")
    assert estimate == pytest.approx(37)
    assert "level 0.1, 0.9" in notes
    assert "rows of output type 'pmf'" in notes


def test_outcomes_that_are_empty_or_yet_to_come_are_not_scored(cli):
    truth = observations().filter(pl.col("target_end_date") != day(2))
    truth = truth.with_columns(pl.when(pl.col("location") != "US").then("observation"))
    assert scored(cli, saved(forecasts(), "m.csv"), truth=truth)[:2] == (pytest.approx(wis(1, ["01", "02"])), 6)


def test_the_latest_version_of_a_series_counts(cli):
    stale = observations().with_columns(pl.col("observation") * 2, as_of=day(3))
    truth = pl.concat([observations().with_columns(as_of=day(4)), stale]).rename({"target_end_date": "date"})
    assert scored(cli, saved(forecasts(), "m.csv"), truth=truth)[0] == pytest.approx(wis())


def changed(row, column, value):
    frame = forecasts().with_columns(pl.col(column).cast(pl.String))
    frame[row, column] = value
    return frame


@pytest.mark.parametrize(
    ("model", "truth", "words"),
    [
        (forecasts()[1:], observations(), ["m.csv:2", "0|01|2024-01-06|2024-01-06", "lacks level 0.1"]),
        (changed(4, "value", None), observations(), ["m.csv:5", "lacks level 0.5"]),
        (changed(5, "value", "1"), observations(), ["m.csv:7", "cross: 1.0 at level 0.9 is below 110.0 at level 0.5"]),
        (changed(5, "value", "inf"), observations(), ["m.csv:7", "not a finite number"]),
        (changed(5, "output_type_id", "90"), observations(), ["m.csv:7", "not a quantile level"]),
        (changed(5, "output_type_id", "0.50"), observations(), ["m.csv:7", "given twice, first on line 6"]),
        (pl.concat([wide("q10", "q50", "q90")] * 2), observations(), ["m.csv:14", "given twice, first on line 2"]),
        (wide("q10", "q50", "q90").with_columns(q10=None), observations(), ["m.csv:2", "lacks level 0.1"]),
        (wide("q90", "q50", "q10"), observations(), ["m.csv:2", "cross"]),
        (wide("q1", "q2", "q3"), observations(), ["holds no quantiles"]),
        (forecasts().with_columns(output_type=pl.lit("cdf")), observations(), ["holds no quantile forecast"]),
        (forecasts(), pl.concat([observations()] * 2), ["truth.csv:23", "duplicate"]),
        (forecasts(), observations().drop("location"), ["no column 'location'"]),
        (forecasts(), observations().with_columns(pl.col("location").str.strip_prefix("0")), ["leading zeros"]),
    ],
)
def test_faults_are_refused_by_name(cli, model, truth, words):
    error = cli("evaluate", saved(truth, "truth.csv"), saved(model, "m.csv"), "--task", "quantiles", expect=2).err
    assert [word for word in words if word not in " ".join(error.split())] == []
    assert not Path(".ledger").exists()


def test_no_model_narrows_the_levels_and_no_round_repeats_a_target(cli):
    truth, few = saved(observations(), "truth.csv"), saved(forecasts().filter(LEVEL > 0.1), "few.csv")
    for models in ([few, rounds()], [rounds(), few]):
        error = " ".join(cli("evaluate", truth, *models, expect=2).err.split())
        assert "few.csv: lacks level 0.1" in error
        assert "--levels 0.5,0.9" in error
    shutil.copy("model/a.csv", "model/c.csv")
    assert "again, after model/a.csv" in " ".join(cli("evaluate", truth, "model", expect=2).err.split())


def test_flusight_gives_the_published_scores(cli):
    hub = shared("data/hubverse-flusight")
    files = [hub / "target-data/time-series.csv", *sorted((hub / "model-output").iterdir())]
    done = cli("evaluate", *files, "--levels", "0.05,0.1,0.25,0.5,0.75,0.9,0.95", "--id", "b", "--out", "b.zip")
    verdict = cli("verify", "b.zip", "--key", cli("key").out.strip(), "--json").json
    assert (verdict["status"], [row["recomputed"] for row in verdict["rows"]]) == ("pass", ["full"] * 3), done.out
    published = list(csv.DictReader((hub / "published.csv").read_text().splitlines()))
    assert len(published) == 6
    for model in {row["model_id"] for row in published}:
        report, rows = cli("report", "b", model, "--json").json, [row for row in published if row["model_id"] == model]
        expected = {row["location"]: float(row["wis"]) for row in rows}
        assert {each["id"]: each["estimate"] for each in report["regions"]} == pytest.approx(expected, rel=1e-12)
        for name in ("ae_median", "interval_coverage_80", "interval_coverage_90"):
            assert report["metrics"][name] == pytest.approx(sum(float(row[name]) for row in rows) / 2)
