"""The audit's entry point, under the limits of a browser."""

import json
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evalledger.commitments.keys import parse_vkey
from evalledger.verify.audit.entry import audit_bytes
from evalledger.verify.audit.trust import Trust
from evalledger.verify.common import parallel

GOLDEN = Path(__file__).parents[2] / "golden/format-1"
CASES = {case["given"]["target"]: case for case in json.loads((GOLDEN / "cases.json").read_bytes()).values()}
TASKS = [
    "classification-roc_auc",
    "poisson-mcc",
    "regression-spearman",
    "ink-f1",
    "geometry-within_tolerance_rate",
    "segmentation-bidirectional_coverage",
    "external",
    "none",
]
TARGETS = ["bundles/birds.zip", *(f"tasks/{name}.zip" for name in TASKS)]


def audited(target, **options):
    with tarfile.open(GOLDEN / "tasks.tar.xz") as archive:
        data = archive.extractfile(target).read() if target.startswith("tasks/") else (GOLDEN / target).read_bytes()
    return audit_bytes(data, Trust(keys=[parse_vkey(CASES[target]["given"]["key"])]), **options).as_json()


@pytest.fixture
def started(monkeypatch):
    """The threads that are started, where every job is thought to be worth some."""
    threads, start = [], threading.Thread.start
    monkeypatch.setattr(parallel, "_WORTH_THREADS", 0)
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (threads.append(thread.name), start(thread)))
    return threads


@pytest.mark.parametrize("target", TARGETS)
def test_no_thread_is_started(target, started):
    assert audited(target)["status"] == "pass"
    assert started == []


@pytest.mark.parametrize("target", ["bundles/birds.zip", "tasks/segmentation-bidirectional_coverage.zip"])
def test_a_pool_that_is_handed_in_is_the_only_one_and_gives_the_same_verdict(target, started):
    with ThreadPoolExecutor(1, "handed") as pool:
        assert audited(target, pool=pool) == audited(target)
    assert started == ["handed_0"]


def test_bytes_that_are_no_bundle_fail():
    verdict = audit_bytes(b"not a zip", Trust())
    assert (verdict.status, [finding.code for finding in verdict.findings]) == ("fail", ["input-damaged"])


IMPORT_ALL = """
import importlib, pathlib, sys
sys.modules.update(dict.fromkeys(["scipy", "nacl", "cryptography", "pyrage", "polars"]))
if hasattr(sys, "set_lazy_imports_filter"):
    sys.set_lazy_imports_filter(lambda *_: False)
for package in ("verify", "commitments", "schemas"):
    folder = pathlib.Path(importlib.import_module(f"evalledger.{package}").__file__).parent
    for path in folder.rglob("[!_]*.py"):
        name = ".".join(path.relative_to(folder.parent).with_suffix("").parts)
        try:
            importlib.import_module(f"evalledger.{name}")
        except ImportError:
            print(name)
"""


def test_with_eager_imports_only_modules_loaded_on_demand_need_what_a_browser_lacks():
    needy = subprocess.run([sys.executable, "-c", IMPORT_ALL], capture_output=True, text=True, check=True).stdout
    assert set(needy.split()) == {
        f"commitments.{name}" for name in ("certificates", "cms", "signing_keys", "timestamps")
    }
