"""The second verifier against the published vectors, and against what the command line writes today."""

import ast
import json
import sys
from pathlib import Path

import pytest
from frozen import checker

from support.dishonest import Operator

VECTORS = json.loads((Path(__file__).parents[2] / "docs/format-vectors.json").read_bytes())
KEYS = {name: key["vkey"] for name, key in VECTORS["keys"].items()}


def vector_entries():
    headers, bodies = ([entry[part].encode() for entry in VECTORS["entries"]] for part in ("header", "body"))
    return checker.read_entries(headers, bodies, "phantom")


def test_it_shares_no_code_with_the_product():
    nodes = list(ast.walk(ast.parse(Path(checker.__file__).read_bytes())))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {module.split(".")[0] for module in modules} - sys.stdlib_module_names == {"cryptography", "rfc8785"}


def test_the_vectors_log():
    entries = vector_entries()
    leaves = [entry.leaf for entry in entries]
    assert leaves == [entry["leaf_hash"] for entry in VECTORS["entries"]]
    assert [checker.root(leaves[: size + 1]) for size in range(7)] == [entry["root"] for entry in VECTORS["entries"]]
    assert checker.ledger_keys(entries) == [KEYS["first"], KEYS["second"]]
    history = checker.History(entries, "phantom")
    assert checker.recorded_reasons(history, history.submissions[3]) == ["withdrawn"]


def test_only_the_current_key_signs_the_checkpoint_and_envelope():
    note, envelope = VECTORS["checkpoint"].encode(), VECTORS["envelope"].encode()
    checker.check_checkpoint(note, vector_entries(), KEYS["second"])
    checker.check_envelope(envelope, {"checkpoint": note}, KEYS["second"])
    with pytest.raises(checker.Rejected, match="current key"):
        checker.check_checkpoint(note, vector_entries(), KEYS["first"])
    with pytest.raises(checker.Rejected, match="current key"):
        checker.check_envelope(envelope, {"checkpoint": note}, KEYS["first"])


@pytest.mark.parametrize("vector", VECTORS["commitments"], ids=lambda vector: vector["role"])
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
