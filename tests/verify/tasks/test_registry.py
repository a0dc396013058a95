"""A task that is registered from one new file works everywhere, with no other edit."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest

from evalledger.ledger import Ledger, verify
from evalledger.verify.tasks import registry
from support.dishonest import outcome
from support.server import Team, serving
from support.shared import REPOSITORY
from support.toy_task import Darts

WITH_DARTS = """
from evalledger.verify.tasks.registry import register
from support.toy_task import Darts
register(Darts())
from evalledger.ledger.cli.app import main
main()
"""
TRUTH = np.random.default_rng(1).normal(size=200).round(3)


def table(name, column, values):
    Path(name).write_text(f"id,{column}\n" + "".join(f"throw{n:03},{value}\n" for n, value in enumerate(values)))
    return name


def test_a_toy_task_goes_from_its_flags_to_a_verified_bundle(cli, monkeypatch):
    cli("init")
    flags = ["--id", "birds", "--task", "darts", "--margin", "0.25", "--feedback", "scores", "--yes"]
    command = [sys.executable, "-c", WITH_DARTS, "publish", "--items", table("truth.csv", "value", TRUTH), *flags]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(REPOSITORY / "tests")})
    with monkeypatch.context() as patch, Ledger() as ledger:
        patch.setattr(registry, "_TASKS", dict(registry._TASKS))
        registry.register(Darts())
        assert cli("schema", "manifest").json["$defs"]["Manifest"]["properties"]["margin"]
        cli("commit", "truth", "birds", "truth.csv")
        cli(
            "commit",
            "predictions",
            "birds",
            table("far.csv", "prediction", TRUTH + np.arange(200) % 2),
            "--name",
            "far",
        )
        with serving(ledger) as url:
            ann = Team(ledger, "ann")
            with ann.at(url) as remote:
                remote.commit_predictions("birds", table("near.csv", "prediction", TRUTH + 0.2), name="ann")
            assert [row["n"] for row in cli("score", "birds", "--json").json["rows"]] == [60, 60]
            for step in (["close"], ["score"], ["reveal", "--yes"], ["export", "--out", "darts.zip"]):
                cli(*step, "birds")
            page = httpx.get(f"{url}/benchmarks/birds/", trust_env=False).text
            assert all(text in page for text in ("Darts", "hit_rate", "Margin", "0.25", "The lead is clear"))
        assert "hit_rate" in cli("report", "birds", "far").out
        verdict = verify("darts.zip", key=ledger.key)
        assert [(row.name, row.band, row.n) for row in verdict.rows] == [("ann", 1, 140), ("far", 2, 140)]
        assert (verdict.status, verdict.rows[0].estimate) == ("pass", 1)
    registry.manifest_type.cache_clear()
    assert outcome(verify("darts.zip")) == "incomplete unsupported"  # to a reader that lacks the task


@pytest.mark.parametrize("package", ["ledger", "verify"])
def test_nothing_outside_the_tasks_compares_with_a_tasks_name(package):
    names = {task.name for task in registry.offered_tasks()} - {"none"}
    outside = [path for path in (REPOSITORY / package).rglob("*.py") if not {"tasks", "scroliq"} & set(path.parts)]
    found = [
        f"{path.name}:{node.lineno}"
        for path in outside
        if path.name != "task_guess.py"  # its job is to choose among the built-in tasks
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Compare)
        and names & {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
    ]
    assert (len(outside) > 20, found) == (True, [])
