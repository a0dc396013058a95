"""What the jobs share."""

import os
import subprocess
import sys
import time
from pathlib import Path

LEDGER = str(Path(sys.executable).with_name("ledger"))


def timed_command(*command: object, cwd: Path) -> tuple[float, str]:
    """The seconds that a whole process takes, and what it prints."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start, done.stdout


def waited_for(child: subprocess.Popen) -> tuple[int, float]:
    """Its wait status, and its peak memory in MB."""
    _, status, usage = os.wait4(child.pid, 0)
    return status, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def write_tables(folder: Path, rows: int, classes: int, seed: int = 0) -> None:
    """`truth.csv` with integer labels, and `predictions.csv` with probabilities, in different row orders."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(seed)
    ids, labels = pl.Series("id", [f"item-{n:08}" for n in random.permutation(rows)]), random.integers(0, classes, rows)
    weights = random.normal(size=(rows, classes))
    weights[np.arange(rows), labels] += 2.5
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=1, keepdims=True)
    pl.DataFrame({"id": ids, "label": labels}).write_csv(folder / "truth.csv")
    predictions = pl.DataFrame(weights, schema=[str(each) for each in range(classes)]).insert_column(0, ids)
    predictions[random.permutation(rows)].write_csv(folder / "predictions.csv", float_precision=8)
