"""Published figures, from a bundle that is verified by someone who has only the key."""

import csv
import gzip
import json
import zipfile
from pathlib import Path

import pytest

from support.shared import shared


@pytest.fixture
def verified(cli, monkeypatch, tmp_path):
    """Runs `evaluate` with each list of arguments, and gives the report of each model in the last bundle."""

    def run(*evaluations, flags=(), recomputed="full"):
        for number, arguments in enumerate(evaluations, 1):
            out = ["--out", "bundle.zip"] if number == len(evaluations) else []
            key = cli("evaluate", *arguments, *out, "--json").json["key"]
        (reader := tmp_path / "reader").mkdir()
        bundle = Path("bundle.zip").rename(reader / "bundle.zip")
        monkeypatch.chdir(reader)
        monkeypatch.setenv("LEDGER_HOME", str(reader / "home"))
        verdict = cli("verify", bundle, "--key", key, *flags, "--json").json
        assert (verdict["status"], {row["recomputed"] for row in verdict["rows"]}) == ("pass", {recomputed})
        return reports(bundle)

    return run


def reports(bundle):
    found = {}
    with zipfile.ZipFile(bundle) as archive:
        for body in map(json.loads, archive.read("bodies.jsonl").splitlines()):
            if "summary" in body:
                files = json.loads(archive.read(f"openings/{body['commitment']}.json"))["files"]
                digest = next(each["sha256"] for each in files if each["path"] == "report.json")
                found[body["name"]] = json.loads(archive.read(f"artifacts/{digest}"))
    return found


def scorer(name, **settings):
    return ["--scorer", name, *(f"--set={key}={value}" for key, value in settings.items())]


def expected(data):
    return json.loads((data / "expected.json").read_text())


def test_gsm8k(verified):
    data = shared("data/gsm8k-solutions")
    files = [data / "test.jsonl", data / "example_model_solutions.jsonl", "--by-position", "--id", "gsm8k"]
    rules = scorer("answers", truth_extract="#### (.*)", extract="A: (.*)", ignore=",")
    published = {name: each["published_is_correct"] / 1319 for name, each in expected(data).items()}
    found = verified(
        *([*files, *rules, "--prediction-column", f"{name}.solution", "--name", name] for name in published)
    )
    assert {name: each["estimate"] for name, each in found.items()} == pytest.approx(published)
    assert found["6b_finetuning"]["metrics"]["unextracted"] == 4


BBH_PATTERNS = {"direct": "", "cot": r"(?m)the answer is (.*?)\.?$"}


def bbh_accuracy(folder, subtask):
    return json.loads((folder / f"{subtask}.published.json").read_text())["accuracy"] / 100


def test_one_file_of_bbh_as_it_is(verified):
    file = shared("data/bbh-codex/cot/navigate.json.gz")
    rules = scorer("answers", extract=BBH_PATTERNS["cot"], truth_field="target", prediction_field="prediction")
    found = verified([file, file, *rules, "--name", "codex"])
    assert found["codex"]["estimate"] == pytest.approx(bbh_accuracy(file.parent, "navigate"))


@pytest.mark.parametrize("prompt", BBH_PATTERNS)
def test_every_subtask_of_bbh(verified, prompt):
    """The 27 files are joined, so that they make one benchmark."""
    data = shared("data/bbh-codex")
    rows, published = [], {}
    for file in sorted((data / prompt).glob("*.json.gz")):
        subtask = file.name.removesuffix(".json.gz")
        published[subtask] = bbh_accuracy(file.parent, subtask)
        outputs = json.loads(gzip.decompress(file.read_bytes()))["outputs"]
        rows += [{"id": f"{subtask}-{n}", "subtask": subtask} | each for n, each in enumerate(outputs)]
    Path("codex.json").write_text(json.dumps(rows))
    rules = [*scorer("answers", extract=BBH_PATTERNS[prompt]), "--average", "macro"]
    found = verified(["codex.json", "codex.json", *rules])["codex"]
    assert {each["id"]: each["estimate"] for each in found["subtasks"]} == pytest.approx(published)
    assert (len(published), 100 * found["estimate"]) == (27, pytest.approx(expected(data)[prompt]["macro"]))


def test_squad(verified):
    data = shared("data/squad-1.1")
    metrics = verified([data / "truth.jsonl", data / "bert.json", *scorer("answers", normalize="squad")])["bert"][
        "metrics"
    ]
    found = {"exact": 100 * metrics["exact_match"], "f1": 100 * metrics["token_f1"]}
    assert found == pytest.approx({name: expected(data)["bert.json"][name] for name in found}, abs=1e-9)


def test_tau_bench(verified):
    """The file has no truth but that a reward of 1 is a pass."""
    data = shared("data/tau-bench-airline")
    Path("truth.csv").write_text("id,answer\n" + "".join(f"{task},1\n" for task in range(50)))
    rules = scorer("answers", k=[1, 2, 3, 4], id_field="task_id", prediction_field="reward")
    found = verified(["truth.csv", data / "gpt-4o-airline.rewards.json", *rules, "--name", "gpt-4o"])["gpt-4o"]
    assert [round(found["metrics"][f"pass_all_{k}"], 3) for k in (1, 2, 3, 4)] == expected(data)["published"]


def test_alpaca_eval(verified):
    """A preference runs from 1 to 2, and the win rate is its mean less 1, in percent."""
    data = shared("data/alpacaeval2")
    files = [data / f"{name}.annotations.json" for name in expected(data)]
    names = [f"--name={name}" for name in expected(data)]
    rules = ["--scorer", "external", "--metric", "preference", "--by-position"]
    found = verified([files[0], *files, *names, *rules], recomputed="aggregate")
    with open(data / "published.csv", encoding="utf-8") as stream:
        published = {row[""]: row for row in csv.DictReader(stream)}
    for name in expected(data):
        assert 100 * (found[name]["estimate"] - 1) == pytest.approx(float(published[name]["win_rate"]))
        low, high = found[name]["ci95"]
        assert 100 * (high - low) / (2 * 1.96) == pytest.approx(float(published[name]["standard_error"]), rel=0.1)


def test_wnut(verified):
    data = shared("data/wnut17")
    entries = sorted((data / "submissions").iterdir())
    found = verified([data / "emerging.test.annotated", *entries, *scorer("spans")])
    for entry in entries:
        assert 100 * found[entry.stem]["estimate"] == pytest.approx(expected(data)[entry.name])
    assert round(100 * found["uh_ritual"]["estimate"], 2) == expected(data)["published_uh_ritual"]


def test_sclite(verified):
    data = shared("data/sclite-csrnab")
    assert (
        verified([data / "csrnab.ref", data / "csrnab.hyp", *scorer("transcripts")])["csrnab"]["estimate"] == 169 / 1406
    )


def test_trec_eval(verified):
    data = shared("data/trec-eval-test")
    found = verified([data / "qrels.test", data / "results.test", *scorer("retrieval")])["results"]["metrics"]
    ours = {"Rprec": "r_precision", "recip_rank": "mrr", "P_10": "precision_at_10", "recall_100": "recall_at_100"}
    ours |= {"map": "map", "ndcg": "ndcg", "ndcg_cut_10": "ndcg_at_10"}
    assert {theirs: f"{found[name]:.4f}" for theirs, name in ours.items()} == expected(data)["published"]


def test_coco(verified):
    data = shared("data/coco-val2014-100")
    files = [data / "instances_val2014_100.json", data / "instances_val2014_fakebbox100_results.json"]
    found = verified([*files, *scorer("coco"), "--name", "boxes"], flags=["--run-scorer"])["boxes"]
    assert round(found["estimate"], 3) == 0.505
    assert sorted(found["metrics"].values()) == pytest.approx(sorted(expected(data)["bbox"]))
