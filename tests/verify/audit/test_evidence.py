"""Step 7: when an anchor makes a submission `anchored`, and when it shows that the log's times are false."""

from datetime import timedelta

import pytest

from evalledger.commitments.policy import parse_policy
from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger import verify
from evalledger.ledger.witness.cosigner import Cosigner
from evalledger.schemas.entries import Anchor
from evalledger.verify.audit.evidence import CLOCK_GRACE
from support.dishonest import DEADLINE, Operator, key_of, outcome
from support.tsa import Authority

A, B, C, STRANGER = (Cosigner(f"{name}.example", name.encode() * 32) for name in "abcs")
SECOND, DAY = timedelta(seconds=1), timedelta(days=1)
TIMED = {"closes_at": DEADLINE.isoformat()}


def policy(needed, *witnesses):
    lines = [f"witness w{number} {witness.verifier}" for number, witness in enumerate(witnesses)]
    names = " ".join(f"w{number}" for number in range(len(witnesses)))
    return {"policies": [parse_policy("\n".join([*lines, f"group all {needed} {names}", "quorum all\n"]).encode())]}


ONE, TWO_OF_THREE = policy(1, A), policy(2, A, B, C)


def anchored(operator, trust=ONE):
    verdict = operator.audit(**trust)
    assert outcome(verdict) in ("pass", "incomplete quorum-unmet")
    return [row.name for row in sorted(verdict.rows, key=lambda row: row.entry) if row.evidence == "anchored"]


def named(verdict):
    """Whether the verdict owns up to the operator's clock."""
    (benchmark,) = verdict.benchmarks
    assert benchmark.rests_on_own_clock == any("own clock" in remark for remark in verdict.not_shown)
    return benchmark.rests_on_own_clock


@pytest.fixture
def operator():
    return Operator().until("submitted", **TIMED)


def test_only_what_a_trusted_anchor_covers_is_anchored(operator):
    operator.cosign(A, size=4)
    assert anchored(operator) == ["good"]
    operator.cosign(A)
    operator.submit("next")
    assert anchored(operator) == ["good", "poor"]
    assert anchored(operator, {}) == anchored(operator, policy(1, B)) == []
    assert any("own clock" in remark for remark in operator.audit().not_shown)


def test_the_operators_clock_is_named_only_where_an_order_rests_on_it(operator):
    operator.cosign(A)
    assert named(operator.audit())
    assert not named(operator.audit(**ONE))
    assert not named(Operator().until("submitted", visibility="public").audit())


def test_a_quorum_may_gather_over_several_anchors_of_one_checkpoint(operator):
    operator.cosign(A, STRANGER, size=5)
    operator.cosign(A, size=5)
    operator.cosign(B, size=4)
    assert anchored(operator, TWO_OF_THREE) == []
    operator.cosign(C, STRANGER, size=5)
    assert anchored(operator, TWO_OF_THREE) == ["good", "poor"]
    assert operator.audit(**TWO_OF_THREE).anchors[-1].by == "a.example, c.example"


def test_a_quorum_is_as_late_as_its_last_member(operator):
    operator.cosign(A, size=5)
    operator.cosign(B, size=5, at=DEADLINE)
    assert anchored(operator, TWO_OF_THREE) == []


@pytest.mark.parametrize(("before", "expected"), [(2, ["good", "poor"]), (1, []), (0, [])])
def test_the_whole_second_must_precede_the_deadline(operator, before, expected):
    operator.cosign(A, at=DEADLINE - before * SECOND)
    assert anchored(operator) == expected


def test_an_extension_does_not_move_the_deadline_for_evidence(operator):
    operator.extend(DEADLINE + 2 * DAY)
    operator.now = DEADLINE + DAY
    operator.cosign(A)
    operator.submit("in-the-extension")
    assert anchored(operator) == []


@pytest.mark.parametrize("expose", [Operator.reveal, Operator.disclose])
def test_an_anchor_must_precede_the_exposure_of_the_truth(expose):
    def story(*, first, at, size=5):
        operator = Operator().until("submitted")
        moment = operator.now + 10 * SECOND
        for anchoring in (first, not first):
            if anchoring:
                operator.cosign(A, at=moment + at * SECOND, size=size)
            else:
                operator.now = moment - SECOND
                expose(operator)
        return bool(anchored(operator))

    assert story(first=True, at=-5)
    assert story(first=True, at=0), "the chain shows the order within the anchor's accuracy"
    assert story(first=True, at=3), "an honest clock may be a little slow"
    assert not story(first=True, at=601), "the exposure is dated well before the anchor that it follows"
    assert story(first=False, at=-2), "a reply may be recorded late"
    assert not story(first=False, at=-1)
    assert not story(first=False, at=-5, size=6), "the exposure existed by then, whatever its date says"


def test_a_later_disclosure_can_take_the_evidence_back(operator):
    leaked = operator.now + SECOND
    operator.cosign(A)
    operator.disclose()
    assert anchored(operator) == ["good", "poor"]
    operator.disclose(leaked)
    assert anchored(operator) == []


def test_public_truth_and_git_are_never_anchored(operator):
    operator.add(Anchor, 5, "git", "a" * 40)
    assert anchored(operator) == []
    public = Operator().until("submitted", visibility="public")
    public.cosign(A)
    assert anchored(public) == []


def test_a_cosignature_from_the_end_of_time(operator):
    operator.add(Anchor, 5, "witness", str(A.cosign(operator.checkpoint().text(), 2**63 - 1)))
    assert anchored(operator) == []


@pytest.mark.parametrize("method", ["git", "witness", "rfc3161"])
def test_evidence_that_is_none(operator, method):
    operator.add(Anchor, 5, method, "HEAD")
    assert outcome(operator.audit()) == "fail anchor-invalid"


def test_history_rewritten_under_an_anchor(operator, tmp_path):
    operator.stamp(Authority(tmp_path))
    witnessed = Operator().until("submitted")
    witnessed.cosign(A)
    for cheat, trust in ((operator, {}), (witnessed, ONE)):
        assert outcome(cheat.audit(**trust)) == "pass"
        cheat.lines[4].body.name = "renamed"
        cheat.rechain()
        assert outcome(cheat.audit(**trust)) == "fail anchor-invalid"


def test_a_token_counts_with_its_accuracy_and_never_for_other_data(tmp_path):
    authority = Authority(tmp_path, accuracy="secs:30")
    for before, expected in ((31, ["good", "poor"]), (30, [])):
        operator = Operator().until("submitted", **TIMED)
        operator.stamp(authority, DEADLINE - before * SECOND)
        assert anchored(operator, {"roots": [authority.root]}) == expected
        assert anchored(operator, {}) == []
    operator.add(Anchor, 5, "rfc3161", to_base64(authority.stamp(b"other data")))
    assert outcome(operator.audit(roots=[authority.root])) == "fail anchor-invalid"


@pytest.mark.parametrize("act", [lambda o: o.submit("tardy"), lambda o: o.extend(DEADLINE + 9 * DAY)])
def test_a_clock_turned_back_shows_against_a_trusted_anchor(act):
    for late_by, expected in ((CLOCK_GRACE, "incomplete quorum-unmet"), (CLOCK_GRACE + SECOND, "fail backdated")):
        operator = Operator().until("submitted", **TIMED)
        operator.cosign(A, at=DEADLINE + late_by, size=5)
        operator.cosign(A, size=4)
        assert outcome(operator.audit(**ONE)) == "pass"
        act(operator)
        assert (outcome(operator.audit(**ONE)), outcome(operator.audit())) == (expected, "pass")


def test_a_late_submission_is_not_backdated_and_nor_is_one_after_an_untrusted_token(operator, tmp_path):
    operator.stamp(Authority(tmp_path), DEADLINE + DAY)
    operator.submit("in-time")
    operator.now = DEADLINE + DAY
    operator.cosign(A)
    operator.submit("tardy", late=True)
    assert anchored(operator) == []


@pytest.mark.parametrize("close", [Operator.close, Operator.reveal])
@pytest.mark.parametrize(("after", "counts"), [(CLOCK_GRACE - SECOND, True), (CLOCK_GRACE, False), (300 * DAY, False)])
def test_an_anchor_counts_only_if_it_is_dated_by_the_close(close, after, counts):
    operator = Operator().until("submitted")
    operator.cosign(A, at=operator.now + 2 * SECOND + after)
    close(operator)
    operator.cosign(A, at=operator.now + after)
    assert bool(anchored(operator)) == counts
    assert named(operator.audit(**ONE)) != counts


def test_an_anchor_long_after_the_close_earns_nothing(tmp_path):
    operator, authority = Operator().until("scored"), Authority(tmp_path)
    operator.now += 300 * DAY
    operator.stamp(authority)
    operator.reveal()
    assert anchored(operator, {"roots": [authority.root]}) == []
    assert named(operator.audit(roots=[authority.root]))


@pytest.mark.parametrize("rules", [{}, {"visibility": "public"}])
def test_a_close_that_no_anchor_covers_in_time_is_a_caveat(rules):
    for after, expected in ((None, True), (DAY, True), (3 * SECOND, False)):
        operator = Operator().until("submitted", **rules)
        operator.cosign(A)
        operator.close()
        operator.submit("tardy", late=True)
        if after:
            operator.cosign(A, at=operator.now + after)
        assert anchored(operator) == ([] if rules else ["good", "poor"])
        assert named(operator.audit(**ONE)) == expected


def test_a_deadline_is_a_caveat_until_an_anchor_shows_that_it_passed(operator):
    operator.cosign(A)
    operator.now = DEADLINE
    operator.reveal()
    assert named(operator.audit(**ONE))
    operator.cosign(A, at=DEADLINE + DAY)
    assert not named(operator.audit(**ONE))


def test_a_score_that_shuts_a_rival_out_is_a_caveat_until_it_is_anchored():
    operator = Operator().until("submitted", enrolment="open")
    operator.submit("rival", key=key_of("rival"), hash_only=True)
    operator.close()
    operator.cosign(A)
    assert not named(operator.audit(**ONE))
    operator.now += 30 * DAY
    operator.score("good")
    assert named(operator.audit(**ONE))
    operator.cosign(A)
    assert not named(operator.audit(**ONE))


POSTDATED = {
    "late rival": lambda o: o.submit("rival", late=True),
    "close": Operator.close,
    "score": lambda o: o.score("good"),
    "reveal": Operator.reveal,
}


@pytest.mark.parametrize("act", POSTDATED.values(), ids=POSTDATED)
def test_a_clock_turned_ahead_shows_against_a_trusted_anchor(operator, act):
    really = operator.now
    operator.now += 30 * DAY
    act(operator)
    operator.cosign(A, at=really, size=5)
    assert operator.audit(**ONE).status == "incomplete"
    operator.cosign(A, at=really, size=6)
    operator.cosign(A)
    failures = [finding for finding in operator.audit(**ONE).findings if finding.severity == "fail"]
    assert [(finding.code, finding.entry) for finding in failures] == [("postdated", 5)]
    assert operator.audit().status != "fail"


def test_a_clock_may_be_ahead_by_the_grace_and_the_token_s_accuracy(tmp_path):
    authority = Authority(tmp_path, accuracy="secs:30")
    for ahead, expected in ((30, "pass"), (31, "fail postdated")):
        operator = Operator().until("submitted")
        operator.stamp(authority, operator.now - CLOCK_GRACE - ahead * SECOND)
        assert outcome(operator.audit(roots=[authority.root])) == expected


def test_another_benchmark_s_wrong_date_fails_the_folder_but_not_this_bundle(operator, tmp_path):
    really, operator.benchmark = operator.now, "bats"
    operator.now += timedelta(hours=1)
    operator.publish()
    operator.benchmark = "birds"
    operator.cosign(A, at=really)
    assert outcome(operator.audit(**ONE)) == "pass"
    (tmp_path / "policy").write_text(f"log {operator.key.verifier}\nwitness a {A.verifier}\nquorum a\n")
    assert outcome(verify(operator.folder(tmp_path / "ledger"), trust=[tmp_path / "policy"])) == "fail postdated"
