"""Run each job by us and by the usual tool, in turn, on the same input: see docs/speed.md.

Every run is a process of its own. The answers must agree. Times are medians, and memory is the process's peak.
"""

import argparse
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from jobs.common import waited_for


class Job(NamedTuple):
    """`jobs/MODULE.py` has `prepare_INPUT`, `ours_NAME` and `peer_NAME`, each taking the input's folder.

    The last two return their answers. One named `seconds` replaces the time of the whole call.
    """

    module: str
    name: str
    input: str
    title: str
    peer: str
    target: float
    megabytes: int | None = None
    tolerance: float = 1e-8  # the script rescales every row of probabilities, we only those further off than this


JOBS = [
    Job(
        "tables", "evaluate", "table", "`ledger evaluate`, 1M rows of 8 probabilities", "pandas, scikit-learn", 4, 1000
    ),
    Job("tables", "verify", "table", "`ledger verify` of that bundle", "the same script", 8),
    Job("tables", "multilabel", "tags", "`ledger evaluate`, 1M rows of 20 labels", "pandas, scikit-learn", 3),
    Job("tables", "interval", "labels", "Macro-F1 interval, 100,000 rows", "`scipy.stats.bootstrap`", 20, None, 5e-4),
    Job("translation", "translation", "segments", "`ledger evaluate`, 5 systems of 2,000 segments", "sacreBLEU", 2),
    Job("forecasts", "hub", "hub", "`ledger evaluate`, 1M rows of a forecast hub", "pandas, scoringrules", 3),
    Job("forecasts", "wide", "wide", "`ledger evaluate`, 1M targets of 9 quantiles", "pandas, scoringrules", 3),
    Job("answers", "answers", "answers", "`ledger evaluate`, 100,000 short answers", "a bare comparison", 0, 500),
    Job("llm_logs", "import", "inspect", "`ledger import`, a 10,000-sample Inspect log", "Inspect's reader", 3),
    Job("log", "append", "nothing", "2,000 durable appends, one at a time", "pymerkle", 2),
    Job("log", "prove", "large", "Open a 1M-entry log and prove one entry", "pymerkle", 500),
    Job("log", "audit", "large", "Full audit of 1M operator entries", "json, rfc8785, jsonschema", 20, 500),
    Job("log", "signed", "signed", "Full audit of 100,000 signed entries", "cryptography's Ed25519 alone", 2),
    Job("log", "commit", "large", "`ledger commit` into a 1M-entry ledger", "the same, into a new ledger", 1 / 1.2),
    Job("log", "status", "large", "`ledger status` on a 1M-entry log", '`python -c "import typer"`', 0.5),
    Job("freezing", "small", "small", "Freeze 50,000 files of 20 KB", "model-signing", 8),
    Job("freezing", "large", "huge", "Freeze 4 files of 512 MB", "model-signing", 1.7),
    Job("regions", "coverage", "coverage", "Coverage of two 1M-vertex surfaces", "SciPy's cKDTree", 3),
    Job("regions", "ink", "ink", "A 100-megapixel ink region", "scikit-learn", 10, 1500),
    Job("regions", "bootstrap", "bootstrap", "Bootstrap over 100,000 regions", "`scipy.stats.bootstrap`", 2, 300),
    Job("masks", "hd95", "volumes", "`ledger evaluate`, HD95 of 4 volumes with 8 labels", "MedPy", 5),
]
LONG_SECONDS = 15  # a run that takes longer is not repeated


class Run(NamedTuple):
    seconds: float
    megabytes: float
    answers: dict


def call(module: str, function: str, folder: Path) -> Run:
    command = [sys.executable, __file__, "--call", module, function, str(folder)]
    environment = os.environ | {"LEDGER_HOME": str(folder / "home")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as child:
        output = child.stdout.read()
        status, megabytes = waited_for(child)
    if status:
        sys.exit(f"{module}.{function} failed")
    answers = json.loads(output.splitlines()[-1])
    return Run(answers.pop("seconds"), megabytes, answers)


def serve_call(module: str, function: str, folder: str) -> None:
    job = getattr(importlib.import_module(f"jobs.{module}"), function)
    start = time.perf_counter()
    answers = job(Path(folder)) or {}
    print(json.dumps({"seconds": time.perf_counter() - start} | answers))


def measure(job: Job, folder: Path, repeats: int) -> str:
    runs: dict[str, list[Run]] = {"ours": [], "peer": []}
    for _ in range(repeats):
        for side, done in runs.items():
            if not done or done[0].seconds < LONG_SECONDS:
                done.append(call(job.module, f"{side}_{job.name}", folder))
    ours, theirs = runs["ours"][0].answers, runs["peer"][0].answers
    if not ours or ours.keys() != theirs.keys() or not all(agree(ours[k], theirs[k], job.tolerance) for k in ours):
        sys.exit(f"{job.name}: the answers differ\n{ours}\n{theirs}")
    seconds = {side: statistics.median(run.seconds for run in done) for side, done in runs.items()}
    memory = {side: max(run.megabytes for run in done) for side, done in runs.items()}
    ratio = seconds["peer"] / seconds["ours"]
    met = ratio >= job.target and memory["ours"] <= (job.megabytes or math.inf)
    goals = [job.target and f"{job.target:.3g}x", job.megabytes and f"{job.megabytes:,} MB"]
    target = ", ".join(filter(None, goals)) + ("" if met else " (missed)")
    ours_cell, peer_cell = (f"{seconds[side]:.3g} s, {memory[side]:,.0f} MB" for side in runs)
    return f"| {job.title} | {ours_cell} | {job.peer} | {peer_cell} | {ratio:,.{0 if ratio > 20 else 2}f}x | {target} |"


def agree(ours: object, theirs: object, tolerance: float) -> bool:
    return math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance) if type(ours) is float else ours == theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {' '.join(job.name for job in JOBS)}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="make the inputs here, and use them again next time")
    parser.add_argument("--call", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call:
        return serve_call(*options.call)
    if unknown := set(options.names) - {job.name for job in JOBS}:
        parser.error(f"no such job: {' '.join(sorted(unknown))}")
    print("| Job | Ours | Peer | The peer's | Ratio | Target |\n|---|---|---|---|--:|---|", flush=True)
    with tempfile.TemporaryDirectory(prefix="evalledger-benchmarks-") as scratch:
        for job in (job for job in JOBS if job.name in options.names or not options.names):
            folder = (options.keep or Path(scratch)).absolute() / job.input
            if not folder.exists():
                folder.mkdir(parents=True)
                call(job.module, f"prepare_{job.input}", folder)
                os.sync()  # or the first fsync would pay for writing the input
            print(measure(job, folder, options.repeats), flush=True)
    return None


if __name__ == "__main__":
    main()
