"""Time commands and routes at a usual size and at ten times that: `./run python benchmarks/scale.py`.

A command whose job grows tenfold should take at most ten times as long. Memory is the whole process's peak.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from jobs.common import LEDGER, waited_for, write_tables

PUBLISH = "publish --id b --task classification --items truth.csv --yes"
ENDING = ["close b", "score b", "reveal b --yes", "export b --out b.zip", "verify b.zip"]
ROUTES = [
    "checkpoint",
    "tile/0/000",
    "",
    "benchmarks/b/",
    "benchmarks/b/submissions/ENTRY.html",
    "benchmarks/b/bundle.zip",
]

Timing = tuple[str, float, float | None]


def commands(folder: Path, *lines: str) -> Iterator[Timing]:
    for line in lines:
        start = time.perf_counter()
        with subprocess.Popen(
            [LEDGER, *line.split()], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as child:
            errors = child.stderr.read()
            status, megabytes = waited_for(child)
        if status:
            sys.exit(f"ledger {line} failed: {errors.decode()}")
        words = line.split()
        name = " ".join(words[:2] if words[0] == "commit" else words[:1]) + (" (folder)" if line == "verify" else "")
        yield f"`{name}`", time.perf_counter() - start, megabytes


def routes(folder: Path) -> Iterator[Timing]:
    """The first request for each, before anything is cached."""
    with subprocess.Popen([LEDGER, "serve", "--port", "0"], cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(word for line in server.stdout for word in line.split() if word.startswith("http://127.0.0.1"))
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            opener.open(f"{url}/healthz").read()
            entry = next((folder / "site/benchmarks/b/submissions").iterdir()).stem
            for route in ROUTES:
                start = time.perf_counter()
                with opener.open(f"{url}/{route.replace('ENTRY', str(entry))}") as response:
                    while response.read(1 << 16):  # read whole, it would count in every later child's peak
                        pass
                yield f"`GET /{route}`", time.perf_counter() - start, None
        finally:
            server.terminate()


def prepared(function: str, folder: Path, *arguments: int) -> None:
    """Inputs are made in another process, since a child's peak memory starts from its parent's."""
    code = f"import pathlib, scale; scale.{function}(pathlib.Path({str(folder)!r}), *{arguments})"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)


def cycle(folder: Path, rows: int, classes: int, flags: str = "") -> Iterator[Timing]:
    prepared("write_tables", folder, rows, classes)
    list(commands(folder, "init"))
    starting = [f"{PUBLISH} {flags}", "commit truth b truth.csv", "commit predictions b predictions.csv --name m"]
    yield from commands(folder, *starting, *ENDING, "report b m")


def scoring_only(timings: Iterator[Timing]) -> Iterator[Timing]:
    return (timing for timing in timings if timing[0] in ("`score`", "`verify`"))


def write_values(folder: Path, rows: int) -> None:
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    ids, values = np.arange(rows), random.normal(size=rows)
    pl.DataFrame({"id": ids, "value": values}).write_csv(folder / "truth.csv")
    pl.DataFrame({"id": ids, "prediction": values + random.normal(size=rows)}).write_csv(folder / "predictions.csv")


def regression(folder: Path, rows: int, metric: str) -> Iterator[Timing]:
    prepared("write_values", folder, rows)
    yield from commands(folder, f"evaluate truth.csv predictions.csv --metric {metric} --out b.zip", "verify b.zip")


def write_ledger(folder: Path, benchmarks: int, submissions: int) -> None:
    """Each benchmark has a truth of its own, of 500 rows. The last is `b`."""
    import numpy as np

    from evalledger.ledger import Ledger

    random, ids = np.random.default_rng(0), [f"item-{n:08}" for n in range(500)]
    write_tables(folder, len(ids), 4)
    with Ledger.init(folder / ".ledger") as ledger:
        for name in [*(f"b{n}" for n in range(1, benchmarks)), "b"]:
            ledger.publish({"id": name, "task": "classification", "items": ids, "classes": list("0123")})
            ledger.commit_truth(name, {"id": ids, "label": random.integers(0, 4, len(ids))})
            for n in range(submissions):
                ledger.commit_predictions(
                    name, {"id": ids, "prediction": random.integers(0, 4, len(ids))}, name=f"m{n}"
                )


def many(folder: Path, benchmarks: int, submissions: int) -> Iterator[Timing]:
    prepared("write_ledger", folder, benchmarks, submissions)
    yield from commands(folder, "commit predictions b predictions.csv --name m", *ENDING, "verify", "status", "log")
    yield from commands(folder, "leaderboard b", "report b m", "prove 3", "backup --out backup", "site --out site")
    yield from routes(folder)


def large_files(folder: Path, megabytes: int) -> Iterator[Timing]:
    (folder / "truth.txt").write_text("what is inside")
    with open(folder / "scan.bin", "wb") as stream:
        stream.writelines(os.urandom(1_000_000) for _ in range(megabytes))
    list(commands(folder, "init", "publish --id b --task none --yes", "commit truth b truth.txt"))
    yield from commands(folder, "commit predictions b scan.bin --name m", *ENDING[2:])


CASES = {
    "rows": ("1M and 10M rows of 8 probabilities", lambda folder, k: cycle(folder, 1_000_000 * k, 8)),
    "classes": (
        "100 and 1,000 classes, 50,000 rows",
        lambda folder, k: cycle(folder, 50_000, 100 * k, "--metric macro_f1"),
    ),
    "auc": (
        "AUC interval, 10,000 and 100,000 rows",
        lambda folder, k: scoring_only(cycle(folder, 10_000 * k, 8, "--metric roc_auc")),
    ),
    "review": (
        "Review queue, 100,000 and 1M rows",
        lambda folder, k: scoring_only(cycle(folder, 100_000 * k, 8, "--review")),
    ),
    "rmse": ("RMSE interval, 100,000 and 1M rows", lambda folder, k: regression(folder, 100_000 * k, "rmse")),
    "kendall": (
        "Kendall interval, 10,000 and 100,000 rows",
        lambda folder, k: regression(folder, 10_000 * k, "kendall_tau"),
    ),
    "submissions": ("1,000 and 10,000 submissions", lambda folder, k: many(folder, 1, 1_000 * k)),
    "benchmarks": ("100 and 1,000 benchmarks", lambda folder, k: many(folder, 100 * k, 3)),
    "bundle": ("A bundle of 0.5 and 5 GB", lambda folder, k: large_files(folder, 500 * k)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {' '.join(CASES)}")
    names = parser.parse_args().names
    if unknown := set(names) - set(CASES):
        parser.error(f"no such case: {' '.join(sorted(unknown))}")
    print("| Case | Step | Usual | Ten times | Growth |\n|---|---|--:|--:|--:|")
    for name in names or CASES:
        (title, run), sizes = CASES[name], []
        for factor in (1, 10):
            with tempfile.TemporaryDirectory(prefix="evalledger-scale-") as scratch:
                os.environ["LEDGER_HOME"] = f"{scratch}/home"
                sizes.append(list(run(Path(scratch), factor)))
        for usual, large in zip(*sizes, strict=True):
            cells = (f"{seconds:.3g} s" + (f", {peak:,.0f} MB" if peak else "") for _, seconds, peak in (usual, large))
            print(f"| {title} | {usual[0]} | {' | '.join(cells)} | {large[1] / usual[1]:.1f}x |", flush=True)
            title = ""


if __name__ == "__main__":
    main()
