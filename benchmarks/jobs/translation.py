"""BLEU and chrF of five systems with paired intervals, on made-up text with the word lengths and counts of news."""

import itertools
import json
import random
import re
import sys
import tempfile
from pathlib import Path

from jobs.common import LEDGER, timed_command

SEGMENTS = 2_000
SYSTEMS = [f"system-{n}.txt" for n in range(5)]


def prepare_segments(folder: Path) -> None:
    rng = random.Random(0)
    letters, shares = "etaoinshrdlucmwfgypbvk", [1 / (rank + 4) for rank in range(22)]
    vocabulary = ["".join(rng.choices(letters, shares, k=2 + len(str(n)) + n % 3 - (n < 99))) for n in range(20_000)]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))

    def word() -> str:
        return rng.choices(vocabulary, cum_weights=zipf)[0] + ("," if rng.random() < 0.06 else "")

    def write(name: str, segments: list[list[str]]) -> None:
        (folder / name).write_text("".join(" ".join(words).capitalize() + ".\n" for words in segments))

    references = [[word() for _ in range(rng.randint(5, 40))] for _ in range(SEGMENTS)]
    write("reference.txt", references)
    for n, name in enumerate(SYSTEMS):
        kept = [[each for each in words if rng.random() > 0.03] for words in references]
        write(name, [[word() if rng.random() < 0.3 + n / 100 else each for each in words] for words in kept])


def ours_translation(folder: Path) -> dict:
    """The first run, of one segment, builds the guest if this machine has none."""
    (folder / "one.txt").write_text("a b\n")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        evaluate, ledger = [LEDGER, "evaluate", "--scorer", "translation", "--id", "b"], f"--ledger={scratch}/timed"
        timed_command(*evaluate, "one.txt", "one.txt", f"--ledger={scratch}/warm", cwd=folder)
        seconds, _ = timed_command(*evaluate, "reference.txt", *SYSTEMS, ledger, cwd=folder)
        scores = {}
        for name in (Path(each).stem for each in SYSTEMS):
            _, report = timed_command(LEDGER, "report", "b", name, ledger, "--json", cwd=folder)
            scores |= {f"{name} {metric}": value for metric, value in json.loads(report)["metrics"].items()}
    return scores | {"seconds": seconds}


def peer_translation(folder: Path) -> dict:
    """As text, since sacreBLEU 2.6 cannot write these results as JSON."""
    options = ["-m", "bleu", "chrf", "--paired-bs", "--format", "text", "--width", "9"]
    seconds, output = timed_command(
        sys.executable, "-m", "sacrebleu", "reference.txt", "-i", *SYSTEMS, *options, cwd=folder
    )
    scores = map(float, re.findall(r"([\d.]+) \([\d.]+ ±", output))
    names = (f"{Path(name).stem} {metric}" for name in SYSTEMS for metric in ("bleu", "chrf"))
    return dict(zip(names, scores, strict=True)) | {"seconds": seconds}
