"""Each rule, broken in a log that is correctly chained and signed, and kept in the nearest log that is lawful."""

from datetime import timedelta

import pytest

from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger.audit.targets import verify
from evalledger.schemas import entries
from evalledger.schemas.entries import ZERO_HASH, Summary
from evalledger.schemas.primitives import format_time
from evalledger.verify.lifecycle.admission import MAX_TRUTH_VERSIONS
from evalledger.verify.record.codec import subject_of
from support.dishonest import DEADLINE, GOOD, ORIGIN, START, Operator, declared, key_of, outcome

ADA, BOB = key_of("ada"), key_of("bob")
TIMED = {"closes_at": DEADLINE.isoformat()}
FORECAST = TIMED | {"prospective": True}
OPEN, FEEDBACK, PUBLIC = {"enrolment": "open"}, {"feedback": "scores", "split": "none"}, {"visibility": "public"}
NO_TASK = {"task": "none"}
LATER = DEADLINE + timedelta(days=1)
NO_SUCH_DAY = "2030-02-30T00:00:00.000000Z"
WRONG_ID = f"ada+00000000+{str(ADA.verifier)[-44:]}"


def wait(operator, moment=DEADLINE):
    """The next entry is dated at `moment` exactly."""
    operator.now = moment - timedelta(seconds=1)


def bare_score(operator, name, final=True):
    operator.about(entries.Score, name, 1, final, Summary(1.0, None, 8, 0, True), ZERO_HASH)


def altered(operator, **fields):
    for field, value in fields.items():
        setattr(operator.lines[-1].body, field, value)
    operator.rechain()


def replayed_elsewhere(operator):
    body = operator.submit("ada", key=ADA).body
    operator.benchmark = "other"
    operator.until("sealed", **OPEN).append(body)


def withdrawal_moved(operator):
    operator.submit("ada", key=ADA)
    signature = operator.withdraw("ada", ADA).body.signature
    operator.submit("ada", key=ADA)
    operator.about(entries.Withdrawal, "ada", "found a bug", signature)


def republished(operator, **options):
    operator.benchmark = "other"
    operator.publish(**options)


# The code, how far the challenge has honestly come, its manifest, and what happens next. The last entry breaks a rule.
BROKEN = [
    ("unpublished", "sealed", {}, lambda o: o.add(entries.Close, subject=subject_of("other"))),
    ("duplicate-publication", "submitted", {}, lambda o: o.publish(max_submissions=1)),
    ("subject-mismatch", "sealed", {}, lambda o: republished(o, id="birds")),
    ("rules-incoherent", "sealed", {}, lambda o: republished(o, rules={"prospective": True})),
    ("deadline-passed", "sealed", {}, lambda o: (wait(o), republished(o, **TIMED))),
    ("truth-already-sealed", "submitted", {}, lambda o: o.truth(GOOD)),
    ("truth-too-early", "published", FORECAST, lambda o: o.truth()),
    ("truth-not-sealed", "published", {}, lambda o: o.submit("early")),
    ("truth-not-sealed", "published", {}, lambda o: o.amend()),
    ("truth-not-sealed", "published", {}, lambda o: o.reveal()),
    ("truth-not-sealed", "published", FORECAST, lambda o: (o.submit("a"), o.close(), bare_score(o, "a"))),
    (
        "too-many-corrections",
        "sealed",
        {},
        lambda o: [o.add(entries.Amendment, ZERO_HASH, "again") for _ in range(MAX_TRUTH_VERSIONS)],
    ),
    ("late-undeclared", "closed", {}, lambda o: o.submit("after")),
    ("late-undeclared", "submitted", {}, lambda o: (o.reveal(), o.submit("hindsight"))),
    ("late-undeclared", "sealed", TIMED, lambda o: (wait(o), o.submit("after"))),
    ("late-misdeclared", "sealed", OPEN, lambda o: o.submit("rival", key=ADA, late=True)),
    ("not-enrolled", "sealed", {}, lambda o: (o.enrol("bob", BOB), o.submit("ada", key=ADA))),
    ("name-taken", "submitted", OPEN, lambda o: o.submit("good", key=ADA)),
    ("name-taken", "sealed", {}, lambda o: (o.enrol("ada", ADA), o.submit("ada"))),
    ("name-taken", "submitted", {}, lambda o: o.enrol("good", ADA)),
    ("name-taken", "sealed", {}, lambda o: (o.enrol("ada", ADA), o.enrol("ada", BOB))),
    ("already-enrolled", "sealed", {}, lambda o: (o.enrol("ada", ADA), o.enrol("twin", ADA))),
    ("author-invalid", "sealed", {}, lambda o: o.add(entries.Enrolled, "ada", WRONG_ID)),
    ("replacement-closed", "closed", {}, lambda o: o.submit("good", late=True)),
    ("replacement-closed", "submitted", {}, lambda o: (o.disclose(), o.submit("good"))),
    ("too-many-submissions", "submitted", {"max_submissions": 2}, lambda o: (o.withdraw("poor"), o.submit("third"))),
    ("author-signature", "sealed", OPEN, lambda o: o.submit("ada", author=str(ADA.verifier))),
    ("author-signature", "sealed", OPEN, lambda o: o.submit("ada", key=BOB, author=str(ADA.verifier))),
    ("author-signature", "sealed", OPEN, lambda o: o.submit("ada", key=ADA, author=WRONG_ID)),
    ("author-signature", "sealed", OPEN, lambda o: o.submit("mine", key=ADA, author="operator")),
    ("author-signature", "sealed", OPEN, lambda o: (o.submit("ada", key=ADA), altered(o, commitment=ZERO_HASH))),
    ("author-signature", "sealed", OPEN, lambda o: (o.submit("ada", key=ADA), altered(o, name="other"))),
    ("author-signature", "sealed", OPEN, lambda o: (o.submit("ada", key=ADA), altered(o, hash_only=True))),
    ("author-signature", "sealed", OPEN, lambda o: (o.submit("ada", key=ADA, sequence=2), altered(o, sequence=1))),
    ("author-signature", "sealed", OPEN, replayed_elsewhere),
    ("author-signature", "sealed", OPEN, lambda o: (o.submit("ada", key=ADA), o.withdraw("ada"))),
    ("author-signature", "sealed", OPEN, lambda o: (o.submit("ada", key=ADA), o.withdraw("ada", BOB))),
    (
        "author-signature",
        "sealed",
        OPEN,
        lambda o: (o.submit("a", key=ADA), o.withdraw("a", ADA), altered(o, reason="I cheated")),
    ),
    ("author-signature", "sealed", OPEN, withdrawal_moved),
    ("author-signature", "submitted", {}, lambda o: o.withdraw("good", ADA)),
    ("failure-unsigned", "sealed", OPEN, lambda o: o.submit("ada", key=ADA, failure="it crashed")),
    ("sequence-gap", "sealed", OPEN, lambda o: o.submit("ada", key=ADA, sequence=2)),
    ("sequence-replayed", "sealed", OPEN, lambda o: o.append(o.submit("ada", key=ADA).body)),
    ("hash-only-refused", "closed", {}, lambda o: o.submit("after", hash_only=True, late=True)),
    ("hash-only-refused", "sealed", {}, lambda o: o.submit("crash", hash_only=True, failure="it crashed")),
    ("hash-only-refused", "sealed", PUBLIC, lambda o: o.submit("hidden", hash_only=True)),
    ("already-opened", "closed", {}, lambda o: o.open("good")),
    ("opened-too-early", "sealed", {}, lambda o: (o.submit("hidden", hash_only=True), o.open("hidden"))),
    ("already-withdrawn", "submitted", {}, lambda o: (o.withdraw("good"), o.withdraw("good"))),
    ("already-disqualified", "submitted", {}, lambda o: (o.disqualify("good"), o.disqualify("good"))),
    ("submission-unknown", "submitted", {}, lambda o: o.add(entries.Disqualification, "good", 99, "why not")),
    ("submission-unknown", "submitted", {}, lambda o: (o.disqualify("good"), altered(o, name="poor"))),
    ("nothing-to-score", "closed", NO_TASK, lambda o: bare_score(o, "good")),
    ("still-open", "submitted", {}, lambda o: o.score("good")),
    ("not-scorable", "sealed", {}, lambda o: (o.submit("hidden", hash_only=True), o.close(), o.score("hidden"))),
    (
        "not-scorable",
        "sealed",
        {},
        lambda o: (o.submit("a", declared({}), failure="crash"), o.close(), bare_score(o, "a")),
    ),
    ("truth-version-unknown", "closed", {}, lambda o: o.score("good", truth_version=2)),
    ("score-stage", "submitted", FEEDBACK, lambda o: o.score("good", final=True)),
    ("score-stage", "closed", FEEDBACK, lambda o: o.score("good", final=False)),
    ("score-not-rounded", "submitted", FEEDBACK, lambda o: o.score("good", summary=Summary(0.87501, None, 8, 0, True))),
    (
        "score-not-rounded",
        "submitted",
        FEEDBACK,
        lambda o: o.score("good", summary=Summary(0.8, (0.51234, 1), 8, 0, True)),
    ),
    ("already-scored", "scored", {}, lambda o: o.score("good")),
    ("extension-closed", "closed", TIMED, lambda o: o.extend(LATER)),
    ("extension-closed", "submitted", TIMED, lambda o: (wait(o), o.extend(LATER))),
    ("extension-not-later", "submitted", TIMED, lambda o: o.extend(DEADLINE)),
    ("extension-not-later", "submitted", {}, lambda o: o.extend(LATER)),
    ("time-invalid", "submitted", TIMED, lambda o: o.extend(NO_SUCH_DAY)),
    ("time-invalid", "submitted", {}, lambda o: o.disclose("2029-01-01T24:00:00.000000Z")),
    ("already-closed", "closed", {}, lambda o: o.close()),
    ("already-closed", "submitted", {}, lambda o: (o.reveal(), o.close())),
    ("disclosure-in-future", "submitted", {}, lambda o: o.disclose(LATER)),
    ("already-public", "revealed", {}, lambda o: o.reveal()),
    ("already-public", "revealed", {}, lambda o: o.disclose()),
    ("already-public", "sealed", PUBLIC, lambda o: o.reveal()),
    ("genesis-misplaced", "sealed", {}, lambda o: o.add(entries.Genesis, str(o.key.verifier), None)),
    ("anchor-in-future", "sealed", {}, lambda o: o.add(entries.Anchor, len(o.lines) + 1, "git", "a" * 40)),
    ("rotation-invalid", "sealed", {}, lambda o: o.rotate(key_of("another.example/log"))),
    ("rotation-invalid", "sealed", {}, lambda o: (o.rotate(), o.rotate(o.first_key))),
    ("rotation-signature", "sealed", {}, lambda o: o.rotate(key_of(ORIGIN, "x"), signers=[key_of(ORIGIN, "x")] * 2)),
    ("rotation-signature", "sealed", {}, lambda o: o.rotate(signers=[o.key] * 2)),
    ("rotation-signature", "sealed", {}, lambda o: o.rotate(prev=o.lines[0].leaf.hex())),
    ("key-invalid", "sealed", {}, lambda o: (o.rotate(), altered(o, key=WRONG_ID))),
    ("key-invalid", "sealed", {}, lambda o: (o.rotate(), altered(o, key=str(VerifierKey(ORIGIN, 4, bytes(32)))))),
]


@pytest.mark.parametrize(("code", "stage", "manifest", "act"), BROKEN, ids=[case[0] for case in BROKEN])
def test_a_broken_rule_fails_with_its_code_at_its_entry(code, stage, manifest, act, tmp_path):
    operator = Operator().until(stage, **manifest)
    act(operator)
    verdict = verify(operator.folder(tmp_path / "ledger"), key=str(operator.first_key.verifier))
    assert verdict.status == "fail"
    assert [(each.code, each.entry) for each in verdict.findings if each.severity == "fail"][:1] == [
        (code, len(operator.lines) - 1)
    ]
    assert not verdict.rows
    if operator.lines[-1].header.subject != subject_of("other"):
        assert code in outcome(operator.audit()).split()


def test_a_genesis_must_come_first_and_be_sound():
    for spoil, code in [
        (lambda o: o.lines.pop(0), "genesis-misplaced"),
        (lambda o: setattr(o.lines[0].body, "key", WRONG_ID), "key-invalid"),
        (lambda o: setattr(o.lines[0].body, "predecessor", "not a checkpoint"), "predecessor-invalid"),
    ]:
        operator = Operator().until("published")
        spoil(operator)
        operator.rechain()
        assert outcome(operator.audit()) == f"fail {code}"


def test_a_log_that_does_not_begin_with_its_genesis_never_gets_a_key():
    operator = Operator()
    operator.lines.clear()
    operator.publish()
    operator.rotate()
    operator.add(entries.Genesis, str(operator.key.verifier), None)
    verdict = operator.audit()
    assert [(each.code, each.entry) for each in verdict.findings] == [("genesis-misplaced", index) for index in (1, 2)]


def test_a_successor_names_its_predecessor():
    last = Operator().until("sealed").signed().decode()
    verdict = Operator(predecessor=last).until("revealed").audit()
    assert (verdict.status, verdict.predecessor) == ("pass", last)
    assert any("succeeds another" in remark for remark in verdict.not_shown)


def places(operator):
    verdict = operator.audit()
    assert outcome(verdict) == "pass"
    return {row.name: (row.rank, row.order, *row.reasons) for row in verdict.rows}


def test_every_reason_for_having_no_rank():
    operator = Operator().until("submitted", **OPEN)
    operator.submit("ada", key=ADA)
    operator.withdraw("ada", ADA)
    operator.submit("bob", key=BOB)
    operator.disqualify("bob")
    for name in ("opened", "tardy", "never"):
        operator.submit(name, hash_only=True)
    operator.submit("crash", declared({}), failure="it crashed")
    operator.close()
    operator.open("opened")
    operator.now += timedelta(hours=48)
    operator.score("good")
    operator.open("tardy")
    operator.submit("after", late=True)
    operator.reveal()
    operator.submit("hindsight", late=True)
    assert places(operator) == {
        "good": (1, "blind"),
        "opened": (1, "blind"),
        "poor": (3, "blind"),
        "ada": (None, "blind", "withdrawn"),
        "bob": (None, "blind", "disqualified"),
        "tardy": (None, "blind", "opened-late"),
        "never": (None, "blind", "unopened"),
        "crash": (None, "blind", "failed"),
        "after": (None, "late", "late"),
        "hindsight": (None, "not-blind", "not-blind"),
    }


def test_an_opening_after_the_reveal_never_ranks():
    operator = Operator().until("sealed")
    operator.submit("hidden", hash_only=True)
    operator.close()
    operator.now += timedelta(hours=48)
    operator.reveal()
    operator.open("hidden")
    assert places(operator) == {"hidden": (None, "blind", "opened-late")}


def test_a_replaced_submission_stays_visible_and_feedback_makes_the_next_adaptive():
    operator = Operator().until("submitted", **FEEDBACK)
    operator.score("poor")
    operator.submit("poor")
    operator.reveal()
    rows = [(row.name, row.rank, row.order, row.scores_seen, row.reasons) for row in operator.audit().rows]
    assert rows == [
        ("good", 1, "blind", 0, []),
        ("poor", 1, "adaptive", 1, []),
        ("poor", None, "blind", 0, ["replaced"]),
    ]


def test_the_earliest_disclosure_ends_blindness():
    operator = Operator().until("submitted")
    operator.disclose()
    operator.submit("informed")
    operator.disclose(operator.last("predictions").header.time)
    operator.reveal()
    assert places(operator)["poor"] == (2, "blind")
    assert places(operator)["informed"] == (None, "not-blind", "not-blind")

    operator = Operator().until("submitted")
    operator.disclose(operator.last("predictions").header.time)
    operator.disclose(operator.now)
    operator.reveal()
    assert places(operator) == {"good": (1, "blind"), "poor": (None, "not-blind", "not-blind")}


def test_an_extension_moves_the_deadline_and_a_forecast_takes_its_truth_after_it():
    operator = Operator().until("published", **FORECAST)
    operator.extend(LATER)
    wait(operator, LATER - timedelta(microseconds=1))
    operator.submit("just-in-time")
    wait(operator, LATER)
    operator.truth()
    operator.reveal()
    assert places(operator) == {"just-in-time": (1, "blind")}


def test_public_truth_claims_no_blindness():
    operator = Operator().until("submitted", **PUBLIC)
    assert places(operator) == {"good": (1, "open"), "poor": (2, "open")}
    assert any("no blindness" in remark for remark in operator.audit().not_shown)


def test_an_enrolled_author_may_submit_up_to_the_limit():
    operator = Operator().until("sealed", max_submissions=1)
    operator.enrol("ada", ADA)
    operator.submit("ada", key=ADA)
    operator.submit("team", author="operator:team")
    operator.reveal()
    assert [(row.name, row.by_operator) for row in operator.audit().rows] == [("ada", False), ("team", True)]


def test_a_deadline_in_the_past_of_the_first_entry_is_refused_but_one_a_moment_later_is_not():
    operator = Operator()
    operator.publish(closes_at=format_time(START + timedelta(seconds=2, microseconds=1)))
    assert outcome(operator.audit()) == "pass"


def test_any_key_in_a_chain_of_rotations_is_enough():
    operator = Operator().until("revealed")
    operator.rotate()
    middle = operator.key
    operator.rotate()
    for key in (operator.first_key, middle, operator.key):
        assert outcome(operator.audit(keys=[key.verifier])) == "pass"
    assert outcome(operator.audit(keys=[SigningKey.generate(ORIGIN).verifier])) == "fail key-mismatch"
    operator.key = middle
    assert outcome(operator.audit()) == "fail checkpoint-signature statement-signature"
