import json
from pathlib import Path

import pytest

from evalledger.ledger import BadInput, Ledger, Refused, import_logs, verify
from support.llm_logs import TIME, choice_row, inspect_log, lm_eval_run, sample, summary, text_row

DATA = Path(__file__).parents[4] / "shared" / "data"
real = pytest.mark.skipif(not (DATA / "inspect-logs").exists(), reason="needs the real logs")


def audited(result):
    """How much a stranger recomputes, and every figure of a model, by subtask."""
    verdict = verify(result.out, key=result.key)
    assert verdict.status == "pass", verdict.findings
    with Ledger(result.ledger) as ledger:
        report = ledger.report(result.benchmark, result.rows[0].name)
    figures = {f"{part.id}:{name}": x for part in report.subtasks or () for name, x in part.metrics.items()}
    return verdict.benchmarks[0].leaderboard.rows[0].recomputed, figures | report.metrics


def grouped_run(name, whole):
    rows = {
        "one": [choice_row(0, 0, {"a": -1, "long": -2}, acc=1, acc_norm=0)],
        "two": [choice_row(n, n, {"a": -1, "b": -2, "long": -3}, acc=n == 0, acc_norm=n == 2) for n in range(3)],
    }
    figures = {"one": {"acc,none": 1}, "two": {"acc,none": 1 / 3}, "both": {"acc,none": whole}}
    config = {"output_type": "multiple_choice"}
    return lm_eval_run(name, rows, config, figures, group_subtasks={"both": ["one", "two"]})


@pytest.mark.parametrize(("whole", "normalised"), [(2 / 3, 1 / 6), (1 / 2, 1 / 4)])
def test_a_group_is_averaged_as_the_harness_did(whole, normalised):
    (result,) = import_logs(grouped_run("small", whole), out="out.zip")
    parts = {"one:acc": 1, "one:acc_norm": 0, "two:acc": 1 / 3, "two:acc_norm": 1 / 3}
    assert audited(result) == ("full", pytest.approx({"acc": whole, "acc_norm": normalised} | parts))


def test_one_samples_file_imports_alone_and_later_runs_join_it(cli):
    for name in ("small", "large"):
        printed = cli("import", grouped_run(name, 0.5) / f"samples_two_{TIME}.jsonl", "--json").json
    (benchmark,) = printed["benchmarks"]
    assert benchmark["benchmark"].startswith("two-")
    assert {row["name"]: row["estimate"] for row in benchmark["rows"]} == {"lab-small": 1 / 3, "lab-large": 1 / 3}


def test_mechanical_and_judged_scores_get_a_bundle_each():
    tries = [(1, 1, "a", "C", "P"), (1, 2, "x", "I", "C"), (2, 1, "x", "I", "I"), (2, 2, "x", "I", "I")]
    samples = [
        sample(number, "a", output, None, epoch, scores={"match": {"value": own}, "judge": {"value": judged}})
        for number, epoch, output, own, judged in tries
    ]
    scores = [summary(0.25, reducer="mean"), summary(0.5, reducer="pass_at_2"), summary(0.375, "judge")]
    regraded, judged = import_logs(inspect_log("log.eval", samples, scores), out="out.zip")
    assert (regraded.out, judged.out) == ("out-quiz.zip", "out-quiz-judged.zip")
    assert audited(regraded) == ("full", {"match": 0.25, "match.pass_at_2": 0.5})
    assert audited(judged) == ("aggregate", {"judge": 0.375})


def test_a_flattering_verdict_is_named_and_nothing_is_written():
    log = inspect_log("log.json", [sample(1, "a", "a", "C"), sample(2, "b", "c", "C")], [summary(1)])
    with pytest.raises(Refused, match=r"differs on 1 of 2 items: '2' \(0 here, 1 in the log\)"):
        import_logs(log, out="out.zip")
    assert list(Path().iterdir()) == [log]
    for grades, expected in [("recomputed", ("full", {"match": 0.5})), ("logged", ("aggregate", {"match": 1}))]:
        assert audited(*import_logs(log, out=f"{grades}.zip", grades=grades, folder=grades)) == expected


def test_a_sample_that_the_harness_dropped_counts_as_wrong():
    log = inspect_log("log.json", [sample(1, "a", "a", "C"), sample(2, "b", "b", None, scores=None)], [summary(1)])
    with pytest.raises(Refused, match=r"(?s)no verdict for '2'.*reported as 1, and the verdicts give 0\.5"):
        import_logs(log)
    assert import_logs(log, grades="recomputed")[0].rows[0].estimate == 0.5


def test_a_broken_pattern_is_bad_input():
    config = {"metric_list": [{"metric": "exact_match", "regexes_to_ignore": ["("]}]}
    with pytest.raises(BadInput, match="the item '0' cannot be graded again"):
        import_logs(lm_eval_run("run", {"t": [text_row(0, "a", ["a"], exact_match=1)]}, config, {}))


def test_it_asks_in_a_blind_ledger(cli):
    Path("truth.csv").write_text("id,label\na,x\nb,y\nc,y\nd,x\n")
    cli("init")
    cli("publish", "--id", "blind", "--task", "classification", "--items", "truth.csv", "--yes")
    log = inspect_log("log.json", [sample(1, "a", "a", "C")], [summary(1)])
    assert "--yes" in cli("import", log, expect=2).err
    assert "lab-small" in cli("import", log, "--yes").out


@real
def test_real_lm_eval_logs_give_their_figures():
    folder = DATA / "lm-eval-logs" / "distilbert__distilgpt2"
    results = json.loads(next(folder.glob("results_*")).read_text())["results"]
    (kind, bbh), gsm8k = map(audited, import_logs(folder, out="out.zip"))
    assert (kind, bbh["acc"]) == ("full", pytest.approx(results["mini_bbh"]["acc,none"]))
    for task in ("mini_date_understanding", "mini_penguins_in_a_table", "mini_snarks"):
        for metric in ("acc", "acc_norm"):
            assert bbh[f"{task}:{metric}"] == pytest.approx(results[task][f"{metric},none"])
    assert gsm8k == ("full", {"exact_match.strict-match": 0, "exact_match.flexible-extract": 0.05})
    (part,) = import_logs(DATA / "lm-eval-logs" / "olot", out="olot.zip")
    assert (part.leaderboard.title, audited(part)) == ("3 of 1,319 items", ("full", {"exact_match.strict-match": 0}))


@real
@pytest.mark.parametrize(
    ("pattern", "kind", "figures"),
    [
        ("*gsm8k-epochs*", "full", {"match": 0.2375, "match.pass_at_2": 0.375, "match.max": 0.5}),
        ("*date-choice*", "full", {"choice": 1 / 6}),
        ("*gsm8k-judged*", "aggregate", {"model_graded_qa": 0.4}),
        ("log_formats.eval", "full", {"match": 0}),
        ("log_formats.json", "full", {"match": 0}),
        ("mmlu*", "full", {"choice": 0}),
    ],
)
def test_real_inspect_logs_give_their_figures(pattern, kind, figures):
    logs = list((DATA / "inspect-logs").glob(pattern))
    (result,) = import_logs(logs, out="out.zip")
    assert len(result.rows) == len(logs)
    assert audited(result) == (kind, pytest.approx(figures))
