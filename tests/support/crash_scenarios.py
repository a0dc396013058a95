"""The operator's writing commands, each with the state that it starts from."""

import json
import subprocess
from typing import NamedTuple

import pyrage

from evalledger.commitments.digests import sha256_hex
from evalledger.commitments.signing_keys import SigningKey

AUDITOR = pyrage.x25519.Identity.generate()
PARTICIPANT = SigningKey.generate("team").verifier
PUBLISH = "publish --id b --task classification --items truth.csv --closes-at 2999-01-01T00:00:00Z --yes"


class Scenario(NamedTuple):
    after: str | None  # the scenario whose result this one starts from
    command: str
    repeats: bool = False  # whether a second run rightly records a second entry
    output: str | None = None
    folder: str = ".ledger"


SCENARIOS = {
    "init": Scenario(None, "init"),
    "evaluate": Scenario(None, "evaluate truth.csv guess.csv --out out.zip", output="out.zip"),
    "publish": Scenario("init", PUBLISH),
    "commit-truth": Scenario("publish", "commit truth b truth.csv"),
    "commit-predictions": Scenario("commit-truth", "commit predictions b guess.csv --name m"),
    "run": Scenario("commit-truth", "run b --model model/card.json --inputs guess.csv --name m", repeats=True),
    "enrol": Scenario("commit-truth", f"enrol b team {PARTICIPANT}"),
    "extend": Scenario("commit-truth", "extend b --closes-at 2999-02-01T00:00:00Z --reason outage"),
    "disclose": Scenario("commit-truth", "disclose b --reason leak"),
    "withdraw": Scenario("commit-predictions", "withdraw b m --reason mistake"),
    "disqualify": Scenario("commit-predictions", "disqualify b m --reason rules"),
    "close": Scenario("commit-predictions", "close b"),
    "score": Scenario("close", "score b"),
    "reveal": Scenario("score", "reveal b --yes"),
    "amend": Scenario("reveal", "amend b corrected.csv --reason mislabelled"),
    "commit-late": Scenario("reveal", "commit predictions b guess.csv --name tardy --late"),
    "anchor": Scenario("close", "anchor --git repository", repeats=True),
    "key-rotate": Scenario("close", "key rotate", repeats=True),
    "key-protect": Scenario("close", "key protect"),
    "export": Scenario("reveal", "export b --out out.zip", output="out.zip"),
    "export-auditor": Scenario("score", f"export b --out out.age --auditor {AUDITOR.to_public()}", output="out.age"),
    "site": Scenario("score", "site --out site", output="site"),
    "reveal-beside-site": Scenario("site", "reveal b --yes"),
    "site-refresh": Scenario("reveal-beside-site", "site --out site", output="site"),
    "backup": Scenario("score", "backup --out backup", output="backup"),
    "backup-encrypted": Scenario("score", f"backup --out backup --recipient {AUDITOR.to_public()}", output="backup"),
    "restore": Scenario("backup", "restore backup --ledger restored", folder="restored"),
}
SCRIPT = """
import os, shutil
shutil.copy(os.environ["LEDGER_INPUTS"], os.environ["LEDGER_OUTPUT"])
"""
CARD = {
    "schema_version": 1,
    "name": "m",
    "author": "tests",
    "license": "CC0-1.0",
    "checkpoint_path": "weights",
    "checkpoint_sha256": sha256_hex(b"weights"),
    "training_data": ["other"],
    "held_out_excluded": True,
    "inference_script": "infer.py",
    "inference_config": {"copies": 1},
    "tasks": ["classification"],
}


def write_inputs(start):
    start.mkdir()
    for file, column, labels in [
        ("truth", "label", "abab"),
        ("corrected", "label", "abaa"),
        ("guess", "prediction", "abbb"),
    ]:
        rows = [f"i{n},{labels[n % 4]}\n" for n in range(12)]
        (start / f"{file}.csv").write_text(f"id,{column}\n" + "".join(rows))
    (start / "auditor.key").write_text(str(AUDITOR))
    subprocess.run(["git", "init", "-q", "--template=", start / "repository"], check=True)
    (start / "tmp").mkdir()
    (start / "model").mkdir()
    for file, text in {"card.json": json.dumps(CARD), "infer.py": SCRIPT, "weights": "weights"}.items():
        (start / "model" / file).write_text(text)
