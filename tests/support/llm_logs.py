"""Small logs, in the layouts that lm-evaluation-harness and Inspect write."""

import json
import zipfile
from pathlib import Path

TIME = "2026-03-01T10-00-00.000001"


def sample(number, target, output, value, epoch=1, scorer="match", **fields):
    message = {"role": "assistant", "content": output}
    record = {"id": number, "epoch": epoch, "input": f"Question {number}", "target": target}
    return record | {"output": {"choices": [{"message": message}]}, "scores": {scorer: {"value": value}}} | fields


def summary(value, scorer="match", **fields):
    return {"name": scorer, "scorer": scorer, "params": {}, "metrics": {"accuracy": {"value": value}}} | fields


def inspect_log(path, samples, scores, *, model="lab/small", method=zipfile.ZIP_ZSTANDARD, **fields):
    spec = {"task": "quiz", "model": model, "created": "2026-03-01T10:00:00+00:00"}
    header = {"status": "success", "eval": spec, "results": {"total_samples": len(samples), "scores": scores}} | fields
    if (path := Path(path)).suffix == ".json":
        path.write_text(json.dumps(header | {"samples": samples}))
        return path
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("header.json", json.dumps(header))
        for each in samples:
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
    return path


def choice_row(number, target, likelihoods, **verdicts):
    """`likelihoods` are by choice."""
    requests = {f"gen_args_{at}": {"arg_0": "Q:", "arg_1": f" {text}"} for at, text in enumerate(likelihoods)}
    resps = [[[str(value), "False"]] for value in likelihoods.values()]
    return _row(number, target, requests, resps, "none", verdicts)


def text_row(number, target, responses, filter_name="none", **verdicts):
    return _row(number, target, {"gen_args_0": {"arg_0": "Q:", "arg_1": {}}}, [responses], filter_name, verdicts)


def _row(number, target, requests, resps, filter_name, verdicts):
    row = {"doc_id": number, "doc": {"n": number}, "target": str(target), "arguments": requests, "resps": resps}
    return row | {"filter": filter_name, "metrics": list(verdicts)} | verdicts


def lm_eval_run(folder, rows, config, figures, **fields):
    """`rows` and `figures` are by task. All tasks have the same `config`."""
    (folder := Path(folder)).mkdir()
    results = {"results": figures, "configs": dict.fromkeys(rows, config), "model_name": f"lab/{folder.name}"}
    (folder / f"results_{TIME}.json").write_text(json.dumps(results | fields))
    for task, each in rows.items():
        (folder / f"samples_{task}_{TIME}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in each))
    return folder
