"""Runs lm-evaluation-harness and Inspect on distilgpt2, imports their logs, and compares the figures.

python -m thorough.harnesses PYTHON [--keep DIR]

PYTHON is the interpreter of another environment, which has `lm-eval[hf]` and `inspect-ai`.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from evalledger.ledger import Ledger, import_logs, verify

MODEL = "distilbert/distilgpt2"
ENVIRONMENT = os.environ | {"HF_UPDATE_DOWNLOAD_COUNTS": "0"}  # or loading a local data set is reported online
CAPITALS = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Spain": "Madrid", "Peru": "Lima", "Egypt": "Cairo"}
OPPOSITES = {"hot": "cold", "up": "down", "black": "white", "early": "late"}
SERIES = {"1, 2, 3, 4,": "5", "10, 20, 30, 40,": "50", "7, 7, 7, 7,": "7", "2, 3, 5, 7,": "11", "9, 8, 7, 6,": "5"}

INSPECT = """
import json, sys
from inspect_ai import Epochs, Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import choice, f1, includes, match
from inspect_ai.solver import multiple_choice

model, series, capitals = sys.argv[1], json.loads(sys.argv[2]), json.loads(sys.argv[3])
tasks = [
    Task(
        name="series",
        dataset=[Sample(input=text, target=answer) for text, answer in series.items()],
        scorer=[match(location="any", numeric=True), includes(), f1()],
        epochs=Epochs(2, ["mean", "pass_at_2"]),
    ),
    Task(
        name="capitals",
        dataset=[Sample(input=f"Capital of {land}?", choices=[city, "Oslo"], target="A") for land, city in capitals],
        solver=multiple_choice(template="{question}\\n{choices}\\n" + "ANSWER: A\\n" * 4 + "ANSWER: A"),
        scorer=choice(),
    ),
]
arguments = {"device": "cpu", "chat_template": "{% for m in messages %}{{ m.content }}{% endfor %}"}
eval(tasks, model=f"hf/{model}", model_args=arguments, max_tokens=8, seed=1, temperature=0.5, log_dir="inspect",
     display="none", log_format="json")
"""


def write_task(folder, name, documents, **config):
    (folder / f"{name}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in documents))
    data = {"data_files": {"test": str(folder / f"{name}.jsonl")}}
    shared = {"dataset_path": "json", "dataset_kwargs": data, "test_split": "test", "doc_to_text": "text"}
    (folder / f"{name}.yaml").write_text(json.dumps({"task": name, "doc_to_target": "answer"} | shared | config))


def run_lm_eval(python, folder):
    tasks = folder / "tasks"
    tasks.mkdir(exist_ok=True)
    for name, prompt, pairs in [
        ("own_capitals", "The capital of {} is", CAPITALS),
        ("own_opposites", "The opposite of {} is", OPPOSITES),
    ]:
        choices = list(pairs.values())
        documents = [{"text": prompt.format(key), "choices": choices, "answer": at} for at, key in enumerate(pairs)]
        metrics = [{"metric": "acc"}, {"metric": "acc_norm"}]
        write_task(tasks, name, documents, output_type="multiple_choice", doc_to_choice="choices", metric_list=metrics)
    means = [{"metric": metric, "weight_by_size": True} for metric in ("acc", "acc_norm")]
    group = {"group": "own_facts", "task": ["own_capitals", "own_opposites"], "aggregate_metric_list": means}
    (tasks / "own_facts.yaml").write_text(json.dumps(group))
    first = [{"function": "regex", "regex_pattern": "[0-9]+"}, {"function": "take_first"}]
    write_task(
        tasks,
        "own_series",
        [{"text": text, "answer": answer} for text, answer in SERIES.items()],
        output_type="generate_until",
        generation_kwargs={"max_gen_toks": 6, "until": ["\n"], "do_sample": False},
        filter_list=[{"name": "first-number", "filter": first}],
        metric_list=[{"metric": "exact_match", "ignore_case": True}],
    )
    options = f"--model hf --model_args pretrained={MODEL} --device cpu --tasks own_facts,own_series --log_samples"
    command = [python, "-m", "lm_eval", *options.split(), "--include_path", tasks, "--output_path", "lm-eval"]
    subprocess.run(command, cwd=folder, env=ENVIRONMENT, check=True)


def run_inspect(python, folder):
    arguments = MODEL, json.dumps(SERIES), json.dumps(list(CAPITALS.items())[:3])
    subprocess.run([python, "-c", INSPECT, *arguments], cwd=folder, env=ENVIRONMENT, check=True)


def reported(folder):
    """The harnesses' own figures, by task and by our name for the metric."""
    for path in folder.glob("lm-eval/*/results_*.json"):
        for task, figures in json.loads(path.read_text())["results"].items():
            for key in (key for key in figures if "," in key and "_stderr" not in key):
                yield task, key.removesuffix(",none").replace(",", "."), figures[key]
    for path in folder.glob("inspect/*.json"):
        log = json.loads(path.read_text())
        for score in log["results"]["scores"]:
            name = f"{score['name']}.{score.get('reducer', 'mean')}".removesuffix(".mean")
            yield log["eval"]["task"], name, (score["metrics"].get("accuracy") or score["metrics"]["mean"])["value"]


def imported(folder, scratch):
    found = {}
    for result in import_logs([folder / "lm-eval", folder / "inspect"], out=scratch / "out.zip", folder=scratch / "l"):
        verdict = verify(result.out, key=result.key)
        print(result.benchmark, verdict.status, verdict.benchmarks[0].leaderboard.rows[0].recomputed)
        if verdict.status != "pass":
            sys.exit("the bundle does not pass")
        with Ledger(result.ledger) as ledger:
            report = ledger.report(result.benchmark, result.rows[0].name)
        task = result.benchmark.rpartition("-")[0].removesuffix("-judged")
        for part, metrics in [(task, report.metrics), *((each.id, each.metrics) for each in report.subtasks or ())]:
            found |= {(part, metric): value for metric, value in metrics.items()}
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path)
    parser.add_argument("--keep", type=Path, help="write the logs here, and use them again next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        folder.mkdir(exist_ok=True)
        for name, run in [("lm-eval", run_lm_eval), ("inspect", run_inspect)]:
            if not (folder / name).exists():
                run(options.python.absolute(), folder)
        ours, theirs = imported(folder, Path(scratch)), list(reported(folder))
    for task, metric, value in theirs:
        print(f"{task:14} {metric:26} reported {value:.6f}, imported {ours[task, metric]:.6f}")
    if not theirs or not all(math.isclose(ours[task, metric], value, abs_tol=1e-12) for task, metric, value in theirs):
        sys.exit("the figures differ")
    print(f"All {len(theirs)} figures agree.")


if __name__ == "__main__":
    main()
