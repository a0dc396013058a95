"""Steps 9 and 10: an operator who holds the key doctors a scorer file, or what is said to follow from it."""

import json

import pytest

from evalledger.ledger.scorers.runners import writer_runner
from evalledger.schemas.report import Failure
from evalledger.verify.audit.entry import audit_bytes
from evalledger.verify.audit.trust import Trust
from evalledger.verify.tasks.scorer.program import GUEST_VERSION, Program
from support.dishonest import Operator, declared, outcome
from support.scorer_files import EXACT

METRICS = [{"name": "exact", "better": "higher"}, {"name": "length", "better": "lower"}]


def texts(values):
    return declared({"data/answers.json": json.dumps(list(values)).encode()})


def challenge(answers="abcdefgX", *, edit=None, rules=EXACT, scored_by=EXACT, settings=None, **file):
    """The scores are made by `scored_by`, whatever source the rules hold."""
    operator = Operator()
    stated = {"name": "exact.py", "source": rules, "runtime": GUEST_VERSION, "metrics": METRICS} | file
    derived = {"scorer_file": stated, "scorer_settings": settings or {"lower": False, "scale": 1}}
    operator.publish(task="scorer", derived=derived, rules={"rules_version": 2})
    operator.truth(texts("abcdefgh"))
    operator.submit("team", texts(answers))
    operator.close()
    with pytest.MonkeyPatch.context() as patch:
        program = Program(scored_by, writer_runner(scored_by))
        patch.setattr("evalledger.verify.tasks.scorer.task.load_program", lambda *_: program)
        operator.score("team", edit=edit)
    operator.reveal()
    return operator


def test_an_honest_record_passes_and_is_incomplete_without_a_runner():
    operator = challenge()
    assert (outcome(verdict := operator.audit()), verdict.rows[0].estimate) == ("pass", 7 / 8)
    assert outcome(audit_bytes(operator.bundle(), Trust(keys=[operator.key.verifier]))) == "incomplete scorer-not-run"


@pytest.mark.parametrize("answer", ["boom", "nan"])
def test_a_failed_submission_is_confirmed(answer):
    verdict = challenge([answer] * 8).audit()
    assert (outcome(verdict), verdict.rows[0].rank) == ("pass", None)


def test_a_changed_score_fails():
    assert "fail score-mismatch" in outcome(challenge(edit=lambda report: setattr(report, "estimate", 1.0)).audit())


def test_scores_by_another_scorer_than_the_published_one_fail():
    assert "fail score-mismatch" in outcome(challenge(rules=EXACT.replace("truth ==", "truth !=")).audit())


def test_a_scorer_changed_afterwards_fails():
    operator = challenge()
    operator.last("publish").body.rules.task.settings["scorer_file"]["source"] += "# the same numbers"
    operator.rechain()
    assert "truth-mismatch" in outcome(operator.audit())


def test_an_answer_that_check_rejects_cannot_be_given_a_score():
    lax = EXACT.replace("> 100", "> 1000")
    assert "fail score-mismatch" in outcome(challenge(["x" * 101] * 8, scored_by=lax).audit())


def test_a_false_claim_that_the_scorer_was_stopped_does_not_pass():
    def stopped(report):
        report.reasons, report.rank_eligible = ["scorer-stopped", "failures"], False
        report.failures = [Failure("*", "failed", "the scorer ran past its limits on work or memory")]

    assert outcome(challenge(edit=stopped).audit()) == "incomplete scorer-not-run"


@pytest.mark.parametrize(
    "claim", [{"metrics": [METRICS[0] | {"better": "lower"}, METRICS[1]]}, {"settings": {"lower": False}}]
)
def test_rules_that_misstate_the_scorer_fail(claim):
    assert outcome(challenge(**claim).audit()).startswith("fail")


@pytest.mark.parametrize(
    "change",
    [
        {"rules": EXACT.replace("len(prediction), 1]", "float('nan'), 1]")},
        {"rules": EXACT.replace("len(prediction), 1]", "len(open('f').read()), 1]")},
        {"rules": EXACT + "import numpy"},
        {"runtime": "cpython-9/1"},
    ],
)
def test_a_scorer_that_cannot_be_run_to_its_end_is_incomplete(change):
    assert outcome(challenge(**change).audit()) == "incomplete scorer-not-run"
