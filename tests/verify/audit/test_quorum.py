"""Step 7: a policy's quorum must have seen the close, and every entry that bears on the standings."""

from datetime import timedelta

import pytest

from evalledger.commitments.policy import parse_policy
from evalledger.ledger.witness.cosigner import Cosigner
from evalledger.verify.audit.cover import Mark, cover_of
from support.dishonest import DEADLINE, Operator, key_of, outcome
from support.tsa import Authority

A, B, C = (Cosigner(f"{name}.example", name.encode() * 32) for name in "abc")
UNMET, SECOND, RIVAL = "incomplete quorum-unmet", timedelta(seconds=1), key_of("rival")


def policy(quorum):
    lines = [f"witness {name} {each.verifier}\n" for name, each in zip("abc", (A, B, C), strict=True)]
    return parse_policy(f"{''.join(lines)}group two 2 a b c\nquorum {quorum}\n".encode())


def judged(operator, *quorums, **trust):
    return outcome(operator.audit(policies=[policy(quorum) for quorum in quorums or "a"], **trust))


@pytest.mark.parametrize("rules", [{}, {"visibility": "public"}])
def test_a_log_that_no_witness_saw_is_incomplete(rules, tmp_path):
    operator, authority = Operator().until("closed", **rules), Authority(tmp_path)
    operator.stamp(authority)
    assert judged(operator, roots=[authority.root]) == UNMET
    assert judged(operator, "none") == outcome(operator.audit()) == "pass"
    operator.cosign(A)
    assert judged(operator) == "pass"


@pytest.mark.parametrize("close", [Operator.close, Operator.reveal])
def test_a_fork_that_closes_before_a_rival_submits_is_incomplete(close):
    fork = Operator().until("submitted")
    fork.cosign(A)
    assert judged(fork) == "pass"
    close(fork)
    assert judged(fork) == UNMET
    fork.cosign(A)
    assert judged(fork) == "pass"


def test_recomputable_scores_the_reveal_and_other_subjects_need_no_cover():
    operator = Operator().until("closed")
    operator.cosign(A)
    operator.score("good")
    operator.reveal()
    operator.rotate()
    operator.benchmark = "bats"
    operator.publish()
    operator.benchmark = "birds"
    assert judged(operator) == "pass"


AFTERTHOUGHTS = {
    "amend": Operator.amend,
    "disclose": Operator.disclose,
    "disqualify": lambda o: o.disqualify("good"),
    "enrol": lambda o: o.enrol("rival", RIVAL),
    "late": lambda o: o.submit("tardy", late=True),
    "withdraw": lambda o: o.withdraw("good"),
}


@pytest.mark.parametrize("act", AFTERTHOUGHTS.values(), ids=AFTERTHOUGHTS)
def test_every_other_entry_needs_cover(act):
    operator = Operator().until("closed")
    operator.cosign(A)
    act(operator)
    operator.reveal()
    assert judged(operator) == UNMET
    operator.cosign(A, size=len(operator.lines) - 1)
    assert judged(operator) == "pass"


def test_a_kind_added_later_and_an_external_score_need_cover():
    def size(state, kind):
        return cover_of(state, [Mark(1, "publish", ""), Mark(9, kind, "")], "").size

    state = Operator().until("published").state
    assert (size(state, "score"), size(state, "appeal")) == (2, 10)
    state.rules.task.name = "external"
    assert size(state, "score") == 10


def test_a_fork_in_which_a_rival_never_opens_is_incomplete():
    def story(*, opens):
        operator = Operator().until("submitted", enrolment="open")
        operator.submit("rival", key=RIVAL, hash_only=True)
        operator.close()
        if opens:
            operator.open("rival")
        operator.cosign(A)
        operator.now += timedelta(days=30)
        operator.reveal()
        return operator

    assert judged(story(opens=True)) == "pass"
    fork = story(opens=False)
    assert judged(fork) == UNMET
    fork.cosign(A)
    assert judged(fork) == "pass"


@pytest.mark.parametrize(("at", "size", "expected"), [(-1, 5, UNMET), (0, 5, "pass"), (0, 4, UNMET), (-1, 6, "pass")])
def test_witnesses_must_see_a_deadline_pass(at, size, expected):
    operator = Operator().until("submitted", closes_at=DEADLINE.isoformat())
    operator.now = DEADLINE
    operator.reveal()
    operator.cosign(A, at=DEADLINE + at * SECOND, size=size)
    assert judged(operator) == expected


def test_each_member_of_the_quorum_must_see_the_deadline_pass():
    operator = Operator().until("submitted", closes_at=DEADLINE.isoformat())
    operator.cosign(A, size=5)
    operator.now = DEADLINE
    operator.reveal()
    operator.cosign(C, size=5)
    assert judged(operator, "two") == UNMET
    operator.cosign(A, size=5)
    assert judged(operator, "two") == "pass"


def test_witnesses_may_cosign_different_sizes_and_every_policy_counts():
    operator = Operator().until("closed")
    operator.cosign(A)
    operator.cosign(A)
    operator.cosign(C, size=5)
    assert judged(operator, "two") == judged(operator, "a", "b") == UNMET
    operator.cosign(B)
    assert judged(operator, "two") == judged(operator, "a", "b") == "pass"
