from pathlib import Path

import pytest

from evalledger.ledger.inputs.cards import read_card
from evalledger.ledger.inputs.folders import hash_path
from evalledger.schemas.errors import BadInput
from evalledger.verify.results import preflight as module
from evalledger.verify.results.preflight import parse_card, preflight
from support.regions import WEIGHTS, as_json, model_card, sha256, write_files, write_model


def checks(loaded, **benchmark):
    found = preflight(loaded.card, loaded.observed, task="ink", evaluation_data=["scroll/test"], **benchmark)
    return {check.name: check for check in found.checks}


def test_a_checkpoint_may_be_a_folder():
    folder = write_files("model/shards", {"a.bin": b"a", "deep/b.bin": b"b"})
    card = write_model("model", checkpoint_path="shards", checkpoint_sha256=hash_path(folder))
    assert checks(read_card(card))["checkpoint_hash"].ok
    write_files(folder, {"deep/b.bin": b"c"})
    changed = checks(read_card(card))["checkpoint_hash"]
    assert not changed.ok
    assert hash_path(folder) in changed.detail


@pytest.mark.parametrize("script", ["../x.py", "/x.py", "a/../../x.py", "C:x.py", "..\\x.py"])
def test_the_script_cannot_name_a_path_outside_the_root(script):
    with pytest.raises(BadInput, match=r"\$\.inference_script"):
        parse_card(as_json(model_card(inference_script=script)))


def test_the_script_cannot_link_out_of_the_root():
    card = write_model("model", inference_script="link.py")
    Path("outside.py").write_text("")
    try:
        Path("model/link.py").symlink_to(Path("outside.py").absolute())
    except OSError:
        pytest.skip("this system does not allow symbolic links")
    loaded = read_card(card)
    assert (loaded.script, checks(loaded)["inference_script"].ok) == (None, False)


def test_only_the_caller_can_point_at_a_checkpoint_outside_the_root():
    Path("outside.bin").write_bytes(WEIGHTS)
    card = write_model("model", checkpoint_path="../outside.bin")
    assert read_card(card).observed.checkpoint_sha256 is None
    assert read_card(card, checkpoint=Path("outside.bin")).observed.checkpoint_sha256 == sha256(WEIGHTS)


@pytest.mark.parametrize(("declared", "ok"), [(None, False), ([], True), (["dev"], True), (["dev", "r1"], False)])
def test_development_truth_must_be_declared_and_listed(declared, ok):
    loaded = read_card(write_model(".", development_truth=declared))
    assert checks(loaded, development_truth={"dev"})["development_truth"].ok is ok


def test_there_are_seven_checks_otherwise_and_zero_is_a_seed():
    found = checks(read_card(write_model(".", stochastic=True, random_seed=0)))
    assert [check.ok for check in found.values()] == [True] * 7


def test_the_evaluator_digest_depends_on_the_source_alone(monkeypatch):
    def digest(folder, files):
        monkeypatch.setattr(module, "files", lambda _: write_files(folder, files))
        return module.evaluator_sha256.__wrapped__()

    plain = digest("a", {"x.py": b"1\n2\n", "sub/y.py": b"3\n"})
    assert digest("b", {"x.py": b"1\r\n2\r\n", "sub/y.py": b"3\r\n", "__pycache__/x.pyc": b""}) == plain
    assert digest("c", {"x.py": b"1\n2\n", "sub/y.py": b"4\n"}) != plain
