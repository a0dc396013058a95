import pytest

from evalledger.ledger.inputs.logs.scorers import inspect_ai, lm_eval


@pytest.mark.parametrize(
    ("output", "target", "options", "right"),
    [
        ("It is PARIS.", "Paris", {}, True),
        ("It is PARIS.", "Paris", {"ignore_case": False}, False),
        ("Paris, I think", "Paris", {}, False),
        ("Paris, I think", "Paris", {"location": "begin"}, True),
        ("in Paris, I think", "Paris", {"location": "any"}, True),
        ("in Paris", "Paris", {"location": "exact"}, False),
        ("so 25", "5", {}, True),
        ("so 25", "5", {"numeric": True}, False),
        ("3 boxes cost **$1,250.00** in all.", "1250", {"numeric": True}, True),
        ("3 boxes cost 7", "3", {"numeric": True, "location": "begin"}, True),
        ("1234567", "1234568", {"numeric": True}, False),
        ("(0.333333)", "0.33333", {"numeric": True}, True),
        ("25 cm", "5 cm", {"numeric": True}, False),
        ("nan", "0", {"numeric": True}, False),
    ],
)
def test_match(output, target, options, right):
    assert inspect_ai.match({"targets": ["other", target]}, output, **options) is right


@pytest.mark.parametrize(
    ("output", "several", "labels"),
    [
        ("ANSWER: B", False, "B"),
        ("answer: a\nNo, wait.\nANSWER: (c).", False, "C"),
        ("So my answer: **D**!", False, "D"),
        ("ANSWER: E", False, ""),
        ("B", False, ""),
        ("ANSWER: A, B", False, ""),
        ("ANSWER: A/B", False, ""),
        ("ANSWER: A and C", True, "AC"),
        ("ANSWER: BD", True, "BD"),
    ],
)
def test_choice(output, several, labels):
    assert inspect_ai.chosen(output, set("ABCD"), several) == set(labels)


def test_reducers():
    expected = {"mean": 0.4, "median": 0, "mode": 0, "max": 1, "min": 0, "pass_at_2": 0.7, "pass_k_2": 0.1}
    expected |= {"at_least_2": 1, "at_least_3": 0}
    assert {name: inspect_ai.reduced(name, [1, 0, 0, 1, 0]) for name in expected} == pytest.approx(expected)


def test_the_likeliest_choice_is_numpys():
    assert lm_eval.likeliest(["-2", "-1", "-1"], [1, 1, 1]) == 1
    assert lm_eval.likeliest(["-4", "-1"], [8, 1]) == 0
    assert lm_eval.likeliest(["-0.1", "-9", "-inf"], [0, 1, 1]) == 1
    assert lm_eval.likeliest(["-1", "nan", "nan"], [1, 1, 1]) == 1


def test_exact_match_follows_filters_and_options():
    last = {"function": "regex", "regex_pattern": r"(\d+\.\d+)|(\d[\d,]*)", "group_select": -1}
    vote = [last, {"function": "take_first_k", "k": 3}, {"function": "majority_vote"}]
    how = {"measure": "exact_match", "filters": vote, "regexes_to_ignore": [",", "(?s).*#### "]}
    truth, responses = {"targets": ["5 + 995\n#### 1000"]}, ["7", "5 and 1,000", "1,000 then", "7", "7"]
    assert lm_eval.is_right(how, truth, responses)
    assert not lm_eval.is_right(how | {"filters": [last]}, truth, responses)
    assert lm_eval.extracted(last, "none") == "[invalid]"
    assert lm_eval.plain("A-1 b", {"ignore_case": True, "ignore_punctuation": True, "ignore_numbers": True}) == "a b"
