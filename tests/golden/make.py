"""How the files in format-1/ were made. It was run once, and is kept as a record: the files are never made again.

    PYTHONPATH=tests python -m golden.make

All data is generated, and every key in the output is for tests only. The log is dated 2025, and the certificate of its
timestamp authority ran out that year, so the tests show that anchors outlive the calendar. A later feature gets new
files in a new folder.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from golden import tasks
from golden.verdicts import verdict_of
from pyrage import x25519

from evalledger.commitments.cosignatures import COSIGNATURE_ED25519, COSIGNATURE_ML_DSA_44
from evalledger.ledger import AnchorTargets, Custody, Ledger, back_up, run_model
from evalledger.ledger.witness.cosigner import Cosigner
from support.challenge import Challenge, Clock
from support.dishonest import GOOD, POOR, TRUTH, key_of
from support.regions import as_json, write_files, write_model
from support.tsa import Authority

START = datetime(2025, 3, 1, tzinfo=UTC)
TRUST = ["trust/authority.pem", "trust/ed25519.policy", "trust/ml-dsa.policy"]
SCRIPT = """\
import os, shutil
shutil.copy(os.environ["LEDGER_INPUTS"] + "/guesses.csv", os.environ["LEDGER_OUTPUT"] + "/predictions.csv")
"""


class TickingClock(Clock):
    def __call__(self):
        self.advance(seconds=1)
        return self.now


class Birds(Challenge):
    """Every kind of entry, and every mishap."""

    def __init__(self, ledger, clock, work, out):
        self.ledger, self.clock, self.folder, self.out, self.id = ledger, clock, work, out, "birds"
        self.keys = {name: key_of(name) for name in ("signed", "retracted", "opened", "opened-late", "unopened")}

    def clips(self, column, codes):
        return {"id": [f"clip{n}" for n in range(len(codes))], column: [("finch", "wren")[code] for code in codes]}

    def anchor_with_witness(self, name, algorithm):
        self.clock.advance(hours=1)
        witness = Cosigner(f"test-only.example/{name}", os.urandom(32), algorithm)
        self.ledger.witness_request()
        line = witness.cosign(self.ledger.store.database.checkpoint().text(), int(self.clock().timestamp()))
        self.ledger.accept_reply(str(line).encode(), witness_key=str(witness.verifier))
        policy = f"log {self.ledger.key}\nwitness w {witness.verifier}\nquorum w\n"
        write_files(self.out, {f"trust/{name}.policy": policy.encode()})

    def anchor_with_authority(self):
        authority = Authority(self.folder / "tsa", chain=True, time=self.clock(), valid=(START, START + timedelta(90)))
        self.ledger.accept_reply(authority.reply(self.ledger.timestamp_request()))
        write_files(self.out, {TRUST[0]: authority.root_file.read_bytes()})

    def anchor_with_git(self):
        subprocess.run(["git", "init", "--quiet", self.folder / "site"], check=True)
        self.ledger.anchor(AnchorTargets(repositories=[str(self.folder / "site")]))

    def until_rotation(self):
        """Each anchor covers one submission more than the last, so each changes a row."""
        manifest = {"id": self.id, "task": "classification", "title": "Vogelges\u00e4nge", "bootstrap_samples": 100}
        manifest |= {"closes_at": "2025-04-01T00:00:00Z", "feedback": "scores", "max_submissions": 9}
        path = write_files(self.folder, {"birds.json": as_json(manifest)}) / "birds.json"
        self.ledger.publish(path, items=self.clips("label", TRUTH))
        self.ledger.commit_truth(self.id, self.clips("label", TRUTH))
        self.submit("twice", POOR, author="team")
        self.anchor_with_authority()
        self.submit("twice", GOOD, author="team")
        self.anchor_with_witness("ed25519", COSIGNATURE_ED25519)
        self.ledger.enrol(self.id, "signed", str(self.keys["signed"].verifier))
        signed = self.submit_signed("signed", self.keys["signed"], POOR)
        self.anchor_with_witness("ml-dsa", COSIGNATURE_ML_DSA_44)
        self.submit("cheat", TRUTH)
        self.anchor_with_git()
        (self.out / "receipt.tlog-proof").write_bytes(self.ledger.prove(signed.entry).encode())

    def after_rotation(self):
        ledger = self.ledger
        ledger.score(self.id)
        for name in list(self.keys)[1:]:
            ledger.enrol(self.id, name, str(self.keys[name].verifier))
            self.submit_signed(name, self.keys[name], hash_only=name != "retracted")
        self.withdraw_signed("retracted", self.keys["retracted"])
        ledger.commit_failure(self.id, name="crashed", reason="the script exited with status 1")
        ledger.extend(self.id, "2025-04-08T00:00:00Z", reason="an outage")
        self.submit("partial", GOOD[:6], allow_missing=True)
        ledger.withdraw(self.id, "partial", reason="two rows short")
        ledger.disqualify(self.id, "cheat", reason="used the test set")
        self.clock.advance(days=40)
        ledger.close(self.id)
        self.open("opened")
        self.submit("tardy", late=True)
        ledger.disclose(self.id, reason="a slide showed the labels", occurred_at=self.clock())
        ledger.score(self.id)
        self.open("opened-late")
        ledger.amend(self.id, self.clips("label", [1, *TRUTH[1:7]]), reason="one label was wrong, one clip silent")
        ledger.reveal(self.id, custody=Custody("Example lab", "The labels stayed on one machine."))
        self.submit("hindsight", TRUTH, late=True)  # Left unscored, for the audit to score.


def cells(ledger, work, out):
    """Every option of a table, with model cards and a run in the sandbox."""
    rng = np.random.default_rng(2)
    codes, rows = rng.integers(0, 3, 48), {"id": tasks.ids(48)}
    truth = rows | {"label": np.take(tasks.CLASSES, codes), "patient": [f"p{n // 3}" for n in range(48)]}
    truth |= {"region": ["north", "south"] * 24, "split": ["public"] * 12 + ["private"] * 36}
    frozen = {"protocol.txt": b"Count each cell once.\n"}
    write_files(out / "frozen", frozen)
    write_files(work, frozen | {"practice/labels.csv": b"id,label\nx,wren\n"})
    manifest = {
        "id": "cells",
        "task": "classification",
        "primary_metric": {"name": "log_loss"},
        "group_by": "patient",
        "comparison": "paired",
        "bootstrap_samples": 100,
        "bootstrap_seed": 7,
        "feedback": "scores",
        "review": {"budgets": [0.1, 0.4], "repeats": 20},
        "evaluation_data": ["cells/test"],
        "freeze": ["protocol.txt"],
        "development_truth": [{"id": "practice", "path": "practice"}],
    }
    ledger.publish(write_files(work, {"cells.json": as_json(manifest)}) / "cells.json", items=truth)
    ledger.commit_truth("cells", truth)
    card = write_model(work / "model", tasks=["classification"], development_truth=["practice"])
    (work / "model/predict.py").write_text(SCRIPT)
    columns = rows | tasks.noisy_probabilities(rng, codes, 4)
    lines = [columns, *zip(*columns.values(), strict=True)]
    write_files(work, {"inputs/guesses.csv": "".join(",".join(map(str, line)) + "\n" for line in lines).encode()})
    ran = run_model(ledger, "cells", model=card, inputs=work / "inputs", name="sandboxed")
    assert ran.failure is None, ran
    ledger.score("cells")
    ledger.commit_predictions("cells", rows | tasks.noisy_probabilities(rng, codes, 0.5), name="carded", model=card)
    ledger.commit_predictions("cells", rows | tasks.noisy_probabilities(rng, codes), name="cardless")
    ledger.close("cells")
    ledger.score("cells")
    ledger.reveal("cells")


def forecast(ledger, clock, out):
    """Prospective, closed by its deadline alone, opened to an auditor and never revealed."""
    _, truth, predictions = tasks.regression(np.random.default_rng(3), 1)
    manifest = {"id": "forecast", "task": "regression", "prospective": True, "closes_at": "2025-06-01T00:00:00Z"}
    ledger.publish(manifest | {"bootstrap_samples": 100, "enrolment": "open"}, items={"id": truth["id"]})
    ledger.commit_predictions("forecast", predictions, name="trend")
    clock.advance(days=60)
    ledger.commit_truth("forecast", truth)
    ledger.score("forecast")
    auditor = x25519.Identity.generate()
    (out / "auditor.test-only-key").write_text(f"{auditor}\n")
    ledger.export_for_auditor("forecast", out / "bundles/auditor.zip.age", str(auditor.to_public()))


def main_ledger(work, out):
    """Returns its cases and its last checkpoint."""
    clock = TickingClock(START)
    (out / "bundles").mkdir()
    with Ledger.init(work / "ledger", origin="test-only.example/golden", clock=clock) as ledger:
        key, birds = ledger.key, Birds(ledger, clock, work, out)
        birds.until_rotation()
        ledger.export("birds", out / "bundles/before-rotation.zip")
        ledger.rotate_key()
        back_up(ledger, out / "early.backup")
        birds.after_rotation()
        cells(ledger, work, out)
        forecast(ledger, clock, out)
        for benchmark in ("birds", "cells", "forecast"):
            ledger.export(benchmark, out / f"bundles/{benchmark}.zip")
        last = ledger.store.database.signed_checkpoint()
    # All but the last keep the vault apart from git, and the last belongs to the machine.
    left_out = shutil.ignore_patterns(".git*", "HEAD", "config", "objects", "refs", "spare-*", "sources")
    shutil.copytree(work / "ledger", out / "ledger", ignore=left_out)
    cases = {
        "ledger": {"target": "ledger", "trust": TRUST},
        "birds": {"target": "bundles/birds.zip", "trust": TRUST, "since": ["receipt.tlog-proof"]},
        "cells": {"target": "bundles/cells.zip", "frozen": "frozen"},
        "sealed": {"target": "bundles/forecast.zip"},
        "auditor": {"target": "bundles/auditor.zip.age", "identity": "auditor.test-only-key"},
        "receipt": {"target": "receipt.tlog-proof"},
        "before-rotation": {"target": "bundles/before-rotation.zip"},
    }
    for path in TRUST:
        cases[f"before-rotation-{Path(path).stem}"] = cases["before-rotation"] | {"trust": [path]}
    return {name: case | {"key": key} for name, case in cases.items()}, last


def small_ledgers(work, out, predecessor):
    """Yields their cases."""
    scenarios = dict(tasks.scenarios())
    (out / "tasks").mkdir()
    for name, scenario in (scenarios | {"successor": scenarios["undefined"]}).items():
        options = {"clock": TickingClock(START + timedelta(days=200))}
        options |= {"predecessor": predecessor} if name == "successor" else {}
        key = tasks.export(name, scenario, work / name, out / f"tasks/{name}.zip", **options)
        yield name, {"target": f"tasks/{name}.zip", "key": key}


def make(destination):
    if destination.exists():
        sys.exit(f"{destination} exists, and golden files are never made again")
    with tempfile.TemporaryDirectory() as scratch:
        work, out = Path(scratch, "work"), Path(scratch, "out")
        work.mkdir()
        out.mkdir()
        os.environ["LEDGER_HOME"] = str(Path(scratch, "home"))
        cases, last = main_ledger(work, out)
        cases |= small_ledgers(work, out, last)
        os.environ["LEDGER_HOME"] = str(Path(scratch, "reader"))
        recorded = {name: {"given": given, "verdict": verdict_of(out, **given)} for name, given in cases.items()}
        lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(case)}" for name, case in recorded.items())
        (out / "cases.json").write_text(f"{{\n{lines}\n}}\n")
        # Together these bundles compress far better than apart.
        with tarfile.open(out / "tasks.tar.xz", "w:xz") as archive:
            archive.add(out / "tasks", "tasks", filter=lambda member: member.replace(mtime=0, deep=False))
        shutil.copytree(out, destination, ignore=shutil.ignore_patterns("tasks"))


if __name__ == "__main__":
    make(Path(__file__).with_name("format-1"))
