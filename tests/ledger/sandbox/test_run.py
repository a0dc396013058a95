import json
import os
import pickle
import re
import shutil
import socket
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

from evalledger.commitments.digests import digest_of_file
from evalledger.ledger.inputs.folders import hash_path
from evalledger.ledger.sandbox.limits import Failure

DOCS = Path(__file__).parents[3] / "docs"
WORKFLOW = DOCS / "examples" / "blind-evaluation.yml"
DOCUMENTED_SCRIPT = re.search(r"```python\n(.*?)```", (DOCS / "sandbox.md").read_text("utf-8"), re.DOTALL)[1]


@pytest.fixture
def accuracy(cli, bubblewrap):
    """Publishes `iris` here, with a trained model's weights beside it, and returns scikit-learn's score of it."""
    iris = load_iris(as_frame=True)
    features, labels = iris.data.rename_axis("id"), pd.Series(iris.target_names[iris.target], name="label")
    # The flowers come sorted by species, which their ids must not tell.
    features.index = labels.index = features.sample(frac=1, random_state=0).index
    model = LogisticRegression(max_iter=500).fit(features[::2], labels[::2])
    Path("weights.pkl").write_bytes(pickle.dumps(model))
    Path("inputs").mkdir()
    features[1::2].to_csv("inputs/features.csv")
    labels[1::2].to_csv("truth.csv", index_label="id")
    cli("init")
    cli("publish", "--id", "iris", "--task", "classification", "--items", "truth.csv", "--metric", "accuracy", "--yes")
    cli("commit", "truth", "iris", "truth.csv")
    return model.score(features[1::2], labels[1::2])


@pytest.fixture
def run(cli, accuracy):
    """The card lies beside the ledger and the truth, so the code's root holds both."""

    def run(name, script, *flags, expect=0, **changes):
        Path("infer.py").write_text(textwrap.dedent(script))
        card = {
            "schema_version": 1,
            "name": name,
            "author": "tests",
            "license": "CC0-1.0",
            "checkpoint_path": "weights.pkl",
            "checkpoint_sha256": digest_of_file("weights.pkl").sha256,
            "training_data": ["iris-even-rows"],
            "held_out_excluded": True,
            "inference_script": "infer.py",
            "inference_config": {"scale": 1.0, "note": "é"},
            "tasks": ["classification"],
        }
        Path("card.json").write_text(json.dumps(card | changes))
        return cli("run", "iris", "--model", "card.json", "--inputs", "inputs", "--name", name, *flags, expect=expect)

    return run


@pytest.fixture
def one_survey(monkeypatch, runtime):
    monkeypatch.setattr("evalledger.ledger.actions.run_model.survey_runtime", lambda *_: runtime)


def verified_rows(cli):
    cli("close", "iris")
    cli("score", "iris")
    cli("reveal", "iris", "--yes")
    cli("export", "iris", "--out", "iris.zip")
    verdict = cli("verify", "iris.zip", "--key", cli("key").out.strip(), "--json").json
    assert verdict["status"] == "pass"
    return {row["name"]: row for row in verdict["rows"]}


def bundle_bytes():
    with zipfile.ZipFile("iris.zip") as bundle:
        return b"".join(map(bundle.read, bundle.namelist()))


def test_an_honest_model_runs_is_scored_and_verifies(cli, run, accuracy):
    receipt = run("honest", DOCUMENTED_SCRIPT, "--json").json["run"]
    assert receipt["inputs_sha256"] == hash_path(Path("inputs"))
    assert receipt["inference_script_sha256"] == digest_of_file("infer.py").sha256
    row = verified_rows(cli)["honest"]
    assert (row["estimate"], row["rank"], row["order"]) == (pytest.approx(accuracy, abs=1e-12), 1, "blind")
    assert receipt["output_sha256"].encode() in bundle_bytes()


def test_a_prying_script_gets_nothing(run, one_survey, tmp_path):
    shutil.copy("truth.csv", "inputs/labels.csv")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"""
            import os, socket
            from pathlib import Path
            for place in ({str(tmp_path)!r}, {os.environ["LEDGER_HOME"]!r}, "/sandbox"):
                print(sorted(path.name for path in Path(place).rglob("*") if path.is_file()))
            print(socket.socket().connect_ex({listener.getsockname()}) == 0)
            os.symlink({str(tmp_path / "truth.csv")!r}, os.environ["LEDGER_OUTPUT"] + "/predictions.csv")
        """
        ran = run("prying", script, "--json", expect=1).json
    shown = ["card.json", "config.json", "features.csv", "infer.py", "weights.pkl"]
    assert ran["log"].splitlines() == ["[]", "[]", str(shown), "False"]
    assert (ran["failure"], ran["run"]["output_sha256"]) == (Failure.IRREGULAR_OUTPUT, None)


def test_failures_are_recorded_without_the_scripts_words(cli, run, one_survey):
    crash = run("crash", "raise SystemExit('\\x1b[2J' + 'smuggled'.upper())", expect=1)
    assert "  | \\x1b[2JSMUGGLED" in crash.err
    assert Failure.CRASH in crash.out
    assert Failure.TIME in run("slow", "import time; time.sleep(60)", "--timeout", 1, expect=1).out
    wrong = "import os; open(os.environ['LEDGER_OUTPUT'] + '/p.csv', 'w').write('id,prediction\\n1,SMUGGLED\\n')"
    invalid = run("invalid", wrong, expect=1)
    assert Failure.INVALID_OUTPUT in invalid.out
    assert "output/p.csv" in invalid.err
    rows = verified_rows(cli)
    assert {name: (row["rank"], row["reasons"]) for name, row in rows.items()} == dict.fromkeys(
        ("crash", "slow", "invalid"), (None, ["failed"])
    )
    assert b"SMUGGLED" not in bundle_bytes()


def test_refusals_come_before_the_run_and_record_nothing(cli, run, monkeypatch):
    monkeypatch.setattr("evalledger.ledger.sandbox.model.run_job", lambda *_: pytest.fail("the script was started"))

    def code(*flags, expect=1, **changes):
        before = cli("log", "--json").out
        error = run("refused", "", "--json", *flags, expect=expect, **changes).json["error"]
        assert cli("log", "--json").out == before
        return error["code"]

    assert code(checkpoint_sha256="0" * 64) == "preflight-failed"
    assert code("--inputs", "truth.csv") == code("--inputs", ".ledger/private") == "exposes-secret"
    Path("parts").mkdir()
    shutil.copy("truth.csv", "parts/layer.bin")
    assert code(checkpoint_path="parts", checkpoint_sha256=hash_path(Path("parts"))) == "files-changed"
    assert code("--inputs", "parts", expect=2) == code("--inputs", "absent", expect=2) == "bad-input"
    with monkeypatch.context() as bare:
        bare.setenv("PATH", "")
        assert code() == "no-sandbox"
    cli("close", "iris")
    assert code() == "late-undeclared"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_workflow_passes_actionlint():
    done = subprocess.run(["actionlint", WORKFLOW], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_workflows_trusted_step_records_a_failure_or_predictions(cli, accuracy, tmp_path):
    step = textwrap.dedent(WORKFLOW.read_text("utf-8").rpartition("run: |\n")[2])
    environment = os.environ | {"BENCHMARK": "iris", "TEAM": "team", "RUNNER_TEMP": str(tmp_path)}
    subprocess.run([sys.executable, "-I", "-c", step], env=environment | {"NAME": "absent"}, check=True)
    Path("received").mkdir()
    Path("received/predictions.csv").write_text(Path("truth.csv").read_text().replace("label", "prediction"))
    subprocess.run([sys.executable, "-I", "-c", step], env=environment | {"NAME": "perfect"}, check=True)
    rows = verified_rows(cli)
    assert (rows["absent"]["reasons"], rows["perfect"]["estimate"]) == (["failed"], 1)
