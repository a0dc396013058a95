"""The second verifier against the published vectors, and against what the command line writes today."""

import ast
import json
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from frozen import checker

from evalledger.schemas import entries
from support.challenge import Challenge
from support.dishonest import POOR, START, Operator, key_of

DOCS = Path(__file__).parents[2] / "docs"
VECTORS = {
    1: json.loads((DOCS / "format-1-vectors.json").read_bytes()),
    2: json.loads((DOCS / "format-vectors.json").read_bytes()),
}
KEYS = {name: key["vkey"] for name, key in VECTORS[2]["keys"].items()}
both_formats = pytest.mark.parametrize("version", VECTORS)


def vector_entries(version=2):
    headers, bodies = ([entry[part].encode() for entry in VECTORS[version]["entries"]] for part in ("header", "body"))
    return checker.read_entries(headers, bodies, "phantom")


def test_it_shares_no_code_with_the_product():
    nodes = list(ast.walk(ast.parse(Path(checker.__file__).read_bytes())))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {module.split(".")[0] for module in modules} - sys.stdlib_module_names == {"cryptography", "rfc8785"}


@both_formats
def test_the_vectors_log(version):
    entries, stated = vector_entries(version), VECTORS[version]["entries"]
    leaves = [entry.leaf for entry in entries]
    assert leaves == [entry["leaf_hash"] for entry in stated]
    assert [checker.root(leaves[: size + 1]) for size in range(7)] == [entry["root"] for entry in stated]
    assert checker.ledger_keys(entries) == [KEYS["first"], KEYS["second"]]
    history = checker.History(entries, "phantom")
    assert checker.recorded_reasons(history, history.submissions[3]) == ["withdrawn"]


@both_formats
def test_only_the_current_key_signs_the_checkpoint_and_envelope(version):
    note, envelope = VECTORS[version]["checkpoint"].encode(), VECTORS[version]["envelope"].encode()
    checker.check_checkpoint(note, vector_entries(version), KEYS["second"])
    checker.check_envelope(envelope, {"checkpoint": note}, KEYS["second"], version)
    with pytest.raises(checker.Rejected, match="current key"):
        checker.check_checkpoint(note, vector_entries(version), KEYS["first"])
    with pytest.raises(checker.Rejected, match="current key"):
        checker.check_envelope(envelope, {"checkpoint": note}, KEYS["first"], version)


@pytest.mark.parametrize(
    "vector", VECTORS[1]["commitments"] + VECTORS[2]["commitments"], ids=lambda vector: vector["role"]
)
def test_the_vectors_commitments(vector):
    opening = checker.canonical(vector["opening"].encode())
    checker.check_file_list(opening["files"])
    assert checker.commitment(opening, vector["role"], vector["publication"], vector["author"]) == vector["commitment"]


@pytest.mark.parametrize(
    ("index", "key"), [(3, "signature"), (4, "old_signature"), (4, "new_signature"), (5, "signature")]
)
def test_each_signature_in_a_body_is_checked(index, key):
    entries = vector_entries()
    entries[index].body[key] = entries[index].body[key][:64] + "00" * 32
    with pytest.raises(checker.Rejected, match="bad signature"):
        checker.ledger_keys(entries) if index == 4 else checker.History(entries, "phantom")


def test_a_key_of_order_eight_is_refused():
    point = bytes.fromhex("c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a")
    key_id = checker.sha256(b"a\n\x01" + point)[:8]
    with pytest.raises(checker.Rejected, match="small order"):
        checker.split_vkey(f"a+{key_id}+" + checker.b64(b"\x01" + point))


def test_the_demo_is_accepted_and_its_forgery_is_not(cli, tmp_path):
    cli("demo", "--keep", str(tmp_path / "demo"))
    vkey = (tmp_path / "demo/key.txt").read_text()
    (rows,) = checker.check(tmp_path / "demo/birdsong.zip", vkey)
    assert [row["order"] for row in rows] == ["blind", "blind", "blind", "not-blind"]
    with pytest.raises(checker.Rejected, match="does not name"):
        checker.check(tmp_path / "demo/forged.zip", vkey)
    with pytest.raises(checker.Rejected, match="not this ledger's"):
        checker.check(tmp_path / "demo/birdsong.zip", KEYS["first"])


def test_a_public_submission_cannot_be_left_unscored():
    operator = Operator().until("closed")
    sealed = operator.members()["standings.json"]
    operator.reveal()
    members, vkey = operator.members(), str(operator.key.verifier)
    (rows,) = checker.check_members(operator.signed_members(members), vkey)
    assert [row["rank"] for row in rows] == [1, 2]
    with pytest.raises(checker.Rejected, match="left unscored"):
        checker.check_members(operator.signed_members(members | {"standings.json": sealed}), vkey)


def test_with_an_external_scorer_it_can():
    operator = Operator()
    metric = {"name": "legibility", "higher_is_better": True, "failure_value": 0}
    operator.publish(task="ink", scorer="external", primary_metric=metric, regions=[{"id": "r1"}])
    operator.truth()
    operator.submit("unet")
    operator.reveal()
    ((row,),) = checker.check_members(operator.signed_members(operator.members()), str(operator.key.verifier))
    assert row["reasons"] == ["unscored"]


def checked(operator, **changed):
    return checker.check_members(operator.signed_members(operator.members() | changed), str(operator.key.verifier))


def test_it_reads_every_kind_of_entry_of_format_2(tmp_path):
    with Challenge(tmp_path, closes_at="2099-01-01T00:00:00Z") as challenge:
        challenge.every_kind_of_entry().ledger.export("birds", "birds.zip")
        assert len(checker.check("birds.zip", str(challenge.ledger.key))) == 2


def test_a_team_holds_one_rank_and_a_linked_score_is_feedback(tmp_path):
    with Challenge(tmp_path, feedback="scores") as challenge:
        ledger = challenge.seal().ledger
        challenge.submit("early")
        ledger.score("birds")
        challenge.id = "again"
        ledger.publish({"id": "again", "task": "classification"}, items=challenge.truth_file)
        challenge.seal().submit("first", author="ada")
        challenge.submit("second", POOR, author="ada")
        challenge.submit("third", author="ada")
        ledger.withdraw("again", "third", reason="a bug")
        ledger.close("again")
        ledger.score("again", yes=True)
        ledger.export("again", "sealed.zip")
        ledger.reveal("again")
        ledger.export("again", "revealed.zip")
        for path in ("sealed.zip", "revealed.zip"):
            (rows,) = checker.check(path, str(ledger.key))
            found = [(row["name"], row["order"], row["reasons"][:1]) for row in rows]
            assert found == [
                ("second", "adaptive", []),
                ("first", "adaptive", ["superseded"]),
                ("third", "adaptive", ["withdrawn"]),
            ]


@pytest.mark.parametrize("name", ["README.txt", "standings.csv"])
def test_the_readable_members_are_compared(name):
    with pytest.raises(checker.Rejected, match=name):
        checked(Operator().until("revealed"), **{name: b"The winner is eve.\n"})


def test_the_page_gives_the_readme():
    text = (DOCS / "format.md").read_text("utf-8").split("```text\n")[1].split("```")[0]
    assert checker.sha256(text.encode()) == checker.README_SHA256


def score_a_superseded_submission(operator):
    operator.submit("first", author="operator:ada")
    operator.submit("second", author="operator:ada")
    operator.close()
    operator.score("first")


def score_with_every_digit(operator):
    operator.close()
    operator.score("good", summary=entries.Summary(0.87512345, None, 8, 0, True))


def shut_out_a_rival(operator):
    operator.submit("rival", key=key_of("rival"), hash_only=True)
    operator.close()
    operator.reveal()


def submit_six_times(operator):
    for attempt in range(6):
        operator.submit(f"try-{attempt}", author="operator:ada")


@pytest.mark.parametrize(
    ("misdeed", "rejection"),
    [
        (score_a_superseded_submission, "does not count"),
        (score_with_every_digit, "not rounded"),
        (shut_out_a_rival, "opening period"),
        (submit_six_times, "in a day"),
    ],
)
def test_the_new_rules_bind_format_2_alone(misdeed, rejection):
    old, new = (Operator(version=n).until("submitted", enrolment="open", max_per_day=5) for n in (1, 2))
    misdeed(old)
    checked(old)
    misdeed(new)
    with pytest.raises(checker.Rejected, match=rejection):
        checked(new)


def test_time_runs_forward_within_each_benchmark():
    operator = Operator(benchmark="ahead").until("sealed")
    operator.benchmark, operator.now = "birds", START - timedelta(days=1)
    checked(operator.until("submitted"))
    operator.now -= timedelta(hours=1)
    operator.close()
    with pytest.raises(checker.Rejected, match="backwards"):
        checked(operator)
