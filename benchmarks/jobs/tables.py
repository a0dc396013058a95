"""Table jobs. `evaluate` and `verify` are timed as whole processes; the interval inside one."""

import json
import shutil
import sys
import time
from pathlib import Path

from jobs.common import LEDGER, timed_command, write_tables

CLASSES = 8
LABELS = 20
RESAMPLES = 2_000
IN_SCRIPT = (
    *("accuracy", "macro_f1", "balanced_accuracy", "mcc", "confusion_matrix"),
    *("log_loss", "brier", "roc_auc", "average_precision", "ece"),
)


def prepare_table(folder: Path) -> None:
    write_tables(folder, 1_000_000, CLASSES)
    timed_command(
        LEDGER, "evaluate", "truth.csv", "predictions.csv", "--out", "kept.zip", "--ledger", "kept", cwd=folder
    )


def evaluated(folder: Path, *flags: str) -> dict:
    shutil.rmtree(folder / ".ledger", ignore_errors=True)
    (folder / "b.zip").unlink(missing_ok=True)
    command = [LEDGER, "evaluate", "truth.csv", "predictions.csv", "--id", "b", "--out", "b.zip", "--ledger", ".ledger"]
    seconds, _ = timed_command(*command, *flags, cwd=folder)
    found = json.loads(timed_command(LEDGER, "report", "b", "predictions", "--json", cwd=folder)[1])["metrics"]
    return found | {"seconds": seconds}


def scripted(folder: Path, script: str) -> dict:
    seconds, output = timed_command(sys.executable, Path(__file__).with_name(script), cwd=folder)
    return json.loads(output) | {"seconds": seconds}


def ours_evaluate(folder: Path) -> dict:
    return {name: value for name, value in evaluated(folder).items() if name in (*IN_SCRIPT, "seconds")}


def peer_evaluate(folder: Path) -> dict:
    return scripted(folder, "unchecked_script.py")


def prepare_tags(folder: Path) -> None:
    """Labels that 2% to 30% of the rows have, and their probabilities in another row order."""
    import numpy as np
    import polars as pl

    random, rows, names = np.random.default_rng(0), 1_000_000, [f"tag{n:02}" for n in range(LABELS)]
    ids = pl.Series("id", [f"item-{n:08}" for n in random.permutation(rows)])
    truth = random.random((rows, LABELS)) < np.linspace(0.02, 0.3, LABELS)
    probabilities = 1 / (1 + np.exp(2 - random.normal(2.5 * truth)))
    pl.DataFrame(truth.astype(np.int8), schema=names).insert_column(0, ids).write_csv(folder / "truth.csv")
    predictions = pl.DataFrame(probabilities, schema=names).insert_column(0, ids)
    predictions[random.permutation(rows)].write_csv(folder / "predictions.csv", float_precision=6)


def ours_multilabel(folder: Path) -> dict:
    return evaluated(folder, "--task", "multilabel")


def peer_multilabel(folder: Path) -> dict:
    return scripted(folder, "multilabel_script.py")


def ours_verify(folder: Path) -> dict:
    seconds, output = timed_command(LEDGER, "verify", "kept.zip", "--json", cwd=folder)
    return {"accuracy": json.loads(output)["rows"][0]["estimate"], "seconds": seconds}


def peer_verify(folder: Path) -> dict:
    return {name: value for name, value in peer_evaluate(folder).items() if name in ("accuracy", "seconds")}


def prepare_labels(folder: Path) -> None:
    import numpy as np

    random = np.random.default_rng(0)
    truth = random.integers(0, CLASSES, 100_000)
    guesses = np.where(random.random(len(truth)) < 0.8, truth, random.integers(0, CLASSES, len(truth)))
    np.save(folder / "labels.npy", np.stack([truth, guesses]))


def ours_interval(folder: Path) -> dict:
    import numpy as np

    from evalledger.commitments.digests import digest_of
    from evalledger.schemas.manifest import PrimaryMetric
    from evalledger.verify.lifecycle.manifest import Manifest, resolve
    from evalledger.verify.stats.draws import generator
    from evalledger.verify.tasks.arrays import CODES, encode_array
    from evalledger.verify.tasks.interface import Candidate
    from evalledger.verify.tasks.items import Items
    from evalledger.verify.tasks.registry import task_of

    truth, guesses = ({"label.npy": encode_array(each, CODES)} for each in np.load(folder / "labels.npy"))
    items = Items.of(f"{n:06}" for n in range(100_000))
    manifest = Manifest("b", "classification", classes=list("abcdefgh"), primary_metric=PrimaryMetric("macro_f1"))
    rules = resolve(manifest, items=digest_of(items.data), item_count=len(items))
    task = task_of(rules)
    generator("0")  # imports numpy.random, as SciPy's import does before its clock starts
    start = time.perf_counter()
    low, high = task.scorer(rules, items, truth).score(Candidate(guesses)).measurement.ci95
    return {"low": low, "high": high, "seconds": time.perf_counter() - start}


def peer_interval(folder: Path) -> dict:
    """Vectorised, over precomputed cells of the confusion matrix. The draws differ, so the ends agree only closely."""
    import numpy as np
    from scipy.stats import bootstrap

    truth, guesses = np.load(folder / "labels.npy")

    def macro_f1(cells: np.ndarray, axis: int) -> np.ndarray:
        counts = np.array([np.bincount(row, minlength=CLASSES**2) for row in np.atleast_2d(cells)])
        matrices = counts.reshape(-1, CLASSES, CLASSES)
        f1 = 2 * matrices.diagonal(axis1=1, axis2=2) / (matrices.sum(axis=1) + matrices.sum(axis=2))
        return f1.mean(axis=1).reshape(cells.shape[:-1])

    start = time.perf_counter()
    found = bootstrap(
        (truth * CLASSES + guesses,), macro_f1, n_resamples=RESAMPLES, batch=20, method="percentile", rng=0
    ).confidence_interval
    return {"low": float(found.low), "high": float(found.high), "seconds": time.perf_counter() - start}
