import pytest

from evalledger.commitments.notes import Note, parse_note
from evalledger.commitments.policy import parse_policy
from evalledger.ledger.witness.cosigner import Cosigner
from evalledger.schemas.errors import Malformed
from support.shared import shared
from support.trees import Tree

TREE = Tree(1)
LOG = TREE.key.verifier
TEXT = parse_note(TREE.checkpoint(1)).text
COSIGNERS = {name: Cosigner(f"{name}.example", name.encode() * 32) for name in "abc"}
PREAMBLE = f"# trusted\nlog {LOG} https://log.example\n\n" + "".join(
    f" witness\t{name} {cosigner.verifier}\n" for name, cosigner in COSIGNERS.items()
)


def cosigned(times):
    return Note(TEXT, tuple(COSIGNERS[name].cosign(TEXT, time) for name, time in times))


@pytest.mark.parametrize(
    ("rules", "times", "expected"),
    [
        ("quorum b", [("a", 1), ("b", 2)], 2),
        ("quorum b", [("a", 1)], None),
        ("quorum b", [("b", 0)], None),
        ("group g any a b c\nquorum g", [("a", 7), ("c", 5)], 5),
        ("group g 2 a b c\nquorum g", [("a", 9), ("b", 1), ("c", 5)], 5),
        ("group g 2 a b c\nquorum g", [("a", 1), ("a", 2)], None),
        ("group g all a b c\nquorum g", [("a", 1), ("b", 2)], None),
        ("group lab any a b\ngroup g all lab c\nquorum g", [("a", 9), ("b", 3), ("c", 2)], 3),
        ("group lab any a b\ngroup g all lab c\nquorum g", [("a", 9), ("b", 3)], None),
        ("quorum none", [("a", 1)], None),
    ],
)
def test_quorum_time(rules, times, expected):
    policy = parse_policy(f"{PREAMBLE}{rules}\n".encode())
    assert policy.quorum_time(cosigned(times)) == expected
    assert policy.has_quorum_rule == (rules != "quorum none")
    assert policy.logs == ((LOG, "https://log.example"),)


def test_the_real_note_meets_a_quorum_of_all_eight():
    log, *keys = shared("vectors/notes/sigsum-8-witnesses.vkeys").read_text().split()
    lines = [f"log {log}", *(f"witness {n} {key}" for n, key in enumerate(keys)), "group g 8 0 1 2 3 4 5 6 7"]
    policy = parse_policy("\n".join([*lines, "quorum g\n"]).encode())
    note = parse_note(shared("vectors/notes/sigsum-8-witnesses.note").read_bytes())
    assert policy.quorum_time(note) == 1794401044
    assert policy.quorum_time(note._replace(signatures=note.signatures[:-1])) is None


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        ("", "no `quorum`"),
        ("quorum a\nquorum b", "line 8: a second"),
        ("quorum g\ngroup g any a", "line 7: 'g' is not defined"),
        ("group g any g", "not defined"),
        ("group g 0 a", "threshold"),
        ("group g 2 a", "threshold"),
        ("group g 2 a a", "member already"),
        ("group g any a\ngroup h any a", "member already"),
        ("group g any none", "cannot be a member"),
        ("group a any b", "taken"),
        ("group none any b", "taken"),
        (f"witness d {Cosigner('alias.example', b'a' * 32).verifier}", "same public key"),
        (f"witness d {LOG}", "not a witness's key"),
        (f"log {LOG}", "same public key"),
        ("quorum a\r", "CRLF"),
        ("quorum a # why", "expected"),
    ],
    ids=range(16),
)
def test_malformed_policies(rules, complaint):
    with pytest.raises(Malformed, match=complaint):
        parse_policy(f"{PREAMBLE}{rules}\n".encode())
