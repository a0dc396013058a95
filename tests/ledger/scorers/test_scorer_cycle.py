"""Scorer files and judged values through the commands and the service."""

import json
import zipfile
from pathlib import Path

import pytest
from scipy.stats import binomtest

from evalledger.ledger import Ledger, evaluate, verify
from evalledger.ledger.sandbox.bubblewrap import find_bubblewrap
from evalledger.schemas.errors import BadInput, Refused
from support.scorer_files import EXACT, TRUTH, answers, table, written
from support.server import Team, post, refusal, serving

WHOLE = 'METRICS = {"m": "higher"}\nscore = lambda ts, ps: {"m": sum(t == p for t, p in zip(ts, ps)) / len(ts)}\n'


def challenge(scorer=EXACT, **rules):
    ledger = Ledger.init(".ledger")
    ledger.publish(
        {"id": "quiz", "scorer": written("exact.py", scorer) if scorer else "external", **rules}, items=TRUTH
    )
    ledger.commit_truth("quiz", TRUTH)
    return ledger


def estimates(rows):
    return {row.name: row.estimate for row in rows}


def test_from_files_to_a_verified_bundle(cli):
    shouted = {key: text.upper() for key, text in answers(6).items()}
    files = table("truth.csv", TRUTH, "answer"), table("a.csv", shouted), table("b.csv", answers(30))
    done = cli("evaluate", *files, "--scorer", written("exact.py", EXACT), "--set", "lower=true", "--out", "r.zip")
    assert "exact.py (lower=true, scale=1)" in done.err
    first, second = cli("verify", "r.zip", "--json", "--extract", "x").json["rows"]
    assert [(row["estimate"], row["band"], row["recomputed"]) for row in (first, second)] == [
        (0.9, 1, "full"),
        (0.5, 2, "full"),
    ]
    assert first["ci95"] == pytest.approx(list(binomtest(54, 60).proportion_ci()))
    assert next(Path("x").glob("*/scorer.py")).read_text() == EXACT
    cli("site", "--out", "site")
    assert "def item(truth, prediction)" in next(Path("site").glob("**/truth-*/index.html")).read_text()


def test_a_manifest_names_its_scorer_from_its_own_folder(cli):
    Path("m").mkdir()
    written("m/exact.py", EXACT)
    manifest = {"id": "quiz", "scorer": "exact.py", "items": list(TRUTH), "scorer_settings": {"scale": "2"}}
    cli("init")
    assert "scorer_settings" in cli("publish", written("m/m.json", json.dumps(manifest)), "--yes", expect=2).err
    cli("publish", written("m/m.json", json.dumps(manifest | {"scorer_settings": {"scale": 2.0}})), "--yes")
    cli("verify")


def test_an_error_in_evaluate_names_line_and_item_and_writes_nothing():
    with pytest.raises(BadInput, match=r"the item 'q07': line 9 of the scorer .*wanted secret"):
        evaluate(TRUTH, {"a": answers() | {"q07": "boom"}}, rules={"scorer": written("exact.py", EXACT)})
    assert not Path(".ledger").exists()


@pytest.mark.parametrize("scorer", [EXACT, WHOLE])
def test_subtasks_are_averaged(scorer):
    truth = [{"id": key, "answer": text, "subtask": "ab"[n >= 10]} for n, (key, text) in enumerate(TRUTH.items())]
    rules = {"scorer": written("s.py", scorer), "average": "macro"}
    (row,) = evaluate(truth, {"a": answers(5)}, rules=rules, out="r.zip").rows
    assert row.estimate == 0.75
    assert row.ci95[0] < 0.75 < row.ci95[1]
    assert verify("r.zip").status == "pass"


def test_a_missing_answer_bars_ranking_unless_it_counts_as_wrong():
    partial, scorer = dict(list(TRUTH.items())[15:]), written("exact.py", EXACT)
    assert evaluate(TRUTH, {"a": partial}, rules={"scorer": scorer}, allow_missing=True).rows[0].rank is None
    assert evaluate(TRUTH, {"a": partial}, rules={"scorer": scorer, "missing": "wrong"}).rows[0].estimate == 0.75


def test_a_blind_challenge_tells_nothing_of_the_answers():
    with challenge(feedback="scores") as ledger:
        good, bad = Team(ledger, "good", "quiz"), Team(ledger, "bad", "quiz")
        with serving(ledger) as url:
            with good.at(url) as remote:
                assert remote.sample("quiz")["predictions.csv"].startswith(b"id,prediction\nq00,")
                with pytest.raises(BadInput, match=r"'q03'.*too long"):
                    remote.check("quiz", answers() | {"q03": "x" * 101})
                remote.commit_predictions("quiz", answers(), name="good")
            files = {"declaration.json": b'{"source":null,"observed":null,"run":null}'}
            files["data/answers.json"] = json.dumps(["x" * 101] * 60).encode()
            reply = post(url, *bad.signed(files=files), route="quiz/submissions")
            assert refusal(reply) == (422, "predictions-malformed")
            assert "did not accept" in reply.text
            with bad.at(url) as remote:
                remote.commit_predictions("quiz", dict.fromkeys(TRUTH, "boom"), name="bad")
        assert "wanted secret" in " ".join(ledger.score("quiz").notes)
        ledger.close("quiz")
        ledger.score("quiz")
        ledger.export("quiz", "sealed.zip")
        with zipfile.ZipFile("sealed.zip") as bundle:
            assert not any(b"secret answer" in bundle.read(name) for name in bundle.namelist())
        assert {score.body.summary.failures for score in ledger.store.state("quiz").current["bad"].scores} == {1}
        ledger.reveal("quiz")
        ledger.amend("quiz", dict.fromkeys(TRUTH, "other"), reason="all were wrong")
        ledger.export("quiz", "open.zip")
    verdict = verify("open.zip")
    assert verdict.status == "pass"
    assert [estimates(each.rows) for each in verdict.benchmarks[0].leaderboard.standings] == [
        {"good": 1, "bad": None},
        {"good": 0, "bad": None},
    ]


@pytest.mark.parametrize("again", [{key: [text] for key, text in TRUTH.items()}, list(TRUTH.values())[::-1]])
def test_sealed_answers_cannot_be_made_public_in_another_form(again):
    with challenge(), pytest.raises(Refused, match="sealed in quiz"):
        evaluate(again, {"a": again}, rules={"scorer": written("w.py", WHOLE)}, yes=True)


def test_judged_values_are_the_operators_word(cli):
    values = table("a.csv", {key: n % 4 / 4 for n, key in enumerate(TRUTH)}, "win")
    cli(
        "evaluate",
        written("i.csv", "id\n" + "\n".join(TRUTH)),
        values,
        "--scorer",
        "external",
        "--metric",
        "win",
        "--out",
        "r.zip",
    )
    (row,) = cli("verify", "r.zip", "--json").json["rows"]
    assert (row["estimate"], row["recomputed"]) == (0.375, "aggregate")
    assert "operator's" in next(line for line in cli("verify", "r.zip").out.splitlines() if line.startswith("PASS"))


def test_a_team_does_not_grade_itself():
    with challenge(None) as ledger:
        graded = [{"id": key, "prediction": "no", "score": 1} for key in TRUTH]
        ledger.commit_predictions("quiz", graded, name="a", author="team")
        ledger.close("quiz")
        assert ledger.score("quiz").recorded == 0
        ledger.score("quiz", results={"a": table("v.csv", dict.fromkeys(TRUTH, 0.25), "score")})
        ledger.reveal("quiz")
    assert estimates(verify().rows) == {"a": 0.25}


def test_a_scorer_with_dependencies_runs_only_when_the_reader_says_so(cli):
    try:
        find_bubblewrap()
    except Refused:
        pytest.skip("there is no sandbox here")
    scorer = written("n.py", '# /// script\n# dependencies = ["packaging"]\n# ///\nimport packaging\n' + EXACT)
    evaluate(TRUTH, {"a": answers(6), "b": answers(12)}, rules={"scorer": scorer}, out="r.zip")
    (finding,) = cli("verify", "r.zip", "--json", "--extract", "x", expect=3).json["findings"]
    assert finding["code"] == "scorer-not-run"
    assert "--run-scorer" in finding["message"]
    cli("verify", "r.zip", "--run-scorer")


def test_a_shipped_scorer_is_printed_as_a_start(cli):
    assert "retrieval" in cli("scorer").out
    mine = written("mine.py", cli("scorer", "answers").out)
    assert evaluate(TRUTH, {"a": answers(6)}, rules={"scorer": mine}).rows[0].estimate == 0.9
