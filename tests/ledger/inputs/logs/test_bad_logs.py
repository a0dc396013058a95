import zipfile
from pathlib import Path

import pytest

from evalledger.ledger.inputs.logs import documents
from evalledger.ledger.inputs.logs.tasks import read_tasks
from evalledger.schemas.errors import BadInput
from support.llm_logs import TIME, choice_row, inspect_log, lm_eval_run, sample, summary, text_row

SAMPLES, SCORES = [sample(1, "a", "a", "C"), sample(2, "b", "c", "I")], [summary(0.5)]


def read(*paths):
    return read_tasks([(Path(path), None) for path in paths])


@pytest.mark.parametrize(
    ("samples", "scores", "fields", "message"),
    [
        (SAMPLES, SCORES, {"status": "error"}, "did not finish"),
        (SAMPLES, [], {}, "has no scores"),
        ([], SCORES, {}, "has no samples"),
        (SAMPLES, SCORES, {"results": {"total_samples": 3, "scores": SCORES}}, "holds 2 of its 3"),
        ([*SAMPLES, sample(1, "a", "a", "C", epoch=2)], SCORES, {}, "missing or repeated for the samples '2'"),
        ([*SAMPLES, sample("1", "a", "a", "C")], SCORES, {}, "missing or repeated"),
        ([SAMPLES[0], sample(1, "z", "a", "I", epoch=2)], SCORES, {}, "differ between epochs"),
        ([sample(1, 7, "a", "C")], SCORES, {}, r"samples\[0\].target"),
    ],
)
def test_an_unusable_inspect_log_is_refused(samples, scores, fields, message):
    with pytest.raises(BadInput, match=message):
        read(inspect_log("log.json", samples, scores, **fields))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_a_changed_byte_is_refused_or_changes_nothing(method):
    path = inspect_log("log.eval", SAMPLES, SCORES, method=method)
    whole, items = path.read_bytes(), read(path)["quiz"]["lab-small"].items
    refused = 0
    for at in range(0, len(whole), 3):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :])
        try:
            assert read(path)["quiz"]["lab-small"].items == items
        except BadInput:
            refused += 1
    assert refused > 100


def test_size_and_nesting_are_limited(monkeypatch):
    Path("deep.json").write_text('{"other":' + "[" * 1_000_000 + "]" * 1_000_000 + "}")
    with pytest.raises(BadInput, match="nested too deeply"):
        read("deep.json")
    monkeypatch.setattr(documents, "MAX_RECORD_BYTES", 1000)
    monkeypatch.setattr(documents, "MAX_FILE_BYTES", 1000)
    for name in ("log.eval", "log.json"):
        with pytest.raises(BadInput, match=r"limit on size|larger than"):
            read(inspect_log(name, [sample(1, "a", "a" * 1000, "C")], SCORES))
    with pytest.raises(BadInput, match=r"jsonl:1: the line is longer"):
        read(lm_eval_run("run", {"t": [text_row(0, "a", ["a" * 1000], exact_match=0)]}, {}, {}))


def test_nan_and_half_a_character_are_read():
    log = inspect_log("log.json", [sample(1, "a", "\ud83d a", float("nan"))], SCORES)
    item = read(log)["quiz"]["lab-small"].items["1"]
    assert (item.output, item.verdicts) == (["? a"], {"match": None})


def test_runs_that_differ_are_refused_by_name():
    other = [sample(1, "z", "a", "I"), sample(2, "b", "b", "C", input="Easier"), sample(3, "c", "c", "C")]
    first = inspect_log("a.json", [*SAMPLES, sample(4, "d", "d", "C")], SCORES)
    with pytest.raises(BadInput) as refusal:
        read(first, inspect_log("b.json", other, [summary(0.5, params={"location": "any"})], model="large"))
    for difference in [
        "lacks the items '4'",
        "extra items '3'",
        "'1' (['z'] against ['a'])",
        "differ for '2'",
        "'any'",
    ]:
        assert difference in str(refusal.value)


def test_lm_eval_needs_both_kinds_of_file_and_distinct_rows():
    row = text_row(0, "a", ["a"], exact_match=1)
    run = lm_eval_run("run", {"t": [row, row]}, {}, {})
    with pytest.raises(BadInput, match=r"jsonl:2: doc_id 0 is repeated"):
        read(run)
    moved = (run / f"samples_t_{TIME}.jsonl").rename(f"samples_t_{TIME}.jsonl")
    with pytest.raises(BadInput, match="no samples file beside it for 't'"):
        read(run)
    with pytest.raises(BadInput, match="is not beside it"):
        read(moved)


@pytest.mark.parametrize(
    "config",
    [
        {"process_results": "def process_results(doc, results): ..."},
        {"filter_list": [{"name": "none", "filter": [{"function": "<class 'utils.Own'>"}]}]},
        {"metric_list": [{"metric": "exact_match", "own_option": 1}]},
    ],
)
def test_a_rule_with_code_of_its_own_is_not_mechanical(config):
    run = read(lm_eval_run("run", {"t": [text_row(0, "a", ["b"], exact_match=1)]}, config, {}))["t"]["lab-run"]
    assert (list(run.metrics), run.mechanical) == (["exact_match"], [])


def test_a_target_is_a_position_a_choice_or_a_list():
    rows = [choice_row(at, each, {"1": -1, "0": -2, "x": -3}, acc=0) for at, each in enumerate([0, "x", [1, 2], "y"])]
    items = read(lm_eval_run("run", {"t": rows}, {"output_type": "multiple_choice"}, {}))["t"]["lab-run"].items
    assert [item.truth["targets"] for item in items.values()] == [[0], [2], [1, 2], []]
