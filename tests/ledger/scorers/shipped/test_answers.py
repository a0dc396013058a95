import itertools
import statistics

import pytest

from evalledger.verify.tasks.scorer.program import ScorerError
from support.shipped import file_scores, scores, shipped


@pytest.mark.parametrize(
    ("settings", "truth", "prediction", "exact", "f1"),
    [
        ({}, "New York", " New  York\n", 1, 1),
        ({}, "-1.5", "15", 0, 0),
        ({}, "(A)", "", 0, 0),
        ({}, "café", "cafe\u0301", 1, 1),
        ({}, 18, "18", 1, 1),
        ({}, "100", 100.0, 1, 1),
        ({}, "Yes", "yes", 0, 0),
        ({"normalize": "case"}, "Straße", "STRASSE", 1, 1),
        ({"normalize": "squad"}, ["x", "The red, red fox"], "a red fox!", 0, 0.8),
        ({"normalize": "squad"}, ["the", "fox"], "", 0, 0),
        ({}, [], "", 1, 1),
        ({}, [], None, 0, 0),
        ({}, "北京大学", "北京", 0, 2 / 3),
        ({"split_unspaced": False}, "北京大学", "北京", 0, 0),
        ({"extract": r"\d+"}, "7", "3 and 4 make 7", 1, 1),
        ({"extract": r"is (\d)|= (\d)"}, "7", "x = 7", 1, 1),
        ({"truth_extract": "#### (.*)", "ignore": "[,$]"}, "so\n#### 1,000", "$1000", 1, 1),
        ({}, "a", ["a", "b", "c", "d"], 0.25, 0.25),
    ],
)
def test_one_item(settings, truth, prediction, exact, f1):
    found = scores(shipped("answers", **settings), [truth], [prediction])
    assert (found["exact_match"], found["token_f1"]) == pytest.approx((exact, f1))


def test_an_answer_that_cannot_be_extracted_is_wrong_and_is_counted():
    found = scores(shipped("answers", extract="A: (.*)"), ["1", "2", "3", "4"], ["A: 1", "2", None, "A: 5"])
    assert found == {"exact_match": 0.25, "token_f1": 0.25, "unextracted": 2}
    assert scores(shipped("answers"), ["1", ""], ["", ""]) == {"exact_match": 0.5, "token_f1": 0.5, "unextracted": 1}


def test_passes_are_means_over_every_choice_of_k_tries():
    program = shipped("answers", k=[1, 3, 5])
    for right in range(6):
        tries = ["yes"] * right + ["no"] * (5 - right)
        found = scores(program, ["yes"], [tries])
        for k in (1, 3, 5):
            draws = list(itertools.combinations(tries, k))
            assert found[f"pass_at_{k}"] == pytest.approx(statistics.mean("yes" in draw for draw in draws))
            assert found[f"pass_all_{k}"] == pytest.approx(statistics.mean("no" not in draw for draw in draws))


def test_leaving_out_tries_gains_nothing():
    found = scores(shipped("answers", k=[2]), ["yes"], ["yes"])
    assert found == {"exact_match": 0.5, "token_f1": 0.5, "pass_at_2": 1, "pass_all_2": 0, "unextracted": 1}


@pytest.mark.parametrize(
    ("settings", "truth", "prediction"),
    [
        ({"truth_field": "t"}, {"note": "", "rows": [{"t": "a"}, {"t": "b"}]}, {"rows": [{"p": "a"}, {"p": "c"}]}),
        ({"id_field": "q"}, [{"q": 1, "answer": "a"}], b'{"q": 1, "p": "a"}\n{"q": 1, "p": "c"}\n'),
    ],
)
def test_records_inside_an_object_and_a_record_for_each_try(settings, truth, prediction):
    assert file_scores(shipped("answers", prediction_field="p", **settings), truth, prediction)["exact_match"] == 0.5


def test_faults_are_named():
    program = shipped("answers", prediction_field="p")
    with pytest.raises(ScorerError, match="record 1 has no field 'p'"):
        program.read(b'[{"text": "a"}]', "predictions")
    with pytest.raises(ScorerError, match="--set id_field=id"):
        program.read(b'[{"id": 2, "p": "a"}]', "predictions")
    with pytest.raises(ScorerError, match="line 2 is not JSON"):
        program.read(b'{"answer": "a"}\n{"answer": \n', "truth")
    with pytest.raises(ScorerError, match="truth_extract does not match"):
        scores(shipped("answers", truth_extract="#### (.*)"), ["1"], ["1"])
    with pytest.raises(ScorerError, match="must be text or a number"):
        scores(shipped("answers"), ["1"], [{"text": "1"}])
