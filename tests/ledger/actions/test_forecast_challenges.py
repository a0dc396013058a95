"""Forecast benchmarks from publication to the audit, with models that leave targets out."""

import io
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

from evalledger.ledger import Ledger, verify
from support.forecasts import day, forecasts, observations, saved, wis
from support.server import Team, serving

MODELS = {
    "good": forecasts(2),
    "poor": forecasts(4),
    "picky": forecasts(0, ["01"]),
    "easy": forecasts(3, ["01", "02"]),
    "hard": forecasts(1, ["02", "US"]),
}


def ranks(rows):
    return {row["name"]: row["rank"] for row in rows}


def publish(cli, *flags):
    cli("init")
    cli("publish", "--id", "b", "--task", "quantiles", "--items", saved(forecasts(), "all.csv"), "--yes", *flags)
    saved(observations(), "truth.csv")


@pytest.mark.parametrize("comparison", ["paired", "overlap"])
def test_leaving_targets_out_gains_no_rank(cli, comparison):
    publish(cli, "--comparison", comparison)
    cli("commit", "truth", "b", "truth.csv")
    for name, frame in MODELS.items():
        cli("commit", "predictions", "b", saved(frame, f"{name}.csv"), "--name", name)
    cli("close", "b")
    cli("score", "b")
    assert ranks(cli("leaderboard", "b", "--json").json["rows"]) == {
        "good": 1,
        "poor": 2,
        "easy": 3,
        "hard": 3,
        "picky": 5,
    }

    cli("reveal", "b", "--yes")
    cli("export", "b", "--out", "b.zip")
    verdict = cli("verify", "b.zip", "--key", cli("key").out.strip(), "--json").json
    for rows in (verdict["rows"], cli("leaderboard", "b", "--json").json["rows"]):
        assert ranks(rows) == {"good": 1, "poor": 2, "hard": 3, "easy": 4, "picky": 5}
    assert "cover only some items" in " ".join(cli("leaderboard", "b").out.split())
    compared = cli("compare", "b", "good", "easy", "--json").json
    assert compared["estimates"] == pytest.approx([wis(2, ["01", "02"]), wis(3, ["01", "02"])])
    assert compared["better"] is None  # six observations are too few
    assert cli("compare", "b", "picky", "hard", "--json").json["difference"] is None


def test_a_prospective_round_with_its_rows_and_pages(cli):
    publish(cli, "--prospective", "--closes-at", (datetime.now(UTC) + timedelta(days=1)).isoformat())
    cli("commit", "predictions", "b", saved(MODELS["easy"], "easy.csv"), "--name", "easy")
    cli("close", "b")
    cli("commit", "truth", "b", "truth.csv")
    cli("score", "b")
    cli("reveal", "b", "--yes")
    with Ledger() as ledger:
        rows = ledger.rows("b", "easy")
    assert rows.select("value", "q0.1", "q0.5", "q0.9").row(0) == (10, 8, 13, 18)
    assert rows["q0.5"].null_count() == 4
    assert "interval_coverage_80" in cli("report", "b", "easy").out
    cli("site", "--out", "site")
    assert any("interval_coverage_80" in page.read_text() for page in Path("site").rglob("*.html"))


def test_a_split_keeps_the_forecasts_of_one_observation_together(cli):
    publish(cli, "--feedback", "scores")
    cli("commit", "truth", "b", "truth.csv")
    cli("commit", "predictions", "b", "all.csv", "--name", "m")
    cli("close", "b")
    cli("score", "b")
    cli("reveal", "b", "--yes")
    with Ledger() as ledger:
        sides = ledger.rows("b", "m").group_by("group").agg(pl.col("split").n_unique(), pl.col("value").n_unique())
    assert sides.drop("group").rows() == [(1, 1)] * 9


def test_a_team_fills_in_the_sample_and_submits_it_to_the_service(cli):
    publish(cli)
    cli("commit", "truth", "b", "truth.csv")
    with Ledger() as ledger, serving(ledger) as url:
        with Team(ledger, "ann", "b").at(url) as remote:
            sample = cli("sample", "b", "--remote", url, "--key", ledger.key).out
            filled = pl.when(pl.col("location") == "01").then(0)
            frame = pl.read_csv(io.StringIO(sample), infer_schema=False)
            saved(frame.with_columns(filled.alias(name) for name in ("q0.1", "q0.5", "q0.9")), "ann.csv")
            checked = cli("check", "b", "ann.csv", "--remote", url, "--key", ledger.key, "--json").json
            assert checked["ok"]
            assert "Covers 4 of 12 targets" in " ".join(checked["notes"])
            remote.commit_predictions("b", "ann.csv", name="ann")
        ledger.close("b")
        ledger.score("b")
        ledger.reveal("b")
        ledger.export("b", "b.zip")
        verdict = verify("b.zip", key=ledger.key)
    assert (verdict.status, verdict.rows[0].rank, verdict.rows[0].estimate) == ("pass", 1, pytest.approx(30))


def test_a_correction_adds_an_outcome_that_came_late(cli):
    publish(cli)
    late = (pl.col("location") == "US") & (pl.col("target_end_date") == day(2))
    cli("commit", "truth", "b", saved(observations().filter(~late), "early.csv"))
    cli("commit", "predictions", "b", saved(forecasts().head(3), "one.csv"), "--name", "one")
    cli("commit", "predictions", "b", saved(forecasts().filter(~late), "most.csv"), "--name", "most")
    cli("commit", "predictions", "b", saved(MODELS["poor"], "poor.csv"), "--name", "poor")
    cli("close", "b")
    cli("score", "b")
    assert ranks(cli("leaderboard", "b", "--json").json["rows"]) == {"most": 1, "poor": 2, "one": 3}
    cli("amend", "b", "truth.csv", "--reason", "a late report")
    cli("score", "b")
    assert ranks(cli("leaderboard", "b", "--json").json["rows"]) == {"poor": 1, "most": 2, "one": 3}
