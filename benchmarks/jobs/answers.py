"""Free-text answers through the shipped scorer `answers`. The target is one of memory, so the peer only checks."""

import csv
import json
import random
import shutil
from pathlib import Path

from jobs.common import LEDGER, timed_command

ANSWERS = 100_000


def prepare_answers(folder: Path) -> None:
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefghijklmnop", k=6)) for _ in range(5_000)]
    truth = [" ".join(draw.choices(words, k=3)) for _ in range(ANSWERS)]
    given = [each if draw.random() < 0.7 else " ".join(draw.choices(words, k=3)) for each in truth]
    for name, column, texts in (("truth", "answer", truth), ("model", "prediction", given)):
        rows = "".join(f"q{n:06},{text}\n" for n, text in enumerate(texts))
        (folder / f"{name}.csv").write_text(f"id,{column}\n{rows}")
    ours_answers(folder)  # builds the guest, if this machine has none yet


def ours_answers(folder: Path) -> dict:
    shutil.rmtree(folder / "ledger", ignore_errors=True)
    (folder / "b.zip").unlink(missing_ok=True)
    flags = ["--scorer", "answers", "--out", "b.zip", "--ledger", "ledger", "--json"]
    seconds, output = timed_command(LEDGER, "evaluate", "truth.csv", "model.csv", *flags, cwd=folder)
    return {"exact_match": json.loads(output)["rows"][0]["estimate"], "seconds": seconds}


def peer_answers(folder: Path) -> dict:
    truth, given = (
        dict([*csv.reader((folder / name).read_text().splitlines())][1:]) for name in ("truth.csv", "model.csv")
    )
    return {"exact_match": sum(given[key] == text for key, text in truth.items()) / len(truth)}
