"""Steps 1 to 6: an operator who holds the key rewrites the log, and signs it again."""

import base64
import json
from dataclasses import replace

import msgspec
import pytest

from evalledger.commitments.canonical import canonical_json
from evalledger.commitments.notes import Note, parse_note, sign_note
from evalledger.commitments.policy import parse_policy
from evalledger.ledger.audit.targets import verify
from evalledger.schemas import entries
from evalledger.schemas.bundle import BODIES, CHECKPOINT, ENVELOPE, HEADERS
from evalledger.schemas.entries import LEDGER_SUBJECT, ZERO_HASH
from evalledger.schemas.errors import Refused
from evalledger.verify.audit.receipt import audit_receipt
from evalledger.verify.audit.trust import Pin, Trust
from evalledger.verify.record.codec import subject_of
from support.dishonest import GOOD, ORIGIN, POOR, TRUTH, Line, Operator, key_of, outcome

ADA, STRANGER = key_of("ada"), key_of(ORIGIN, "stranger")
GOOD_AT, POOR_AT = 3, 4


@pytest.fixture
def operator():
    return Operator().until("revealed")


def codes(verdict):
    assert verdict.status == "fail"
    return {finding.code for finding in verdict.findings}


def with_line(operator, member, position, edit):
    lines = operator.members()[member].split(b"\n")
    lines[position] = edit(lines[position])
    return operator.bundle({member: b"\n".join(lines)})


def test_an_honest_log_passes_as_a_bundle_and_as_a_folder(operator, tmp_path):
    for verdict in (operator.audit(), verify(operator.folder(tmp_path / "l"), key=str(operator.key.verifier))):
        assert (outcome(verdict), verdict.trusted_by, verdict.checkpoint) == ("pass", "key", operator.checkpoint())
        assert [(row.name, row.estimate, row.rank) for row in verdict.rows] == [("good", 0.875, 1), ("poor", 0.5, 2)]


@pytest.mark.parametrize(
    ("code", "edit"),
    [
        ("entry-dropped", lambda lines: lines.pop(POOR_AT)),
        ("entry-reordered", lambda lines: lines.insert(GOOD_AT, lines.pop(POOR_AT))),
        (
            "entry-duplicated",
            lambda lines: lines.insert(
                POOR_AT, Line(msgspec.structs.replace(lines[GOOD_AT].header), lines[GOOD_AT].body)
            ),
        ),
    ],
)
def test_a_dropped_reordered_or_duplicated_entry(operator, code, edit, tmp_path):
    own = {"entry-dropped", "entry-reordered", "entry-duplicated"}
    edit(operator.lines)
    assert codes(operator.audit()) >= {code, "chain-broken"}
    operator.rechain(renumber=False)
    assert codes(operator.audit()) & own == {code}
    assert codes(verify(operator.folder(tmp_path / "l"))) & own == {code}


def test_a_submission_cut_out_of_a_renumbered_log_shows_in_its_authors_sequence():
    operator = Operator().until("submitted")
    del operator.lines[GOOD_AT]
    operator.rechain()
    assert outcome(operator.audit()) == "fail sequence-gap"


def test_an_authors_last_submission_cut_out_is_caught_only_by_what_they_kept():
    operator = Operator().until("submitted")
    receipt, checkpoint = operator.receipt(POOR_AT), operator.signed()
    del operator.lines[POOR_AT]
    assert outcome(operator.audit(since=[receipt])) == "incomplete since-newer"
    operator.reveal()
    assert outcome(operator.audit()) == "pass"
    assert outcome(operator.audit(since=[receipt])) == "fail entry-left-out fork"
    (fork,) = operator.audit(since=[checkpoint]).findings
    assert (fork.code, fork.expected, fork.found) == ("fork", checkpoint.decode(), operator.checkpoint().text())


def test_a_receipt_exposes_a_fork_even_in_a_shorter_log():
    receipt = Operator().until("revealed").receipt(GOOD_AT)
    fork = Operator().until("sealed")
    fork.submit("favourite")
    assert outcome(fork.audit(since=[receipt])) == "fail entry-left-out since-newer"
    unsigned = receipt._replace(checkpoint=sign_note(parse_note(receipt.checkpoint).text, [STRANGER]).encode())
    assert outcome(fork.audit(since=[unsigned])) == "incomplete since-newer"


def test_a_submission_hidden_under_another_benchmark_is_caught_by_its_receipt():
    operator = Operator().until("sealed", enrolment="open")
    operator.submit("ada", key=ADA)
    assert outcome(operator.audit(since=[operator.receipt(3)])) == "pass"
    operator.lines[3].header.subject = subject_of("other")
    operator.rechain()
    assert outcome(operator.audit()) == "pass"
    assert outcome(operator.audit(since=[operator.receipt(3)])) == "fail entry-left-out"


def test_a_receipt_from_another_benchmark_of_the_ledger_is_no_accusation():
    operator = Operator(benchmark="other").until("sealed", enrolment="open")
    operator.submit("ada", key=ADA)
    operator.benchmark = "birds"
    verdict = operator.until("revealed").audit(since=[operator.receipt(index) for index in (0, 2, 3)])
    assert (outcome(verdict), verdict.other_benchmarks) == ("pass", 1)


def test_a_submission_after_the_reveal_moved_in_front_of_it():
    operator = Operator().until("submitted")
    operator.reveal()
    seen = operator.signed()
    operator.submit("hindsight", TRUTH)
    assert outcome(operator.audit()) == "fail late-undeclared"
    operator.lines.insert(-1, operator.lines.pop())
    operator.rechain()
    assert outcome(operator.audit()) == "fail time-decreased"
    operator.lines[-2].header.time = operator.lines[-3].header.time
    operator.rechain()
    assert outcome(operator.audit(since=[seen])) == "fail fork"


def test_a_body_left_out_changed_or_not_ours(operator):
    assert "body-missing" in codes(operator.audit(with_line(operator, BODIES, POOR_AT, lambda _: b"")))
    renamed = with_line(operator, BODIES, POOR_AT, lambda body: body.replace(b"poor", b"fair"))
    assert "body-mismatch" in codes(operator.audit(renamed))
    operator.benchmark = "other"
    body = operator.publish().stored[1]
    operator.benchmark = "birds"
    assert outcome(operator.audit()) == "pass"
    assert outcome(operator.audit(with_line(operator, BODIES, -2, lambda _: body))) == "fail body-foreign"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data.replace(b":", b": ", 1),
        lambda data: data[:-1] + b',"extra":1}',
        lambda data: data[:-1] + b"," + data[1:],
        lambda data: b"[" * 900,
        lambda data: b"\xff",
    ],
    ids=["spaced", "unknown-key", "repeated-keys", "deep", "not-utf8"],
)
@pytest.mark.parametrize("version", [1, 2])
def test_entries_have_one_spelling(spoil, version):
    later = version == 2 and b"extra" in spoil(b"{}")
    expected = "incomplete unsupported" if later else "fail body-malformed"
    operator = Operator(version=version).until("sealed")
    header, body = operator.close().stored
    operator.lines[-1].header = spoil(header)
    assert outcome(operator.audit()) == "fail header-malformed"
    operator.lines.pop()
    operator.append(spoil(body), kind="close")
    assert outcome(operator.audit()) == expected
    operator = Operator(version=version)
    body = operator.publish().stored[1]
    operator.lines.pop()
    operator.append(spoil(body), kind="publish")
    assert outcome(operator.audit()) == expected


@pytest.mark.parametrize(
    ("code", "header"),
    [
        ("chain-broken", {"prev": ZERO_HASH}),
        ("time-decreased", {"time": "2029-01-01T00:00:00.000000Z"}),
        ("time-invalid", {"time": "2030-13-01T00:00:00.000000Z"}),
        ("kind-misplaced", {"subject": LEDGER_SUBJECT}),
    ],
)
def test_a_header_that_lies(code, header):
    operator = Operator().until("sealed")
    operator.add(entries.Close, **header)
    assert outcome(operator.audit()) == f"fail {code}"


@pytest.mark.parametrize("benchmark", ["birds", "other"])
def test_a_rotation_cannot_hide_under_a_benchmark(operator, benchmark):
    key = operator.key
    operator.rotate().header.subject = subject_of(benchmark)
    operator.key = key
    assert outcome(operator.audit()) == "fail kind-misplaced"


def test_a_checkpoint_that_is_not_this_logs(operator):
    text = operator.checkpoint().text()
    ours = sign_note(text, [operator.key])
    other = Operator().until("scored")
    other.disclose()
    for code, checkpoint in [
        ("size-mismatch", operator.signed(5)),
        ("root-mismatch", other.signed()),
        ("checkpoint-malformed", text.encode()),
        ("checkpoint-signature", sign_note(text, [STRANGER]).encode()),
        ("checkpoint-signature", sign_note(text, [operator.key, STRANGER]).encode()),
        ("checkpoint-signature", sign_note(text + "a rider\n", [operator.key]).encode()),
        ("checkpoint-signature", sign_note("elsewhere" + text.removeprefix(ORIGIN), [operator.key]).encode()),
        ("checkpoint-signature", Note(text, (ours.signatures[0]._replace(signature=bytes(64)),)).encode()),
    ]:
        assert outcome(operator.audit(operator.bundle({CHECKPOINT: checkpoint}))) == f"fail {code}"


def test_a_log_with_no_entries(operator):
    assert "log-empty" in codes(operator.audit(operator.bundle({HEADERS: b"", BODIES: b""})))


def test_trust_never_comes_from_the_input(operator):
    def policy(key):
        return [parse_policy(f"log {key.verifier}\nquorum none\n".encode())]

    assert outcome(operator.audit(keys=[])) == "incomplete key-untrusted"
    assert outcome(operator.audit(keys=[STRANGER.verifier])) == "fail key-mismatch"
    assert outcome(operator.audit(keys=[], policies=policy(STRANGER))) == "incomplete key-untrusted"
    assert operator.audit(keys=[], policies=policy(operator.key)).trusted_by == "policy"
    assert outcome(operator.audit(keys=[STRANGER.verifier], policies=policy(operator.key))) == "fail key-mismatch"


def test_a_pin_vouches_for_old_bundles_and_catches_forks_and_rolled_back_folders(operator, tmp_path, monkeypatch):
    old, folder = operator.bundle(), operator.folder(tmp_path / "old")
    operator.rotate()
    pinned = {"keys": [], "pin_for": lambda _: Pin(operator.key.verifier, operator.signed())}
    for data in (old, operator.bundle()):
        verdict = operator.audit(data, **pinned)
        assert (outcome(verdict), verdict.trusted_by) == ("pass", "pin")
    assert operator.audit(old, **pinned | {"keys": [operator.key.verifier]}).trusted_by == "pin"
    assert outcome(operator.audit(old, **pinned | {"keys": [STRANGER.verifier]})) == "fail key-mismatch"
    fork = Operator().until("revealed")
    fork.disqualify("good")
    assert outcome(fork.audit(**pinned)) == "fail fork"
    monkeypatch.setattr("evalledger.ledger.audit.targets.load_trust", lambda **_: Trust(**pinned))
    assert outcome(verify(folder)) == "fail rolled-back"


def test_a_damaged_pin_is_not_held_against_the_input(operator):
    def unreadable(_):
        raise Refused("pin-unreadable", "the disk is bad")

    for pin_for in (unreadable, lambda _: Pin(operator.key.verifier, b"garbage")):
        assert outcome(operator.audit(pin_for=pin_for)) == "incomplete pin-unreadable"


def test_since_must_be_this_logs(operator):
    text = operator.checkpoint(4).text()
    assert outcome(operator.audit(since=[operator.signed(size) for size in range(len(operator.lines) + 1)])) == "pass"
    assert outcome(operator.audit(since=[sign_note(text, [STRANGER]).encode()])) == "fail since-foreign"
    for size in (4, 99):
        elsewhere = operator.checkpoint(4)._replace(origin="elsewhere", size=size).text()
        assert outcome(operator.audit(since=[sign_note(elsewhere, [operator.key]).encode()])) == "fail since-foreign"
    assert outcome(operator.audit(since=[b"garbage"])) == "fail since-malformed"


def spoiled_receipts(operator):
    receipt = operator.receipt(GOOD_AT)
    yield receipt._replace(index=POOR_AT)
    yield receipt._replace(index=99)
    yield receipt._replace(proof=receipt.proof[::-1])
    yield receipt._replace(extra=None, index=POOR_AT)
    yield receipt._replace(extra=None, index=2**62)
    yield receipt._replace(extra=receipt.extra.replace(b"good", b"best"))


def test_a_receipt_that_proves_something_else(operator):
    trust = Trust([operator.key.verifier])
    for receipt in spoiled_receipts(operator):
        assert outcome(operator.audit(since=[receipt])) == "fail receipt-mismatch"
        verdict = audit_receipt(receipt, trust)
        assert (outcome(verdict), verdict.receipt) == ("fail receipt-mismatch", None)
    operator.add(entries.Close, index=2)
    assert outcome(audit_receipt(operator.receipt(len(operator.lines) - 1), trust)) == "fail receipt-mismatch"
    operator.append(b"{}", kind="close")
    assert outcome(audit_receipt(operator.receipt(len(operator.lines) - 1), trust)) == "fail receipt-malformed"


def test_a_receipt_without_its_entry_serves_as_since(operator):
    earlier, receipt = operator.bundle(), operator.receipt(GOOD_AT)._replace(extra=None)
    assert outcome(operator.audit(since=[receipt])) == "pass"
    operator.disqualify("good")
    later = operator.receipt(len(operator.lines) - 1)._replace(extra=None)
    assert outcome(operator.audit(earlier, since=[later])) == "incomplete since-newer"


def test_whom_a_receipt_alone_is_trusted_from(operator):
    receipt, trust = operator.receipt(GOOD_AT), Trust([operator.key.verifier])
    by_policy = Trust(policies=[parse_policy(f"log {operator.key.verifier}\nquorum none\n".encode())])
    assert audit_receipt(receipt, trust).receipt["body"]["name"] == "good"
    assert audit_receipt(receipt, by_policy).trusted_by == "policy"
    assert outcome(audit_receipt(receipt, Trust())) == "incomplete key-untrusted"
    assert outcome(audit_receipt(receipt, replace(trust, since=[operator.signed()]))) == "incomplete since-unchecked"
    verdict = audit_receipt(receipt, Trust([STRANGER.verifier]))
    assert (outcome(verdict), verdict.receipt) == ("fail key-mismatch", None)
    note = parse_note(receipt.checkpoint)
    forged = Note(note.text, (note.signatures[0]._replace(signature=bytes(64)),)).encode()
    assert outcome(audit_receipt(receipt._replace(checkpoint=forged), by_policy)) == "fail key-mismatch"
    elsewhere = sign_note(operator.checkpoint()._replace(origin="elsewhere").text(), [operator.key]).encode()
    assert outcome(audit_receipt(receipt._replace(checkpoint=elsewhere), trust)) == "fail key-mismatch"


def later_rules(operator, **changes):
    body = json.loads(operator.publish().stored[1])
    operator.lines.pop()
    operator.append(canonical_json(body | {"rules": body["rules"] | changes}), kind="publish")


def later_header(operator, **extra):
    line = operator.publish()
    line.header = json.dumps(json.loads(line.stored[0]) | {"v": 3} | extra, separators=(",", ":")).encode()


@pytest.mark.parametrize(
    "future",
    [
        lambda o: (o.until("revealed"), o.append(b"{}", kind="appeal"), o.append(b'{"new":1}', kind="close")),
        lambda o: o.publish(rules={"rules_version": 3}),
        lambda o: o.publish(rules={"scorer_version": 3}),
        lambda o: later_rules(o, task={"name": "ranking", "version": 1, "settings": {"classes": 3}}),
        lambda o: later_rules(o, task={"name": "regression", "version": 2, "settings": {"new_setting": 1}}),
        lambda o: later_rules(o, new_rule=1),
        lambda o: later_rules(o, comparison="bayesian"),
        lambda o: (o.until("sealed"), o.append(b'{"new":1,"nonce":"%s"}' % (b"0" * 32), kind="close")),
        lambda o: later_header(o),
        lambda o: later_header(o, novelty=True),
        lambda o: (o.lines.clear(), o.append(b"{}", kind="birth", subject=LEDGER_SUBJECT), o.until("revealed")),
    ],
    ids=[
        "kind",
        "rules",
        "scorer",
        "task",
        "setting",
        "rule",
        "value",
        "key",
        "header",
        "header-with-new-fields",
        "genesis",
    ],
)
def test_a_later_releases_log_is_incomplete_and_gives_no_standings(future):
    operator = Operator()
    future(operator)
    verdict = operator.audit()
    assert (outcome(verdict), verdict.rows) == ("incomplete unsupported", [])


def test_an_entry_cannot_borrow_the_rules_of_another_format():
    operator = Operator().until("submitted")
    operator.close().header.v = 1
    assert outcome(operator.audit()) == "fail format-mismatch"


def test_an_unknown_entry_of_the_ledger_itself_leaves_its_key_unknown(operator):
    """It may be a new way to rotate. So no signature is held against the log, and none is vouched for."""
    operator.append(b"{}", kind="handover", subject=LEDGER_SUBJECT)
    operator.key = STRANGER
    verdict = operator.audit(since=[operator.signed()])
    assert (outcome(verdict), verdict.trusted_by, verdict.rows) == ("incomplete unsupported", None, [])


def test_an_unknown_entry_of_another_benchmark_does_not_touch_this_one(operator):
    operator.append(b"{}", kind="appeal", subject=subject_of("other"))
    assert outcome(operator.audit()) == "pass"


def test_a_later_bundle_format_is_incomplete(operator):
    envelope = json.loads(operator.signed_members(operator.members())[ENVELOPE])
    payload = base64.b64decode(envelope["payload"]).replace(b"bundle:v2", b"bundle:v3")
    later = json.dumps(envelope | {"payload": base64.b64encode(payload).decode()}).encode()
    assert outcome(operator.audit(operator.bundle(after={ENVELOPE: later}))) == "incomplete unsupported"


def test_a_failure_outweighs_what_could_not_be_checked():
    operator = Operator().until("submitted")
    operator.truth(GOOD)
    operator.submit("third", POOR)
    verdict = operator.audit(keys=[])
    assert (verdict.status, [each.severity for each in verdict.findings]) == ("fail", ["fail", "incomplete"])
