"""Import an Inspect log of 10,000 samples, against Inspect's own reader. Both are whole processes, run warm."""

import json
import tempfile
import zipfile
from pathlib import Path

from jobs.common import LEDGER, timed_command

SAMPLES = 10_000
_PYTHON = "env/bin/python"

_READER = """
import sys
from inspect_ai.log import read_eval_log
samples = read_eval_log(sys.argv[1]).samples
print(sum(sample.scores["match"].value == "C" for sample in samples) / len(samples))
"""

_SEED = """
import random
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import match

draw, dataset, outputs = random.Random(0), [], []
words = "apples then she sells 12 of the $3.50 each day so total is and".split()
for n in range(100):
    dataset.append(Sample(input=" ".join(draw.choices(words, k=50)), target=str(n)))
    answer = " ".join(draw.choices(words, k=60)) + f" ANSWER: {n + (draw.random() < 0.4)}"
    outputs.append(ModelOutput.from_content("mockllm/model", answer))
    outputs[-1].usage = ModelUsage()  # or the mock would fetch a tokeniser
model = get_model("mockllm/model", custom_outputs=outputs)
eval(Task(dataset=dataset, scorer=match(numeric=True)), model=model, log_dir="seed", display="none", max_samples=1)
"""


def prepare_inspect(folder: Path) -> None:
    """Inspect, in an environment of its own, runs 100 samples on its mock model. Copies with new ids fill the log."""
    timed_command("uv", "venv", "--no-project", "--python", "3.14", "env", cwd=folder)
    timed_command("uv", "pip", "install", "--compile-bytecode", "--python", "env", "inspect-ai", cwd=folder)
    timed_command(folder / _PYTHON, "-c", _SEED, cwd=folder)
    (log,) = folder.glob("seed/*.eval")
    with zipfile.ZipFile(log) as seed, zipfile.ZipFile(folder / "log.eval", "w", zipfile.ZIP_ZSTANDARD) as full:
        header = json.loads(seed.read("header.json"))
        header["results"] |= {"total_samples": SAMPLES, "completed_samples": SAMPLES}
        full.writestr("header.json", json.dumps(header))
        samples = [json.loads(seed.read(f"samples/{n}_epoch_1.json")) for n in range(1, 101)]
        for n in range(1, SAMPLES + 1):
            sample = json.dumps(samples[n % 100] | {"id": n}, separators=(",", ":"))
            full.writestr(f"samples/{n}_epoch_1.json", sample)
    _import(log, folder)  # builds the guest, if this machine has none


def ours_import(folder: Path) -> dict:
    return _import(folder / "log.eval", folder)


def peer_import(folder: Path) -> dict:
    seconds, printed = timed_command(folder / _PYTHON, "-c", _READER, folder / "log.eval", cwd=folder)
    return {"accuracy": float(printed), "seconds": seconds}


def _import(log: Path, folder: Path) -> dict:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        arguments = "import", log, "--ledger", "ledger", "--out", "out.zip", "--json"
        seconds, printed = timed_command(LEDGER, *arguments, cwd=Path(scratch))
    return {"accuracy": json.loads(printed)["benchmarks"][0]["rows"][0]["estimate"], "seconds": seconds}
