"""Weights, subtasks and unscored rows that come after the predictions cannot pick the winner unseen."""

import pytest

from evalledger.ledger.present import phrases
from evalledger.schemas.primitives import format_time
from support.dishonest import DEADLINE, GOOD, TRUTH, Operator, declared, outcome
from support.scored_tables import files

FORECAST = {"prospective": True, "closes_at": format_time(DEADLINE)}
HALVES, LAST = [0] * 4 + [1] * 4, [0] * 7 + [1]
SUBTASKS = {"subtask": HALVES, "subtasks": ["a", "b"]}


def data(label=TRUTH, **arrays):
    absent = arrays.get("unscored", arrays.get("missing", [0] * 8))
    kept = [0 if out else code for code, out in zip(label, absent, strict=True)]
    return declared({f"data/{name}": content for name, content in files(label=kept, **arrays).items()})


@pytest.mark.parametrize(
    ("rules", "first", "second", "expected"),
    [
        ({"weight_column": "w"}, {"weight": [1] * 8}, {"weight": [1] * 7 + [9]}, "fail weights-changed"),
        (
            {"weight_column": "w"},
            {"weight": [1] * 7 + [0], "unscored": LAST},
            {"weight": [1] * 8},
            "fail weights-changed",
        ),
        ({"weight_column": "w"}, {"weight": range(8)}, {"weight": range(8), "label": GOOD}, "pass"),
        ({"average": "macro"}, SUBTASKS, SUBTASKS | {"subtask": LAST}, "fail weights-changed"),
        ({"average": "macro"}, SUBTASKS, {"subtask": HALVES[::-1], "subtasks": ["b", "a"]}, "pass"),
        ({}, {}, SUBTASKS, "fail weights-changed"),
        ({}, {"unscored": LAST}, {}, "pass"),
    ],
)
def test_a_correction_keeps_the_weights_and_the_subtasks(rules, first, second, expected):
    operator = Operator().until("published", **rules)
    operator.truth(data(**first))
    operator.submit("good")
    operator.amend(data(**second))
    operator.reveal()
    assert outcome(operator.audit()) == expected


@pytest.mark.parametrize("rule", [{"weight_column": "w"}, {"average": "macro"}])
def test_a_forecast_has_no_weights_and_no_mean_over_subtasks(rule):
    operator = Operator()
    operator.publish(**FORECAST, rules=rule)
    assert outcome(operator.audit()) == "fail rules-incoherent"


def test_the_verdict_says_how_many_outcomes_a_forecast_lacks():
    operator = Operator().until("published", **FORECAST)
    operator.submit("good")
    operator.now = DEADLINE
    operator.truth(data(unscored=LAST))
    operator.reveal()
    assert outcome(verdict := operator.audit()) == "pass"
    assert "7 of 8 items scored; the truth gives no outcome for the other 1" in phrases.conclusion(verdict)


def test_unscored_rows_are_no_public_side():
    operator = Operator().until("published", feedback="scores")
    operator.truth(data(private=[1] * 7 + [0], unscored=LAST))
    operator.reveal()
    assert outcome(operator.audit()) == "fail split-mismatch"


@pytest.mark.parametrize(("rule", "rank"), [("fail", None), ("wrong", 1)])
def test_the_rules_say_whether_a_missing_answer_costs_the_rank(rule, rank):
    operator = Operator().until("sealed", missing=rule)
    operator.submit("partial", data(missing=LAST))
    operator.reveal()
    assert [(row.estimate, row.rank) for row in operator.audit().rows] == [(7 / 8, rank)]
