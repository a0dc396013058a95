"""An operator who tries to choose the winner, or to let a team read the truth, does not get a PASS."""

from datetime import timedelta

import pytest

from evalledger.ledger.present import phrases
from evalledger.schemas import entries
from evalledger.schemas.primitives import format_time
from support.dishonest import DEADLINE, GOOD, POOR, TRUTH, Operator, declared, key_of, labels, outcome

ADA = key_of("ada")
LAST_HALF, FIRST_HALF = [0] * 4 + [1] * 4, [1] * 4 + [0] * 4
FORECAST = {"prospective": True, "closes_at": format_time(DEADLINE)}


def truth(**flags):
    kept = [0 if out else label for label, out in zip(TRUTH, flags.get("excluded", [0] * 8), strict=True)]
    return declared(labels(kept, **flags))


def forecast(content, version=2):
    operator = Operator(version=version).until("published", **FORECAST)
    operator.submit("good", GOOD)
    operator.submit("poor", POOR)
    operator.now = DEADLINE
    operator.truth(content)
    operator.reveal()
    return operator


@pytest.mark.parametrize(("version", "expected"), [(1, "incomplete split-unfixed"), (2, "fail split-changed")])
def test_a_split_cannot_come_after_the_predictions(version, expected):
    assert outcome(forecast(truth(private=LAST_HALF), version).audit()) == expected
    for first, second in ((LAST_HALF, FIRST_HALF), (None, LAST_HALF), (LAST_HALF, None)):
        operator = Operator(version=version).until("published")
        operator.truth(truth(private=first) if first else TRUTH)
        operator.submit("good")
        operator.amend(truth(private=second) if second else TRUTH)
        operator.reveal()
        assert outcome(operator.audit()) == expected


def test_a_row_that_was_dropped_comes_back_on_its_own_side():
    operator = Operator().until("published")
    operator.truth(truth(private=LAST_HALF))
    operator.submit("good")
    operator.amend(truth(private=[0, 0, 0, 0, 1, 1, 1, 0], excluded=[0] * 7 + [1]))
    operator.reveal()
    assert outcome(operator.audit()) == "pass"
    assert "3 of 8 items scored; the corrected truth came after the predictions" in phrases.conclusion(operator.audit())
    operator.amend(truth(private=[0, 0, 0, 0, 1, 1, 1, 0]))
    assert outcome(operator.audit()) == "fail split-changed"


@pytest.mark.parametrize("version", [1, 2])
def test_a_first_truth_cannot_leave_items_out(version):
    assert outcome(forecast(truth(excluded=FIRST_HALF), version).audit()) == "fail truth-partial"


@pytest.mark.parametrize(
    ("rules", "content"),
    [
        ({"feedback": "scores"}, TRUTH),
        ({"feedback": "scores"}, truth(private=[1] * 8)),
        ({"split": "none"}, truth(private=LAST_HALF)),
    ],
)
def test_the_truth_must_follow_the_rule_on_splits(rules, content):
    operator = Operator().until("published", **rules)
    operator.truth(content)
    operator.reveal()
    assert outcome(operator.audit()) == "fail split-mismatch"


def test_rules_with_feedback_cannot_be_silent_on_the_split():
    operator = Operator()
    operator.publish(feedback="scores", rules={"split": None})
    assert outcome(operator.audit()) == "fail rules-incoherent"


def test_a_final_score_before_the_reveal_is_rounded():
    operator = Operator().until("closed")
    operator.score("good", summary=entries.Summary(0.87512345, None, 8, 0, True))
    assert outcome(operator.audit()) == "fail score-not-rounded"


def test_only_what_counts_is_scored_before_the_reveal():
    def team():
        operator = Operator().until("sealed", enrolment="open")
        operator.submit("first", POOR, key=ADA)
        operator.submit("second", GOOD, key=ADA)
        return operator

    for name, after_close in (
        ("first", lambda o: None),
        ("first", lambda o: o.withdraw("second", ADA)),
        ("late", lambda o: o.submit("late", late=True)),
    ):
        operator = team()
        operator.close()
        after_close(operator)
        operator.score(name)
        assert outcome(operator.audit()) == "fail score-too-early"
    operator = team()
    operator.withdraw("second", ADA)
    operator.close()
    operator.score("first")
    operator.reveal()
    assert [(row.name, row.rank) for row in operator.audit().rows] == [("first", 1), ("second", None)]


@pytest.mark.parametrize(
    ("version", "rules", "ranked"), [(2, {}, ["c"]), (2, {"ranked_per_team": 2}, ["b", "c"]), (1, {}, ["a", "b", "c"])]
)
def test_a_team_holds_one_rank_and_the_operators_models_each_rank(version, rules, ranked):
    operator = Operator(version=version).until("submitted", **rules)
    for name in "abc":
        operator.submit(name, author="operator:team")
    operator.reveal()
    rows = operator.audit().rows
    assert sorted(row.name for row in rows if row.rank) == [*ranked, "good", "poor"]
    assert all(row.reasons == ["superseded"] for row in rows if not row.rank)


def test_a_team_has_five_submissions_a_day_with_feedback():
    operator = Operator().until("sealed", feedback="scores", split="none")
    for n in range(10):
        operator.now += timedelta(days=n == 5)
        operator.submit(f"try{n}", author="operator:team")
    assert outcome(operator.audit()) == "pass"
    operator.submit("sixth", author="operator:team")
    assert outcome(operator.audit()) == "fail daily-limit"


@pytest.mark.parametrize("shut_out", [lambda o: o.score("good"), lambda o: o.reveal()])
@pytest.mark.parametrize(("hours", "opens", "fails"), [(47, False, True), (48, False, False), (0, True, False)])
def test_a_hash_only_rival_has_time_to_open(shut_out, hours, opens, fails):
    operator = Operator().until("submitted", enrolment="open")
    operator.submit("rival", TRUTH, key=ADA, hash_only=True)
    operator.close()
    operator.now += timedelta(hours=hours)
    if opens:
        operator.open("rival")
    shut_out(operator)
    assert (outcome(operator.audit()) == "fail opening-period") == fails
    assert (operator.audit().status == "fail") == fails


def test_a_link_counts_scores_from_their_headers_alone():
    operator = Operator(benchmark="first").until("scored")
    operator.benchmark = "birds"
    operator.until("sealed").add(entries.Link, "first")
    operator.submit("informed")
    operator.reveal()
    assert [(row.order, row.scores_seen) for row in operator.audit().rows] == [("adaptive", 2)]
    operator.add(entries.Link, "first")
    assert outcome(operator.audit()) == "fail link-repeated"


def test_the_verdicts_own_line_says_what_bears_on_the_ranks():
    early = Operator().until("revealed", closes_at=format_time(DEADLINE))
    assert "Closed early, at 2030-01-01 00:00 UTC, before the deadline of 2030-01-02" in phrases.conclusion(
        early.audit()
    )
    assert "The truth came after the predictions" in phrases.conclusion(forecast(TRUTH).audit())
    practice = Operator().until("revealed", feedback="scores", split="none")
    assert "practice round with no split" in phrases.conclusion(practice.audit())
    plain = phrases.conclusion(Operator().until("revealed").audit())
    assert plain == "every entry holds, and 2 scores were recomputed. Times rest on the operator's own clock."
